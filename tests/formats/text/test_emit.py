import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gangly._formats.text.emit import emit


def test_layout():
    shared = {"name": "a"}
    first = {"z": [shared, shared], "command": ["sh", "-c", "one\ntwo\n"], "a": ["x", 1], "e": {}}
    assert emit([first, {"b": None}]).splitlines() == [
        *("z:", "  - name: a", "  - name: a"),
        *("command:", "  - sh", "  - -c", "  - |", "    one", "    two"),
        *("a: [x, 1]", "e: {}", "---", "b: null"),
    ]


@pytest.mark.parametrize(
    "text", ["y", "N", "no", "on", "1e-4", "0o17", "089", "3.10", "12:00:00", "2024-01-01", "", "~"]
)
def test_text_that_some_parser_takes_for_something_else_is_quoted(text):
    assert emit([{"value": text}]) == f'value: "{text}"\n'


def test_long_lines_are_not_folded():
    assert emit([{"a": "word " * 99 + "end"}]).count("\n") == 1


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
data = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(), scalars, max_size=2)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.dictionaries(st.text(), data, max_size=3), max_size=2))
def test_any_data_reads_back(documents):
    assert list(yaml.safe_load_all(emit(documents))) == documents
