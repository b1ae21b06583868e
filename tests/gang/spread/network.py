"""Hosts with names and addresses of their own, on a network that leads nowhere else."""

import os
import shutil
import subprocess

from tests.support import missing

_AS_ROOT = [] if os.geteuid() == 0 else ["--map-root-user"]
_SAME_USER = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
_HOLD = ["sh", "-c", "echo; read -r _"]


class Network:
    def __init__(self, folder):
        self._names = folder / "hosts"
        self._names.write_text("127.0.0.1 localhost\n")
        self._holders = []
        self.hosts = []

    def build(self, size):
        if not (shutil.which("nsenter") and shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin")):
            missing("needs nsenter and ip")
        hub = self._hold(["unshare", *_AS_ROOT, "--net", "--uts", "--mount"])
        self._run(hub, "ip link add hub type bridge; ip link set hub up")
        for rank in range(size):
            host = self._hold([*self._enter(hub), "unshare", "--net", "--uts", "--mount"])
            self._run(
                hub,
                f"ip link add v{rank} type veth peer name eth0 netns {host}\n"
                f"ip link set v{rank} master hub up",
            )
            self._run(
                host,
                f"ip addr add {self.address(rank)}/24 dev eth0; ip link set eth0 up\n"
                f"ip link set lo up; hostname node{rank}; mount --bind {self._names} /etc/hosts",
            )
            self.hosts.append(f"node{rank}.gang")

    def address(self, rank):
        return f"10.77.0.{rank + 1}"

    def publish(self, *ranks):
        """Makes their names resolve."""
        with open(self._names, "a") as file:
            file.writelines(f"{self.address(r)} node{r}.gang node{r}\n" for r in ranks)

    def prefix(self, rank):
        return self._enter(self._holders[rank + 1].pid)

    def run(self, rank, script):
        self._run(self._holders[rank + 1].pid, script)

    def close(self):
        for holder in self._holders:
            holder.communicate()

    def _enter(self, pid):
        return ["nsenter", f"--target={pid}", *_SAME_USER, "--net", "--uts", "--mount", "--wd=."]

    def _run(self, pid, script):
        command = [*self._enter(pid), "sh", "-ec", f"PATH=$PATH:/usr/sbin:/sbin; {script}"]
        subprocess.run(command, check=True)

    def _hold(self, prefix):
        holder = subprocess.Popen([*prefix, *_HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._holders.append(holder)
        if not holder.stdout.readline():
            missing("needs network namespaces")
        return holder.pid
