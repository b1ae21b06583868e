"""Real container engines, each with a store, mounts and a closed network of its own.

There is no registry: images are made here from the host's static busybox.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import REPOSITORY, missing
from tests.support.lab import LAB
from tests.support.waiting import until

BUSYBOX = "localhost/busybox:1"
GREETER = "localhost/greeter:1"  # has an entry point, a working folder and a user
NO_SHELL = "localhost/no-shell:1"
HOLLOW = "localhost/hollow:1"  # for the host's /usr to be mounted in

USER = 61234  # an account that exists only in a lab's own /etc

_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_NAMESPACES = """
ip link set lo up
mount --make-rshared /
for folder in /run /var/lib; do mount -t tmpfs -o mode=755 none $folder; done
mkdir -p /run/lock "$1/etc" "$1/etc-work"
mount -t overlay -o "lowerdir=/etc,upperdir=$1/etc,workdir=$1/etc-work" none /etc
echo "tester:x:$2:$2::$1/home:/bin/sh" >>/etc/passwd
echo "tester:x:$2:" >>/etc/group
echo tester:700000:65536 | tee /etc/subuid >/etc/subgid
# With no udev these are root's alone. Rootless Podman gets nodes as a distribution makes them.
mkdir /run/nodes
mknod -m 666 /run/nodes/tun c 10 200 && mount --bind /run/nodes/tun /dev/net/tun
mknod -m 666 /run/nodes/fuse c 10 229 && mount --bind /run/nodes/fuse /dev/fuse
echo ready
read -r _
"""


class Lab:
    """`kind` is podman or docker. With `as_user`, the engine's client is not root."""

    def __init__(self, kind, as_user=False):
        needed = ["podman"] if kind == "podman" else ["dockerd", "docker"]
        needed += ["newuidmap", "slirp4netns"] if kind == "podman" and as_user else []
        for program in (*needed, "runc", "iptables", "busybox"):
            if os.geteuid() or not shutil.which(program, path=_PATH):
                missing(f"needs root and {program}")
        self.kind, self.uid = kind, USER if as_user else 0
        self.folder = Path(tempfile.mkdtemp(prefix="lab-"))  # short, for the sockets in it
        self.folder.chmod(0o755)
        self.env = {"GANGLY_CONTAINER_ENGINE": kind, "HOME": str(self.own_folder("home"))}
        self._daemon = None
        self._namespaces = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-ec", _NAMESPACES, "-", self.folder, str(USER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": _PATH},
        )
        self._enter = ["nsenter", f"--target={self._namespaces.pid}", "--net", "--mount"]

    def start(self):
        assert self._namespaces.stdout.readline() == b"ready\n"
        if self.uid:
            self._share_python()
        self._start_docker() if self.kind == "docker" else self._configure_podman()
        for name, content in images().items():
            self.engine("load", input=archive(name, *content))

    def stop(self):
        if self._daemon:
            self._daemon.terminate()
            self._daemon.wait()
        for pid_file in self.folder.glob("run/libpod/tmp/pause.pid"):
            os.kill(int(pid_file.read_text()), 9)
        self._namespaces.communicate()
        shutil.rmtree(self.folder)

    def own_folder(self, name):
        folder = Path(tempfile.mkdtemp(prefix=name, dir=self.folder))
        os.chown(folder, self.uid, self.uid)
        return folder

    def prefix(self, folder="/"):
        """Under which a command runs beside the engine."""
        become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        return [*self._enter, *(become if self.uid else ()), "env", f"--chdir={folder}"]

    def run(self, *argv, check=True, **options):
        env = {"PATH": _PATH, **self.env}
        result = subprocess.run([*self.prefix(), *argv], capture_output=True, env=env, **options)
        assert not (check and result.returncode), result.stderr
        return result.stdout.decode()

    def engine(self, *args, **options):
        return self.run(self.kind, *args, **options)

    def leftovers(self):
        ours = ("--quiet", "--filter=label=gangly.run")
        return (self.engine("ps", "--all", "--quiet") + self.engine("network", "ls", *ours)).split()

    def equip(self, gangly):
        gangly.env = {k: v for k, v in gangly.env.items() if not _steers_an_engine(k)}
        gangly.env.update(self.env, PATH=f"{gangly.env['PATH']}:{_PATH}")
        gangly.prefix = self.prefix(gangly.folder)
        os.chown(gangly.folder, self.uid, self.uid)

    def _configure_podman(self):
        # crun refuses a machine with both versions of cgroups, and no systemd runs here.
        settings = self.folder / "containers.conf"
        settings.write_text(
            '[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n'
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
        )
        self.env["CONTAINERS_CONF"] = str(settings)
        if self.uid:
            self.own_folder("run").rename(self.folder / "run")
            self.env["XDG_RUNTIME_DIR"] = str(self.folder / "run")

    def _start_docker(self):
        self.env["DOCKER_HOST"] = f"unix://{self.folder}/docker.sock"
        command = ["setpriv", "--pdeathsig=TERM", "dockerd", "--group=tester"]
        command += [f"--host={self.env['DOCKER_HOST']}"]
        command += [f"--data-root={self.folder}/docker", "--exec-opt=native.cgroupdriver=cgroupfs"]
        with open(self.folder / "dockerd.log", "wb") as log:
            self._daemon = subprocess.Popen(
                [*self._enter, *command], stdout=log, stderr=log, env={"PATH": _PATH}
            )

        def answers():
            assert self._daemon.poll() is None, (self.folder / "dockerd.log").read_text()[-2000:]
            return self.engine("version", "--format={{.Server.Version}}", check=False).strip()

        until(answers)

    def _share_python(self):
        """Python, the checkout or a framework may lie in a folder that others cannot enter."""
        needed = filter(os.path.exists, (sys.base_prefix, sys.prefix, REPOSITORY, LAB))
        wanted = {Path(path).resolve() for path in needed}
        closed = {p for path in wanted for p in path.parents if not p.stat().st_mode & 1}
        for number, folder in enumerate(sorted(closed)):
            aside = self.folder / f"aside-{number}"
            script = 'mkdir -m 700 "$1" && mkdir "$1/it" && mount --bind "$2" "$1/it" && '
            script += 'mount --make-private "$1/it" && mount -t tmpfs -o mode=755 none "$2"'
            subprocess.run([*self._enter, "sh", "-c", script, "-", aside, folder], check=True)
            for path in (path for path in sorted(wanted) if folder in path.parents):
                there = aside / "it" / path.relative_to(folder)
                script = 'mkdir -p "$2" && mount --bind -o ro "$1" "$2"'
                subprocess.run([*self._enter, "sh", "-c", script, "-", there, path], check=True)


def host_software(environment):
    """The mounts with which HOLLOW can run a Python environment of the host's."""
    base = (environment / "python").resolve().parents[1]
    paths = ["/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/openmpi"]
    paths += [str(environment.parent), str(base)]
    return [f"{path}:{path}:ro" for path in dict.fromkeys(paths) if os.path.exists(path)]


def _steers_an_engine(name):
    return name.startswith(("DOCKER_", "CONTAINER", "XDG_")) or name.upper().endswith("_PROXY")


def images():
    busybox = shutil.which("busybox", path=_PATH)
    program = {"bin/busybox": Path(busybox).read_bytes()}
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    base = {"tmp": None, "etc/passwd": b"root:x:0:0::/root:/bin/sh\n", "etc/group": b"root:x:0:\n"}
    full = {**base, **{f"bin/{name}": "busybox" for name in applets}, **program}
    greeter = {"Entrypoint": ["echo", "hello"], "Cmd": ["world"], "WorkingDir": "/app"}
    links = {name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
    return {
        BUSYBOX: (full, {}),
        GREETER: ({**full, "app/mark": b"greeter\n"}, {**greeter, "User": "1000"}),
        NO_SHELL: (program, {"Entrypoint": ["/bin/busybox"]}),
        HOLLOW: ({**base, **links}, {}),
    }


def archive(name, files, config):
    layer = _tar(files)
    described = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "config": {"Env": [f"PATH={_PATH}", "FROM_IMAGE=yes"], **config},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {"config.json": json.dumps(described), "manifest.json": json.dumps(manifest)}
    return _tar({"layer.tar": layer, **{path: text.encode() for path, text in parts.items()}})


def _tar(files):
    """Bytes are a file, text is a link, and None is a folder that anyone may write to."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.mode = 0o755
            if content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
            elif isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if entry.size else None)
    return packed.getvalue()
