"""Runs a gang in its places. Standard library of Python 3.8 only: it travels into any image."""
