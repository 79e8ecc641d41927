"""Errors whose message is meant for the user."""


class SteadyreelError(Exception):
    """Something went wrong for a reason that the message names."""


class UsageError(SteadyreelError, ValueError):
    """The call is wrong: a bad setting, a missing place, a file of the wrong kind."""


class RejectedError(SteadyreelError):
    """One input is bad, and trying it again will not help."""
