"""A fixed file is the file that its author would have written."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gangly._formats import Context, read
from gangly._formats.fixing import fix
from tests.formats.samples import (
    ADS,
    DOCUMENTS,
    JOB,
    MPIJOB,
    OWN,
    SUBMARINE_COMMAND,
    TFJOB,
    VOLCANO,
)

NBSP = "\u00a0"
POLICY = "  policies:\n  - {events: [PodFailed], action: RestartJob}\n  tasks:"
COMMENTED = "# mine\n" + VOLCANO.replace(": 3", ": 3   # all").replace("  tasks:", POLICY)
LIMITED = TFJOB.replace("Running\n", "Running\n    backoffLimit: 2  # twice\n")

SLIPS = {  # the right file, a piece of it, that piece as mistyped, and the finding
    "tight colon": (COMMENTED, "minAvailable: 3", "minAvailable:3", "missing-space"),
    "lone tight colon": (OWN, "LR: 1e-4", "LR:1e-4", "missing-space"),
    "no-break spaces": (COMMENTED, "  queue: ", f"{NBSP} queue:{NBSP}", "odd-space"),
    "curly quotes": (JOB, '"0.10"', "\u201c0.10\u201d", "curly-quotes"),
    "tabs": ("roles:\n  w:\n    command: run\n", "  ", "\t", "tab-indent"),
    "fence": (COMMENTED, COMMENTED, f"```yaml\n{COMMENTED}```\n", "markdown-fence"),
    "quoted number": (COMMENTED, ": 3 ", ": '3' ", "quoted-number"),
    "bare text": (JOB, '"0.10"', "0.10", "unquoted-text"),
    "one event": (COMMENTED, "[PodFailed]", "PodFailed", "not-a-list"),
    "case of a value": (TFJOB, "Running", "running", "wrong-case"),
    "case of a choice": (JOB, "Never", "never", "bad-value"),
    "case of a kind": (TFJOB, "TFJob", "tfjob", "bad-value"),
    "quoted flag": (JOB + "      hostIPC: true\n", "true", '"true"', "quoted-flag"),
    "case of a role": (MPIJOB, " Worker:", " worker:", "wrong-case"),
    "case of a key": (COMMENTED, "minAvailable", "min_available", "unknown-key"),
    "joint of a key": (OWN, "time_limit", "time-limit", "unknown-key"),
    "empty repeat": (ADS, "  runtime:\n", "  runtime:\n    spec:\n", "duplicate-key"),
    "same again": (OWN, "restarts: 3\n", "restarts: 3\nrestarts: 3\n", "duplicate-key"),
    "no runPolicy": (TFJOB, "  runPolicy:\n    clean", "  clean", "misplaced-key"),
    "beside runPolicy": (LIMITED, "    backoffLimit", "  backoffLimit", "misplaced-key"),
}


def fixed(text):
    data, changes = fix(text.encode(), Context())
    return data.decode(), [change.code for change in changes]


@pytest.mark.parametrize("case", SLIPS)
def test_a_slip_is_undone_and_nothing_else_changes(case):
    right, piece, slip, code = SLIPS[case]
    assert fixed(right.replace(piece, slip)) == (right, [code])
    assert fixed(right) == (right, [])


@pytest.mark.parametrize(
    "text",
    [
        VOLCANO.replace("replicas: 2", "replcas: 2"),
        VOLCANO.replace("replicas: 2", "replicas: 010"),
        VOLCANO.replace("queue: research", "queue: research\n  Queue: other"),
        VOLCANO.replace("queue: research", "queue: research\n  queue: other"),
        VOLCANO.replace("queue: research", "queue: research # why\n  queue: research"),
        VOLCANO.replace("minAvailable: 3", "minavailable: 30"),
        JOB.replace("completions: 6", "completions: &n 6").replace('"0.10"', "*n"),
        TFJOB.replace("  tfReplicaSpecs", "  cleanPodPolicy: All\n  tfReplicaSpecs"),
        OWN.replace("12h", "12"),
        SUBMARINE_COMMAND.replace("--name", "\u2013name"),
        "kind: Deployment\nreplicas:1\nspec: {}\n",
        "roles: [",
    ],
    ids=lambda text: "",
)
def test_what_would_be_a_guess_is_left_alone(text):
    assert fixed(text) == (text, [])


def test_one_doubtful_repair_does_not_hold_back_the_others():
    right = JOB.replace("completions: 6", "completions: &n 6").replace('"0.10"', "*n")
    assert fixed(right.replace(": 3", ': "3"')) == (right, ["quoted-number"])


def test_an_anchor_is_repaired_once_for_all_its_uses():
    right = VOLCANO.replace("replicas: 1", "replicas: &n 2").replace("replicas: 2", "replicas: *n")
    assert fixed(right.replace("&n 2", '&n "2"'))[0] == right


def test_two_fields_move_into_one_new_section():
    slipped = LIMITED.replace("  runPolicy:\n  ", "").replace("    backoffLimit", "  backoffLimit")
    assert fixed(slipped) == (LIMITED, ["misplaced-key"] * 2)


def test_json_stays_json():
    right = json.dumps(yaml.safe_load(JOB), indent="\t")
    assert fixed(right.replace(": 6", ': "6"').replace('"0.10"', "0.10"))[0] == right


def test_every_job_of_a_file_is_repaired_and_each_change_has_its_line():
    right = f"{VOLCANO}---\nkind: Service\n---\n{JOB}"
    data, changes = fix(right.replace(": 3", ': "3"').encode(), Context("a.yaml"))
    assert data.decode() == right
    assert [(each.file, each.line, each.message) for each in changes] == [
        ("a.yaml", 6, "spec.minAvailable is now 3"),
        ("a.yaml", 37, "spec.parallelism is now 3"),
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_encoding_and_line_ends_stay(encoding, mark, end):
    def saved(text):
        return f"{mark}{text}# caf\u00e9".replace("\n", end).encode(encoding)

    slipped = TFJOB.replace("  runPolicy:\n    clean", "  clean").replace("kind: ", "kind:")
    assert fix(saved(slipped), Context())[0] == saved(TFJOB)


@pytest.mark.parametrize("slip", ["restarts:3\n", "restarts: 3\nrestarts: 3\n"])
def test_mixed_line_ends_stay_mixed(slip):
    right = OWN.replace("resnet\n", "resnet\r\n").replace("12h\n", "12h\r\n")
    assert fixed(right.replace("restarts: 3\n", slip))[0] == right


@given(st.sampled_from(list(DOCUMENTS.values())), st.data())
def test_whatever_is_fixed_needs_no_second_fix(text, data):
    slips = st.sampled_from([(": ", ":"), (" ", NBSP), ("e", "E"), (": 2", ': "2"'), ("  ", "")])
    lines = text.split("\n")
    for number in data.draw(st.sets(st.integers(0, len(lines) - 1), max_size=4)):
        lines[number] = lines[number].replace(*data.draw(slips), 1) + " # kept"
    slipped = "\n".join(lines)
    once, _ = fixed(slipped)
    assert fixed(once) == (once, [])
    assert once.count("# kept") == slipped.count("# kept")


def test_other_peoples_files_keep_their_jobs(shared):
    def jobs(data):
        return [each.job and each.job._replace(origin=None) for each in read(data, Context())]

    changed = set()
    for path in (shared / "corpus/jobs").iterdir():
        data, changes = fix(path.read_bytes(), Context())
        assert jobs(data) == jobs(path.read_bytes()), path.name
        assert fix(data, Context()) == (data, ()), path.name
        changed |= {path.stem} if changes else set()
    assert changed >= {"ads-10", "ads-19", "tfjob-13", "tfjob-15", "vcjob-18"}


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("“Hello” and “bye”", []),
        ("“C:\\new\\table”", ["ambiguous-quotes"]),
        ("“say “hi””", ["ambiguous-quotes"]),
    ],
)
def test_curly_quotes_that_may_be_text_stay(value, found):
    data = f"env:\n  A: {value}\nroles: {{w: {{command: run}}}}\n".encode()
    [(job, _, findings)] = read(data, Context())
    assert (job.env["A"], [each.code for each in findings]) == (value, found)
    assert fix(data, Context()) == (data, ())


def test_every_line_whose_quotes_change_is_named():
    text = "name: “a”\nenv:\n  A: “b”\n  B: “c”\n  C: d\nroles: {w: {command: “e”}}\n"
    [change] = fix(text.encode(), Context())[1]
    assert (change.line, change.message.partition("here and ")[2]) == (1, "on lines 3-4, 6")
