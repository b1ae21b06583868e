import os
import subprocess

import pytest

from gangly._gang import process_table


@pytest.mark.parametrize("has_proc", [True, False], ids=["proc", "ps"])
def test_finds_a_child_and_its_group(has_proc, monkeypatch):
    monkeypatch.setattr(process_table, "_HAS_PROC", has_proc)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as child:
        me, table = process_table.entry(os.getpid()), process_table.entries()
        found = [p for p in process_table.with_descendants([me], table) if p.pid == child.pid]
        assert [(p.parent, p.group) for p in found] == [(me.pid, child.pid)]
    assert process_table.entry(child.pid) is None
