"""Errors whose message is meant for the user, and the fixed codes that stand beside such messages."""

from dataclasses import fields
from enum import StrEnum, auto
from typing import Any, Literal, get_args, get_origin


class ReasonCode(StrEnum):
    """Why a video was not stabilized. The values are stored and queried, so they never change."""

    # unchanged
    STEADY = auto()
    TOO_SHORT = auto()
    SCROLLING = auto()
    NO_STEADIER = auto()
    COLLAGE = auto()
    UNWARPABLE = auto()
    RENDER_NEVER = auto()
    # rejected
    EMPTY = auto()
    NOT_VIDEO = auto()
    NO_PICTURE = auto()
    CUT_SHORT = auto()
    DAMAGED = auto()
    UNSUPPORTED = auto()
    OVER_LIMIT = auto()
    BAD_NAME = auto()
    SOURCE_GONE = auto()
    # failed
    WORKER_DIED = auto()
    STALLED = auto()
    OUT_OF_MEMORY = auto()
    STORAGE = auto()
    SOURCE_REPLACED = auto()
    NAME_CLASH = auto()
    VERIFICATION = auto()
    ERROR = auto()


class SteadyreelError(Exception):
    """Something went wrong for a reason that the message names."""

    code = ReasonCode.ERROR

    def __init__(self, message: str, code: ReasonCode | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class UsageError(SteadyreelError, ValueError):
    """The call is wrong: a bad setting, a missing place, a file of the wrong kind."""


class RejectedError(SteadyreelError):
    """One input is bad, and trying it again will not help."""

    code = ReasonCode.DAMAGED


def check_choices(settings: Any) -> None:
    """Holds a dataclass's Literal fields to their choices, for callers that did not come through the command line."""
    for field in fields(settings):
        value, choices = getattr(settings, field.name), get_args(field.type)
        if get_origin(field.type) is Literal and value not in choices:
            raise UsageError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
