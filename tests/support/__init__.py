"""What the tests share. It stays within Python 3.8, which runs tests/gang too."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


def missing(reason):
    """Skips a test for want of something that CI installs, and so must have."""
    if os.environ.get("GANGLY_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)
