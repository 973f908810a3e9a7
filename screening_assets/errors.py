"""Errors whose message is written for the user: what is wrong, where, and what to do."""

from collections.abc import Iterable


class ScreeningError(Exception):
    """A problem the user can mend. It is shown as one message, never as a traceback."""


class UsageError(ScreeningError):
    """A wrong command, option or setting."""


class InputError(ScreeningError):
    """A file that cannot be used. `status` is the short code that its rows get in the tables."""

    def __init__(self, message: str, status: str = "unreadable") -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (str(self), self.status)


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few of several names, for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more
