"""The public Python API, and the work behind it that is the same for every target."""
