"""Apache Submarine's jobs: its YAML, and its `job run` command as typed or saved in a script."""
