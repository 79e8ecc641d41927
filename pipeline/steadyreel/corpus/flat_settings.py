"""Settings are nested dataclasses, but flags, keywords and TOML keys are flat. This turns the one into the other."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from steadyreel.errors import UsageError


def setting_types(group: Any) -> dict[str, Any]:
    """The type of each setting in a dataclass and in the dataclasses inside it."""
    hints = get_type_hints(group)
    types: dict[str, Any] = {}
    for field in fields(group):
        hint = hints[field.name]
        types |= setting_types(hint) if is_dataclass(hint) else {field.name: hint}
    return types


def group_length(setting_type: Any) -> int:
    """For a setting that is any number of equal groups of numbers, as regions are, the length of one. Else 0."""
    item_type = get_args(setting_type)[0] if get_origin(setting_type) is tuple else None
    return len(get_args(item_type)) if get_origin(item_type) is tuple else 0


def nested(group: Any, values: Mapping[str, Any], base: Any = None, missing: Any = None) -> Any:
    """A `group` with each setting from `values`, else from the instance `base`, else its default, else `missing`."""
    hints, arguments = get_type_hints(group), {}
    for field in fields(group):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        default = getattr(base, field.name, missing if default is MISSING else default)
        if is_dataclass(hints[field.name]):
            arguments[field.name] = nested(hints[field.name], values, default, missing)
        else:
            arguments[field.name] = values.get(field.name, default)
    return group(**arguments)


def checked(group: Any, keys: Mapping[str, Any], where: str, owner: str) -> dict[str, Any]:
    """Keys as TOML has them, by their names in `group` and in its types. `where` and `owner` word the errors."""
    import pydantic  # slow to import

    types, values = setting_types(group), {}
    for key, value in keys.items():
        name = key.replace("-", "_")
        if name not in types:
            guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, types, n=1))
            raise UsageError(f"{where}{owner} has no setting {key!r}.{guess}")
        if (
            group_length(types[name])
            and isinstance(value, list | tuple)
            and value
            and isinstance(value[0], int | float)
        ):
            value = [value]  # one region, without the outer brackets
        try:
            # By way of JSON, strict checking still takes a list for a tuple and text for a path or a date.
            values[name] = pydantic.TypeAdapter(types[name]).validate_json(json.dumps(value, default=str), strict=True)
        except pydantic.ValidationError as error:
            raise UsageError(f"{where}{key} = {value!r}: {error.errors()[0]['msg']}") from None
    return values
