"""Which waiting gangs start, which are evicted and, when asked, why one waits. No I/O, no clock."""
