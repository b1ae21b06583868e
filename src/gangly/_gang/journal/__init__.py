"""The truth about a run: what happened (`events`) and what it printed (`output`).

Both are append-only and versioned. A reader takes whole records from a cursor, so it can come
and go, and can be as slow as it likes without holding up the job.
"""
