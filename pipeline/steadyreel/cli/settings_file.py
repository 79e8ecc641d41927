"""The TOML file under the flags. Keys are the flags' names, at the top or in a table named after the command."""

import difflib
import json
import tomllib
from typing import Any

import pydantic
import tyro

from steadyreel.cli.commands import COMMANDS
from steadyreel.corpus.flat_settings import nested, setting_types
from steadyreel.errors import UsageError
from steadyreel.store.places import Place


def defaults_from(keys: dict[str, Any], file: str, command_type: type) -> Any:
    """A `command_type` filled in from the file. What neither the file nor a default gives is left for the flags."""
    types = setting_types(command_type)
    values = {}
    for key, value in keys.items():
        name = key.replace("-", "_")
        if name not in types:
            guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, types, n=1))
            raise UsageError(f"{file}: this command has no setting {key!r}.{guess}")
        try:
            # By way of JSON, strict checking still takes a list for a tuple and text for a path or a date.
            values[name] = pydantic.TypeAdapter(types[name]).validate_json(json.dumps(value, default=str), strict=True)
        except pydantic.ValidationError as error:
            raise UsageError(f"{file}: {key} = {value!r}: {error.errors()[0]['msg']}") from None
    return nested(command_type, values, missing=tyro.MISSING)


def read_keys(file: str, command: str) -> dict[str, Any]:
    """The keys at the top of the file, under those in the command's own table."""
    try:
        document = tomllib.loads(Place.of(file).read_bytes().decode("utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"cannot read the settings file {file}: {error}") from None
    tables = {key: value for key, value in document.items() if key in COMMANDS and isinstance(value, dict)}
    return {key: value for key, value in document.items() if key not in tables} | tables.get(command, {})
