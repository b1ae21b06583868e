import json
import signal

import pytest

JOB = """
roles:
  a: {command: "printf 'a1\\\\na2\\\\n'"}
  b: {replicas: 2, after_success: [a], parallelism: 1, command: "echo b$GANGLY_INDEX"}
"""


def test_selection(gangly):
    gangly("run", "-", input=JOB)
    assert gangly.lines() == ["[a-0] a1", "[a-0] a2", "[b-0] b0", "[b-1] b1"]
    assert gangly.lines("last", "--role", "b", "--index", 1) == ["[b-1] b1"]
    assert gangly.lines("last", "--index", 0, "--tail", 2) == ["[a-0] a2", "[b-0] b0"]
    assert json.loads(gangly.lines("last", "--json")[-1]) == {
        "role": "b",
        "index": 1,
        "process": "",
        "attempt": 1,
        "text": "b1",
    }
    for option, value, known in (
        ("--role", "c", "a, b"),
        ("--index", 2, "0 to 1"),
        ("--attempt", 2, "1 to 1"),
    ):
        assert known in gangly("logs", "last", option, value, code=1).stderr


def test_binary_bytes_are_kept_exactly(gangly):
    program = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 1000)"
    gangly("run", "--", "python", "-c", program, text=False)
    assert gangly("logs", "--raw", "last", text=False).stdout == bytes(range(256)) * 1000


def test_a_100_mb_line_stays_one_line_and_no_process_holds_it(gangly):
    gangly.prefix = ["sh", "-c", 'ulimit -d 80000; exec "$@"', "-"]
    script = "head -c 100000000 /dev/zero | tr '\\0' x; echo; echo after"
    line, after = gangly("run", "--", "sh", "-c", script, text=False).stdout.splitlines()
    assert (len(line), line.strip(b"x"), after) == (
        100_000_011,
        b"[worker-0] ",
        b"[worker-0] after",
    )


def test_lines_of_many_processes_never_cut_into_each_other(gangly):
    program = "import os\nfor n in range(2000): print(os.environ['GANGLY_INDEX'], n, 'end')"
    gangly("run", "-n", 4, "--", "python", "-c", program)
    expected = (f"[worker-{index}] {index} {n} end" for index in range(4) for n in range(2000))
    assert sorted(gangly.lines()) == sorted(expected)


@pytest.mark.parametrize("printed", ["line\n", "\r50%"])
def test_following_is_live_and_ctrl_c_only_stops_watching(gangly, printed):
    run = gangly.detached(
        "--", "python", "-c", f"import time; print({printed!r}, end=''); time.sleep(600)"
    )
    follower = gangly.start("logs", "-f", run)
    assert printed.strip().encode() in follower.stdout.read(len("[worker-0] ") + len(printed))
    follower.send_signal(signal.SIGINT)
    assert follower.wait() == 130
    assert gangly.status()["state"] == "running"


def test_following_ends_with_the_run(gangly):
    run = gangly.detached("--", "sh", "-c", "echo 1; until [ -e go ]; do sleep 0.01; done; echo 2")
    follower = gangly.start("logs", "-f", run)
    follower.stdout.readline()
    gangly.write("go", "")
    assert (follower.stdout.read(), follower.wait()) == (b"[worker-0] 2\n", 0)


def test_a_terminal_gets_colours_and_nothing_else_that_it_would_obey(gangly, terminal):
    gangly.env.update(TERM="xterm", NO_COLOR="")
    terminal.start("run", "--", "printf", r"\033]52;c;ZXZpbA==\007\033[2J\033[31mred\n")
    terminal.expect(b"succeeded")
    assert b"\x1b[0m \x1b[31mred" in terminal.screen
