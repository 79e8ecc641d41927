"""Errors whose message is meant for the user."""

from dataclasses import fields
from typing import Any, Literal, get_args, get_origin


class SteadyreelError(Exception):
    """Something went wrong for a reason that the message names."""


class UsageError(SteadyreelError, ValueError):
    """The call is wrong: a bad setting, a missing place, a file of the wrong kind."""


class RejectedError(SteadyreelError):
    """One input is bad, and trying it again will not help."""


def check_choices(settings: Any) -> None:
    """Holds a dataclass's Literal fields to their choices, for callers that did not come through the command line."""
    for field in fields(settings):
        value, choices = getattr(settings, field.name), get_args(field.type)
        if get_origin(field.type) is Literal and value not in choices:
            raise UsageError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
