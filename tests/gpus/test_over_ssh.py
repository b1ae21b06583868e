import csv
import json
import os
import signal
import sqlite3
import subprocess
import sys

import pytest

from gangly._gang import process_table
from tests.support.hosts import Hosts
from tests.support.nvidia import (
    NvidiaSmi,
    described_by_tensorflow,
    tensorflow_python,
    without_real_gpus,
)
from tests.support.waiting import alive, pid_in, until

pytestmark = pytest.mark.lab


@pytest.fixture
def hosts(gangly, tmp_path):
    hosts = Hosts(tmp_path / "hosts")
    gangly.prefix = hosts.prefix
    gangly.put_on_path(hosts.bin)
    yield hosts
    hosts.close()


def test_screen_file_library_and_table_have_the_same_rows(gangly, hosts):
    four = NvidiaSmi(hosts.add("zeta"), 4)
    two = NvidiaSmi(hosts.add("alpha"), 2, "NVIDIA L40S", tag=1)
    expected = [
        [host, f"GPU {n}: {name} (UUID: {uuid})"]
        for host, name, smi in (
            ("zeta", "Tesla P100-PCIE-16GB", four),
            ("alpha", "NVIDIA L40S", two),
        )
        for n, uuid in enumerate(smi.ids)
    ]
    screen = gangly("gpus", "--hosts", "zeta,root@alpha").stdout.splitlines()[1:]
    assert [[cell.strip() for cell in line.split("  ") if cell][:2] for line in screen] == expected

    gangly.write("hostfile", "zeta slots=4\nalpha slots=2\nzeta\n")
    storing = ("--db", "sqlite:///gpus.db", "--output-table", "gpus")
    result = gangly("gpus", "--hostfile", "hostfile", "--csv", *storing)
    assert [row[:2] for row in csv.reader(result.stdout.splitlines())][1:] == expected
    assert result.stderr == "gangly: stored 6 rows in gpus\n"
    stored = sqlite3.connect(gangly.folder / "gpus.db").execute("SELECT * FROM gpus")
    assert [list(row[:2]) for row in stored] == expected

    program = (
        "import json; from gangly._client.inventory import gpu_configuration as rows; "
        "print(json.dumps([row[:2] for row in rows(hosts=['zeta', 'alpha'])]))"
    )
    command = [*hosts.prefix, sys.executable, "-c", program]
    assert json.loads(subprocess.check_output(command, env=gangly.env)) == expected


def test_a_probe_that_hangs_costs_only_its_own_host(gangly, hosts):
    drivers = [NvidiaSmi(hosts.add(name), 1) for name in "abc"]
    hung = drivers[1].hang()
    hosts.add("mute", "silent")
    result = gangly("gpus", "--hosts", "a,b,c,mute", "--timeout", "6", "--json", code=3)
    assert [row["hostname"] for row in json.loads(result.stdout)] == ["a", "c"]
    assert result.stderr.splitlines() == [
        "gangly: b: nvidia-smi timed out after 6 s",
        "gangly: mute: timed out after 6 s",
    ]
    until(lambda: not alive(pid_in(hung)))


@without_real_gpus
def test_hosts_may_all_differ(gangly, hosts):
    busy = hosts.add("busy")
    NvidiaSmi(busy, 1).use(0, os.getpid())
    (busy.parent / ".bashrc").write_text("printf 'GPU 9: a greeting (UUID: GPU-9)'\n")
    tensorflow_python(hosts.add("framework"), described_by_tensorflow(0))
    hosts.add("plain")
    NvidiaSmi(hosts.add("broken"), 2).fail()
    hosts.add("off", "down")
    names = "busy,framework,plain,broken,off,nobody@plain"
    result = gangly("gpus", "--hosts", names, "--json", code=3)
    first, second = json.loads(result.stdout)
    assert (first["hostname"], first["processes"][0]["user"]) == ("busy", "root")
    assert (second["hostname"], second["gpu_descr"]) == ("framework", described_by_tensorflow(0))
    broken, off, refused = result.stderr.splitlines()
    assert broken.startswith("gangly: broken: nvidia-smi failed with exit code 18")
    assert off.startswith("gangly: off: ")
    assert "Connection refused" in off
    assert "nobody@plain: " in refused
    assert "Permission denied" in refused


def test_an_interrupt_leaves_no_ssh(gangly, hosts):
    hung = NvidiaSmi(hosts.add("a"), 1).hang()
    command = gangly.start("gpus", "--hosts", "a")
    pid_in(hung)
    [ssh] = [process.pid for process in process_table.entries() if process.parent == command.pid]
    command.send_signal(signal.SIGINT)
    assert command.wait() == 130
    assert not alive(ssh)
