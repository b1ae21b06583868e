"""The user's record of runs: an index of their journals, in SQLite."""
