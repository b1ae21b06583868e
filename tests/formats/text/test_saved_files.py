"""A file gives the same job however it was saved, and a cause where it cannot."""

import json

import pytest
import yaml

from gangly._formats import MAX_FILE_BYTES
from gangly._formats.text import compose
from tests.formats.samples import ADS, OWN, VOLCANO, codes, job_of, reading

NBSP = "\u00a0"
ROLE = "roles:\n  w:\n    command: run\n"


@pytest.mark.parametrize("text", [OWN, ADS, VOLCANO], ids=["own", "ads", "volcano"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", NBSP),
        lambda text: f"```yaml\n{text}```\n",
        lambda text: f"---\n{text}---\n",
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    ],
)
def test_ways_of_saving(text, save):
    assert job_of(save(text)) == job_of(text)


def test_the_python_parser_agrees_with_the_c_one(monkeypatch):
    expected = reading(VOLCANO)
    monkeypatch.setattr(compose, "Loader", yaml.BaseLoader)
    assert reading(VOLCANO) == expected


@pytest.mark.parametrize("text", ["12:00:00", "1e-4", "010", "no", "3.10", "null", "0x1F"])
def test_text_fields_keep_what_was_written(text):
    assert job_of(f"env:\n  X: {text}\n{ROLE}").env == {"X": text}


@pytest.mark.parametrize("text", ["10", "010", '"10"', "10.0", "1e1"])
def test_number_fields_read_any_spelling(text):
    assert job_of(f"{ROLE}    replicas: {text}").roles[0].replicas == 10


def test_curly_quotes_are_syntax_only_around_a_value():
    job = job_of("name: “a”\nenv:\n  A: say “hi”\n  B: '“b”'\nroles: {w: {command: [“x, y”, z]}}")
    assert (job.name, job.env) == ("a", {"A": "say “hi”", "B": "“b”"})
    assert job.roles[0].command == ("x, y", "z")


def test_repairs_leave_quoted_and_block_text_alone():
    text = f'env:\n{NBSP} A: "a{NBSP}b\n  key:1"\n  B: |\n    x:1\n    “y”{NBSP}\n    z: 2\n{ROLE}'
    assert job_of(text).env == {"A": f"a{NBSP}b key:1", "B": f"x:1\n“y”{NBSP}\nz: 2\n"}


def test_a_missing_space_is_read_as_meant():
    text = VOLCANO.replace("minAvailable: 3", "minAvailable:3").replace("name: w", "name:w")
    assert job_of(text) == job_of(VOLCANO)
    found = [(each.code, each.line) for each in reading(text).findings]
    assert found == [("missing-space", 6), ("missing-space", 18)]
    assert job_of(f"env:\n  A:1\n{ROLE}").env == {"A": "1"}


def test_a_colon_in_a_value_is_no_missing_space():
    text = f"image:\n  ubuntu:22.04\nmounts:\n- data:/in\nsetup: curl\n  host:80\n{ROLE}"
    assert codes(text) == []
    assert job_of(text).setup == "curl host:80"


def test_tabs_are_read_only_where_their_width_does_not_matter():
    assert codes(ROLE.replace("  ", "\t")) == ["warning:tab-indent"]
    assert codes("roles:\n  w:\n    env:\n\tcommand: x\n") == ["error:tab-indent"]


def test_anchors_merge_keys_and_duplicates():
    text = "roles:\n  a: &a {command: x, gpus: 1}\n  b:\n    gpus: 2\n    <<: *a\n    gpus: 3\n"
    assert [(role.command, role.gpus) for role in job_of(text).roles] == [("x", 1), ("x", 3)]
    assert codes(text) == ["warning:duplicate-key"]


def test_json_may_spell_an_emoji_as_surrogates():
    assert (
        job_of(json.dumps({"roles": {"w": {"command": "echo 🙂"}}})).roles[0].command == "echo 🙂"
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))
REFUSED = {
    "empty": ("# nothing\n", "no-job", 1),
    "large": (b"#" * (MAX_FILE_BYTES + 1), "too-large", None),
    "long": ("\n" * 50_001, "too-large", None),
    "many documents": ("a: 1\n---\n" * 1001, "too-large", None),
    "deep": ("[" * 500_000, "too-deep", 1),
    "deep by alias": (TOWER, "too-deep", 65),
    "alias bomb": (BOMB, "too-large", 15),
    "own alias": ("a: &a [*a]", "syntax", 1),
    "latin-1": (b"name: x\nqueue: caf\xe9\n", "not-text", 2),
    "control character": ("name: xyz\nqueue: \0", "not-text", 2),
    "open quote": ('name: x\nqueue: "a\nimage: b\n', "syntax", 2),
    "lone surrogate": ('name: "\\ud800"', "syntax", 1),
    "helm value": ("name: x\nimage: {{ .Values.image }}\n", "unrendered-template", 2),
    "helm block": ("name: x\n{{- if .Values.a }}\nqueue: a\n", "unrendered-template", 2),
    "shell variable": (ROLE + "    replicas: ${N}", "unrendered-template", 4),
    "nul": ('roles: {w: {command: "a\\0"}}', "bad-character", 1),
    "replicas": (ROLE + "    replicas: 99999999", "out-of-range", 4),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_line_cause_and_remedy(case):
    text, code, line = REFUSED[case]
    finding = reading(text, file="job.yaml").findings[0]
    assert (finding.level, finding.code, finding.line) == ("error", code, line)
    assert finding.file == "job.yaml"
    assert finding.remedy
