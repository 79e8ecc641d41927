"""A command's settings: its flags, over its settings file, over its defaults."""

import argparse
import inspect
from collections.abc import Sequence
from typing import Any

import tyro

from steadyreel.corpus.flat_settings import group_length, nested, setting_types

_SETTINGS_HELP = "--settings FILE reads any of the flags from a TOML file. Flags on the command line win."


def parse_command(name: str, command_type: type, arguments: Sequence[str]) -> Any:
    file, flags = _take_flag(name, "settings", arguments)
    keys: dict[str, Any] = {}
    if file is not None:
        from steadyreel.cli import settings_file

        keys = settings_file.read_keys(file, name)
    if hasattr(command_type, "variants"):
        flag, variants = command_type.variants
        command_type = variants.get(_take_flag(name, flag, flags)[0] or str(keys.get(flag)), command_type)
    defaults = {} if file is None else {"default": settings_file.defaults_from(keys, file, command_type)}
    repeated: dict[str, Any] = {}
    for setting, setting_type in setting_types(command_type).items():
        if length := group_length(setting_type):  # tyro would take all that follows, and only the last such flag
            groups, flags = _take_flag(name, setting, flags, nargs=length, type=float, action="append", metavar="FLOAT")
            repeated |= {setting: tuple(map(tuple, groups))} if groups else {}
    command = tyro.cli(
        command_type,
        args=flags,
        prog=f"steadyreel {name}",
        description=f"{inspect.getdoc(command_type)}\n{_SETTINGS_HELP}",
        config=(tyro.conf.OmitArgPrefixes, tyro.conf.PositionalMetavarFromFieldName, tyro.conf.DisallowNone),
        **defaults,
    )
    return nested(command_type, repeated, base=command) if repeated else command


def _take_flag(command: str, flag: str, arguments: Sequence[str], **options: Any) -> tuple[Any, list[str]]:
    """One flag's value, and the arguments without it."""
    options.setdefault("metavar", flag.upper())
    parser = argparse.ArgumentParser(prog=f"steadyreel {command}", add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{flag.replace('_', '-')}", dest="value", **options)
    taken, others = parser.parse_known_args(arguments)
    return taken.value, others
