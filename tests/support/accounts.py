"""Runs the command as other real Unix accounts, which needs root."""

import os
import pwd
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from tests.support import REPOSITORY, missing


def as_account(name, scratch):
    """A prefix for a command. `scratch` is an empty folder that it may mount on."""
    if os.geteuid() or not (shutil.which("unshare") and shutil.which("setpriv")):
        missing("needs root, unshare and setpriv, to act as several accounts")
    account = pwd.getpwnam(name)
    become = f"setpriv --reuid {account.pw_uid} --regid {account.pw_gid} --clear-groups"
    script = " && ".join([*_openings(scratch), f'exec {become} "$@"'])
    prefix = ["unshare", "--mount", "sh", "-c", script, "-"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        missing("needs a mount namespace, to let other accounts reach this Python")
    return prefix


def _openings(scratch):
    """Mounts that show our Python and code through closed folders, such as root's home."""
    closed = {}
    for path in (Path(each).resolve() for each in (sys.prefix, sys.base_prefix, REPOSITORY)):
        shut = [p for p in path.parents if not p.stat().st_mode & stat.S_IXOTH]
        if shut:
            closed.setdefault(shut[-1], []).append(path.relative_to(shut[-1]))
    for folder, paths in closed.items():
        yield shlex.join(["mount", "--bind", str(folder), str(scratch)])
        yield shlex.join(["mount", "-t", "tmpfs", "-o", "mode=755", "none", str(folder)])
        for path in paths:
            yield shlex.join(["mkdir", "-p", str(folder / path)])
            yield shlex.join(["mount", "--bind", str(scratch / path), str(folder / path)])
