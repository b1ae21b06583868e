"""One agent's stay in its place."""
