"""Settings are nested dataclasses, but flags, keywords and TOML keys are flat. This turns the one into the other."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_type_hints


def setting_types(group: Any) -> dict[str, Any]:
    """The type of each setting in a dataclass and in the dataclasses inside it."""
    hints = get_type_hints(group)
    types: dict[str, Any] = {}
    for field in fields(group):
        hint = hints[field.name]
        types |= setting_types(hint) if is_dataclass(hint) else {field.name: hint}
    return types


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
