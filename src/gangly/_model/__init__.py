"""What a job, run, queue, GPU and finding are: immutable data.

The records that every command loads do without `from __future__ import annotations`, under which
a named tuple compiles each of its fields' types at import.
"""
