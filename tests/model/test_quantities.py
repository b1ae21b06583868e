import pytest
from hypothesis import given
from hypothesis import strategies as st

from gangly._model import quantities as q


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *((text, 4 * 2**30) for text in ("4G", "4Gi", "4096M", "4 GiB", "4g")),
        ("4GB", 4 * 10**9),
        ("1.5Ki", 1536),
        ("129e6", 129_000_000),
    ],
)
def test_memory(text, size):
    assert q.parse_memory(text) == size


def test_kubernetes_takes_a_bare_prefix_for_decimal():
    assert q.parse_memory("4G", decimal=True) == 4 * 10**9
    assert q.parse_memory("4Gi", decimal=True) == 4 * 2**30


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("1h30m", 5400),
        ("2 days", 172_800),
        ("500ms", 0.5),
        ("5 mins", 300),
        ("12:00:00", 43_200),
        ("1-12:00:00", 129_600),
    ],
)
def test_durations(text, seconds):
    assert q.parse_duration(text) == seconds


@pytest.mark.parametrize("parse", [q.parse_memory, q.parse_cpu, q.parse_duration])
@pytest.mark.parametrize("text", ["", "-1", "nan", "inf", "1e999", "lots", "12:00", "1h30"])
def test_nonsense_is_refused(parse, text):
    with pytest.raises(ValueError, match=repr(text)):
        parse(text)


def test_cpu():
    assert [q.parse_cpu(text) for text in ("2", "0.5", "500m")] == [2, 0.5, 0.5]
    assert q.format_cpu(2.0) == "2"


def test_display_is_short():
    sizes = [0, 512 * 2**30, 4 * 10**9, 16_695_029_761]
    assert list(map(q.format_memory, sizes)) == ["0B", "512Gi", "4GB", "15.5Gi"]
    times = [0, 0.1234, 3.14159, 59.9, 3725.2]
    assert list(map(q.format_duration, times)) == ["0s", "0.12s", "3.1s", "1m", "1h2m5s"]


@given(st.integers(0, 2**53), st.floats(0, 1e9))
def test_exact_text_parses_back(size, seconds):
    assert q.parse_memory(q.exact_memory(size)) == size
    assert q.parse_duration(q.exact_duration(seconds)) == seconds
