"""A file gives the same job however it was saved, and a cause where it cannot."""

import json
import re
import textwrap

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gangly._formats import MAX_FILE_BYTES, Context, read
from gangly._formats.text import compose
from tests.formats.samples import DOCUMENTS, SAMPLES, VOLCANO, codes, job_of, reading

NBSP = "\u00a0"
ROLE = "roles:\n  w:\n    command: run\n"


def outside_quotes(text, old, new):
    pieces = re.split(r'("[^"]*"|(?<=\|)\n.*\n.*)', text)
    return "".join(each if n % 2 else each.replace(old, new) for n, each in enumerate(pieces))


SAVED = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "empty lines around": lambda text: f"\n\n{text}\n  \n",
    "a comment above": lambda text: f"# caf\u00e9: \u201cmine\u201d\n{text}",
    "no-break spaces": lambda text: outside_quotes(text, " ", NBSP),
    "curly quotes": lambda text: re.sub(r'"([^"$]*)"(?=[\n,\]])', "\u201c\\1\u201d", text),
}
WRITTEN = {
    "fenced": lambda text: f"```yaml\n{text}```\n",
    "document marks": lambda text: f"%YAML 1.1\n---\n{text}...\n---\n",
    "indented": lambda text: textwrap.indent(text, "    "),
    "spaces at line ends": lambda text: re.sub(r"(?m)^(.*:.*)$", r"\1  ", text),
    "quoted numbers": lambda text: re.sub(r"(?m)(replicas|parallelism): (\d)$", r'\1: "\2"', text),
    "tight colons": lambda text: re.sub(r"(kind|replicas): ", r"\1:", text),
    "flow style": lambda text: yaml.dump(
        yaml.safe_load(text), default_flow_style=True, sort_keys=False
    ),
    "JSON": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    "JSON on one line": lambda text: json.dumps(yaml.safe_load(text), separators=",:"),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("dialect", SAMPLES)
def test_ways_of_saving(dialect, way):
    assert job_of(SAVED[way](SAMPLES[dialect])) == job_of(SAMPLES[dialect])


@pytest.mark.parametrize("way", WRITTEN)
@pytest.mark.parametrize("dialect", DOCUMENTS)
def test_ways_of_writing_a_document(dialect, way):
    assert job_of(WRITTEN[way](DOCUMENTS[dialect])) == job_of(DOCUMENTS[dialect])


@given(st.sampled_from(list(SAMPLES.values())), st.data())
def test_a_damaged_file_gets_a_job_or_a_cause(text, data):
    scraps = st.sampled_from([*"\n\t :-[]{}\"'#&*!|\u00a0\u201c", "", "null", "-1", "{{ a }}"])
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(scraps) + text[start + data.draw(st.integers(0, 20)) :]
    for result in read(text.encode(), Context()):
        assert result.job or any(each.level == "error" for each in result.findings)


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
    "long list": ("a: [" + "1, " * 5001 + "]", "too-large", 1),
    "many values": ("a: [" + f"[{'1,' * 999}]," * 101 + "]", "too-large", 1),
    "long text by alias": (f"a: &a {'x' * 10**5}\nb: [{'*a,' * 50}]", "too-large", 2),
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


def test_findings_without_end_are_cut_short_with_an_error():
    found = codes(VOLCANO + "".join(f"key{n}: 1\n" for n in range(3000)))
    assert (len(found), found[-1]) == (2001, "error:too-many-findings")
