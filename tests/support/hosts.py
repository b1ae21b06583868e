"""Hosts that each have a network namespace and a real sshd, and can reach only their client."""

import os
import shlex
import shutil
import subprocess

from gangly._gang import process_table
from tests.support import missing
from tests.support.waiting import until

_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
_TOOLS = ("sh", "ps", "timeout", "true", "echo")  # all that a host has: no Python, no gangly


class Hosts:
    """A command under `prefix`, with `bin` on its PATH, reaches each added host by name."""

    def __init__(self, folder):
        self._programs = {
            name: shutil.which(name, path=_PATH)
            for name in ("sshd", "ssh", "ssh-keygen", "ip", "unshare", "nsenter", *_TOOLS)
        }
        if os.geteuid() or not all(self._programs.values()):
            missing("needs root, OpenSSH's server and client, iproute2 and procps")
        if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
            missing("needs network and mount namespaces")
        self._folder, self.bin = folder, folder / "bin"
        self.bin.mkdir(parents=True)
        self._started, self._count = [], 0
        for key in ("host_key", "user_key"):
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        (folder / "known_hosts").write_text(f"* {(folder / 'host_key.pub').read_text()}")
        self._config = folder / "ssh_config"
        self._config.write_text(
            f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nUpdateHostKeys no\n"
        )
        ssh = shlex.join([self._programs["ssh"], "-F", str(self._config)])
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        self._client = self._namespace()
        self.prefix = self._inside(self._client)

    def add(self, name, state="up"):
        """Returns the host's only folder of programs. A `silent` host drops every packet, and on
        one that is `down` nothing listens."""
        self._count += 1
        link, network = f"to{self._count}", f"10.77.{self._count}"
        host, home = self._namespace(), self._folder / name
        self._ip(
            self._client,
            f"link add {link} type veth peer name eth0 netns {host.pid}",
            f"address add {network}.1/24 dev {link}",
            f"link set {link} up",
        )
        if state == "silent":
            self._ip(self._client, f"neighbor add {network}.2 lladdr 02:00:00:00:00:01 dev {link}")
        else:
            self._ip(host, f"address add {network}.2/24 dev eth0")
        self._ip(host, "link set eth0 up")
        with self._config.open("a") as config:
            config.write(f"Host {name}\n  HostName {network}.2\n")
        (home / "bin").mkdir(parents=True)
        for tool in _TOOLS:
            (home / "bin" / tool).symlink_to(self._programs[tool])
        if state == "up":
            self._serve(host, home, f"{network}.2")
        return home / "bin"

    def close(self):
        roots = filter(None, (process_table.entry(process.pid) for process in self._started))
        for process in process_table.with_descendants(roots, process_table.entries()):
            process_table.send(process.pid, 9)
        for process in self._started:
            process.wait()

    def _serve(self, host, home, address):
        (home / "sshd_config").write_text(
            f"ListenAddress {address}\nHostKey {self._folder}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {self._folder}/user_key.pub\nStrictModes no\nUsePAM no\n"
            f"PasswordAuthentication no\nPermitUserRC no\nSetEnv PATH={home}/bin HOME={home}\n"
        )
        log = home / "sshd.log"
        sshd = [self._programs["sshd"], "-D", "-f", home / "sshd_config", "-E", log]
        own_run = 'mount -t tmpfs tmpfs /run && mkdir -m 755 /run/sshd && exec "$@"'
        command = [*self._inside(host), "unshare", "--mount", "sh", "-c", own_run, "-", *sshd]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._started.append(server)
        until(lambda: server.poll() or (log.exists() and "listening" in log.read_text()))
        assert server.poll() is None

    def _namespace(self):
        """It lasts as long as a process, so that none is left behind."""
        holder = subprocess.Popen(["unshare", "--net", "sleep", "600"])
        self._started.append(holder)
        ours = os.readlink("/proc/self/ns/net")
        until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != ours)
        return holder

    def _inside(self, holder):
        return [self._programs["nsenter"], f"--net=/proc/{holder.pid}/ns/net"]

    def _ip(self, holder, *commands):
        command = [*self._inside(holder), self._programs["ip"], "-batch", "-"]
        subprocess.run(command, input="\n".join(commands) + "\n", text=True, check=True)
