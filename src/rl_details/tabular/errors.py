"""The ways in which a file fails to say what is in it."""

from typing import Any


class EmptyError(ValueError):
    """A file with no rows."""


class UnclearError(ValueError):
    """Input that can be read in several ways. ``settings`` are options that would pick one."""

    def __init__(self, message: str, **settings: Any) -> None:
        super().__init__(message)
        self.settings = settings


class ColumnError(UnclearError):
    """A file that lacks a column or tag which is needed."""
