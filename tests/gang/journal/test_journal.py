import resource
from contextlib import contextmanager

import pytest

from gangly._gang.journal.events import EventWriter, NewerJournalError, read_events
from gangly._gang.journal.output import OutputReader, OutputWriter, Source

WHO = Source(1, 1, "worker", 0)


@contextmanager
def no_room_beyond(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def data_of(reader):
    return [chunk.data for chunk in reader.chunks()]


def test_events_are_read_by_cursor_and_only_when_whole(tmp_path):
    writer = EventWriter(tmp_path)
    writer.write("a")
    first, cursor = read_events(tmp_path)
    writer.write("b", text="line\nbreak")
    with open(tmp_path / "events.jsonl", "ab") as file:
        file.write(b'{"v": 1, "ty')
    second, _ = read_events(tmp_path, cursor)
    assert [(event["seq"], event["type"]) for event in first + second] == [(1, "a"), (2, "b")]


def test_events_wait_out_a_full_disk(tmp_path):
    writer = EventWriter(tmp_path)
    with no_room_beyond(10):
        writer.write("a")
        written = writer.retry()
    writer.write("b")
    assert not written
    assert [event["type"] for event in read_events(tmp_path)[0]] == ["a", "b"]


def test_a_newer_journal_is_not_misread(tmp_path):
    (tmp_path / "events.jsonl").write_text('{"v": 2}\n')
    (tmp_path / "output").write_text("gangly output 2\n")
    with pytest.raises(NewerJournalError):
        read_events(tmp_path)
    with pytest.raises(NewerJournalError):
        data_of(OutputReader(tmp_path))


def test_output_is_kept_byte_for_byte_wherever_the_file_ends_for_now(tmp_path):
    pieces = [bytes(range(256)), b"1 2 3\n4\n", b"\n"]
    writer = OutputWriter(tmp_path)
    for piece in pieces:
        writer.write(WHO._replace(process="a b"), piece)
    whole = (tmp_path / "output").read_bytes()
    reader, seen = OutputReader(tmp_path), []
    for size in range(len(whole) + 1):
        (tmp_path / "output").write_bytes(whole[:size])
        seen += reader.chunks()
    assert [chunk.data for chunk in seen] == pieces
    assert {chunk.source.process for chunk in seen} == {"a b"}


def test_output_lost_to_a_full_disk_leaves_a_marked_gap(tmp_path):
    writer = OutputWriter(tmp_path)
    writer.write(WHO, b"before")
    with no_room_beyond(200):
        writer.write(WHO, b"x" * 500)
    writer.write(WHO, b"after")
    before, gap, after = data_of(OutputReader(tmp_path))
    assert (before, after) == (b"before", b"after")
    assert gap.startswith(b"500 bytes of output are missing")
