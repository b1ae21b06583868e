"""Finds GPUs."""
