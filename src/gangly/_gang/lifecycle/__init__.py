"""Decides when replicas start, stop and restart, and what the verdict is. No I/O, no clock."""
