"""gangly's own job file, which is also how history stores a job."""
