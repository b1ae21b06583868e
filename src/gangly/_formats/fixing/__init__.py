"""Repairs a job file where only one thing can have been meant, and leaves the rest as written."""

from gangly._formats.fixing.rounds import fix

__all__ = ["fix"]
