"""What a job, a run and a finding are: immutable data."""
