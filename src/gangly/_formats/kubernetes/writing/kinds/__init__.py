"""One writer for each kind of job."""
