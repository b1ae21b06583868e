"""Small programs that wiring starts beside a job. Each runs alone, as a script."""
