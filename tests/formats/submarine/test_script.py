"""A saved command means what a shell would make of it, or says what is not known."""

import json
import subprocess

import pytest
import yaml

from gangly._formats import Context, read
from gangly._formats.submarine.script import commands
from gangly._formats.text.report import Report
from tests.formats.samples import codes, job_of, reading
from tests.formats.submarine.commands import COMMAND, YAML, command, findings_with

ENVIRON = {"HOME": "/home/me", "TWO": " a  b ", "EMPTY": "", "ODD": "$(x) 'y' `z`"}


@pytest.mark.parametrize(
    "script",
    [
        r"""show a"b c"'d e'\ f "" \$x "\$y \" \a" '\n'""",
        'show $TWO "$TWO" x${TWO}y $EMPTY "$EMPTY" $ODD "$ODD"',
        'show ~ ~/x a~ "~" $ a#b # comment',
        'show ${NONE:-1} ${EMPTY:-2} x${EMPTY-3} "${NONE:-$HOME/x}" ${NEW:=4} $NEW ${1:-5}',
        'A=1; export B="$A 2" C=$TWO; B+=3\nshow "$B" "$C"',
        'A=1\nA=2 true\nunset TWO\nshow "$A" "$TWO" "$@" $*',
        'show a \\\n  b\\\nc "d\\\ne" "f\ng"',
        "cat >/dev/null <<EOF\nshow it's\nEOF\nshow a 2>/dev/null b </dev/null | cat",
        "main() {\n  local a=1\n  show $a\n}\nmain",
    ],
)
def test_words_are_those_of_bash(script):
    define = r"""show() { printf '%s\0' "$@"; }"""
    printed = subprocess.check_output(
        ["bash", "--norc", "-c", f"{define}\n{script}"], env=ENVIRON, text=True
    )
    lines = [[word.text for word in each.words] for each in commands(script, ENVIRON, Report())]
    assert [line[1:] for line in lines if line[0] == "show"] == [printed.split("\0")[:-1]]


def test_variables_come_from_the_file_and_then_from_the_environment():
    text = "Q=mine\n${JAVA} " + command("--queue $Q --checkpoint_path $ROOT/c")
    result = reading(text, environ={"Q": "theirs", "ROOT": "/r"})
    assert (result.job.queue, result.job.checkpoint_dir, codes(result)) == ("mine", "/r/c", [])


def test_every_unset_variable_is_named():
    found = reading("C=$B/c\n" + command('--env "X=$A:$C:$A"')).findings
    assert [(each.code, each.line, each.message) for each in found] == [
        ("unset-variable", 2, "--env: $A is not set"),
        ("unset-variable", 2, "--env: $B is not set"),
    ]


@pytest.mark.parametrize(
    "flag",
    ["num_workers", "framework", "worker_resources", "localization", "quicklink", "conf", "f"],
)
def test_an_unset_variable_raises_no_further_alarm(flag):
    assert [each.code for each in findings_with(f"--{flag} $X")] == ["unset-variable"]


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("", "$(date +%s)"),
        ("", "`date`"),
        ("", "${HOME%/*}"),
        ("", "$((1 + 2))"),
        ("", "<your queue>"),
        ("Q=$(cat q)", "$Q"),
        ("Q=a; if test -f x; then Q=b; fi", "$Q"),
        ("Q=a; [ -f x ] &&\n Q=b", "$Q"),
        ("Q=a; case $1 in x) Q=b;; esac", "$Q"),
        ("read Q", "$Q"),
    ],
)
def test_what_needs_a_shell_is_not_guessed(before, value):
    assert "warning:unknown-value" in codes(f"{before}\n{command(f'--queue {value}')}")


def test_each_command_is_a_job_and_the_others_are_named():
    text = f"set -e\nhdfs dfs -rm x\n{command()}\necho job run\n{command('--name m --queue')}"
    found = [(each.job.name, codes(each)) for each in read(text.encode(), Context())]
    assert found == [("n", ["note:commands-skipped"]), ("m", ["error:missing-value"])]


@pytest.mark.parametrize(
    ("script", "warned"),
    [
        ("for x in 1 2; do {}; done", True),
        ("if true; then :; else {}; fi", True),
        ("true || {}", True),
        ("if {}; then :; fi", False),
        ("if true; then :; fi\n{}", False),
    ],
)
def test_a_command_that_a_shell_might_not_run_once(script, warned):
    assert codes(script.format(command())) == ["warning:conditional-command"] * warned


SAVED = {
    "byte order mark": (lambda text: text.encode("utf-8-sig"), []),
    "UTF-16": (lambda text: text.encode("utf-16"), []),
    "CRLF": (lambda text: text.replace("\n", "\r\n"), []),
    "one line": (lambda text: text.replace("\\\n", ""), []),
    "fence": (lambda text: f"```bash\n{text}```\n", []),
    "script": (lambda text: f"#!/bin/sh\n# it's: a job\n{text[:-1]} >log 2>&1 &", []),
    "prompts": (lambda text: "[me@host ~]$ " + text.replace("\n  ", "\n> "), []),
    "no-break spaces": (lambda text: text.replace(" --n", "\u00a0--n"), ["odd-space"]),
    "curly quotes": (lambda t: t.replace(' "', " “").replace('" ', "” "), ["curly-quotes"]),
    "long dash": (lambda text: text.replace("--queue", "\u2013queue"), ["odd-dash"]),
    "trailing spaces": (lambda text: text.replace("\\\n", "\\ \n"), ["loose-continuation"]),
    "lost backslash": (lambda text: text.replace("/ckpt \\", "/ckpt"), ["missing-continuation"]),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_a_command(way):
    save, warnings = SAVED[way]
    assert job_of(save(COMMAND)) == job_of(COMMAND)
    assert codes(save(COMMAND)) == [f"warning:{code}" for code in warnings]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace(": ", ":\u00a0"),
        lambda text: f"# submarine job run -f this\n\n{text}",
        lambda text: json.dumps(yaml.load(text, yaml.BaseLoader)),
    ],
)
def test_ways_of_saving_the_yaml(save):
    assert job_of(save(YAML)) == job_of(YAML)


def test_a_document_may_hold_such_a_command():
    assert reading(f"roles:\n  w:\n    command: {command()}").dialect == "gangly"


DOUBLING = "A=12345678\n" + "A=$A$A\n" * 40


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("\n" + command('--queue "a'), "syntax", 2),
        (command("--queue $(a"), "syntax", 1),
        (f"# {command()}\nls", "no-job", 1),
        (DOUBLING + command(), "too-large", 16),
        ("job run -f a\n" * 1001, "too-large", None),
        (command() + " x" * 2**15, "too-large", None),
    ],
    ids=["open quote", "open bracket", "comment", "doubling", "many", "long"],
)
def test_refusals(text, code, line):
    (finding,) = reading(text).findings
    assert (finding.level, finding.code, finding.line) == ("error", code, line)
