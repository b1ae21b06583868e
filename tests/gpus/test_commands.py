import os
import signal

from gangly._gpus import commands
from gangly._gpus.commands import Command, ask, ask_all


def test_probes_run_side_by_side_and_answer_in_order(tmp_path):
    os.mkfifo(tmp_path / "meeting")
    scripts = [f"cat {tmp_path}/meeting", f"echo met > {tmp_path}/meeting; echo sent"]
    answers = ask_all([Command(["sh", "-s"], script) for script in scripts], 60, os.environ)
    assert [answer.out for answer in answers] == ["met\n", "sent\n"]


def test_a_probe_that_waits_its_turn_gets_a_whole_deadline(monkeypatch):
    monkeypatch.setattr(commands, "_AT_ONCE", 1)
    probes = [Command(["sleep", "600"]), Command(["no-such-program"]), Command(["echo", "hi"])]
    hung, absent, last = ask_all(probes, 1, os.environ)
    assert hung.trouble == "timed out after 1 s"
    assert absent.trouble.startswith("could not start no-such-program")
    assert last[:2] == (0, "hi\n")


def test_a_daemon_that_keeps_the_pipes_is_neither_awaited_nor_ended():
    answer = ask(Command(["sh", "-c", "sleep 600 & echo $!"]), 60, os.environ)
    os.kill(int(answer.out), signal.SIGKILL)
    assert answer.code == 0
