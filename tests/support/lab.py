"""The real frameworks that .ci/install-frameworks provides."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import REPOSITORY, missing

LAB = Path(os.environ.get("GANGLY_LAB", os.path.expanduser("~/.cache/gangly-lab")))


def environment(name):
    folder = LAB / name / "bin"
    if not os.access(folder / "python", os.X_OK):
        missing(f"needs the {name} environment: run .ci/install-frameworks {name}")
    return folder


def closed_network():
    """A prefix under which a command can reach nothing but its own loopback."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"'
    prefix = ["unshare", *as_root, "--net", "sh", "-c", script, "-"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*prefix, "true"], capture_output=True).returncode
    ):
        missing("needs a network namespace, because frameworks probe the network")
    return prefix


def equip(gangly, name, example=None):
    """Gives the command a framework, a closed network, and a copy of an example."""
    gangly.put_on_path(environment(name))
    gangly.prefix = closed_network()
    if example:
        shutil.copytree(REPOSITORY / "examples" / example, gangly.folder, dirs_exist_ok=True)
