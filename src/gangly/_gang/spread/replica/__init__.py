"""The replica in a place: its code, its processes and its outputs."""
