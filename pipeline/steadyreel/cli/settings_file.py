"""The TOML file under the flags. Keys are the flags' names, at the top or in a table named after the command."""

import tomllib
from typing import Any

import tyro

from steadyreel.cli.commands import COMMANDS
from steadyreel.corpus.flat_settings import checked, nested
from steadyreel.errors import UsageError
from steadyreel.store.places import Place


def defaults_from(keys: dict[str, Any], file: str, command_type: type) -> Any:
    """A `command_type` filled in from the file. What neither the file nor a default gives is left for the flags."""
    return nested(command_type, checked(command_type, keys, f"{file}: ", "this command"), missing=tyro.MISSING)


def read_keys(file: str, command: str) -> dict[str, Any]:
    """The keys at the top of the file, under those in the command's own table."""
    try:
        document = tomllib.loads(Place.of(file).read_bytes().decode("utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"cannot read the settings file {file}: {error}") from None
    tables = {key: value for key, value in document.items() if key in COMMANDS and isinstance(value, dict)}
    return {key: value for key, value in document.items() if key not in tables} | tables.get(command, {})
