"""What a writer could not keep as it was."""

from __future__ import annotations

from typing import NamedTuple


class Change(NamedTuple):
    """One field of a job that a conversion changed or lost."""

    job: str
    path: str  # in our own format, such as roles.worker.env.RANK
    code: str  # stable, in kebab-case
    lost: bool  # the job behaves differently, or needs something more before it runs
    message: str
    line: int | None = None


class InexpressibleError(Exception):
    """No manifest of the kind would be the same job."""

    def __init__(self, path: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.path, self.message, self.remedy = path, message, remedy
