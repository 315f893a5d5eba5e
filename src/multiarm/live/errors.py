"""The ways in which a live call fails, for callers that must tell them apart."""

from multiarm.checks import InputError


class NotFound(InputError, KeyError):
    """No experiment, arm or token has that name."""

    __str__ = InputError.__str__  # KeyError would put the message in quotes


class UnknownDecision(NotFound):
    """A reward names a decision that was never made."""


class Conflict(InputError):
    """The call is well formed, but contradicts what is stored."""


class StoreUnavailable(OSError):
    """The database is down, full or locked. Retry with the same ids: nothing counts twice."""
