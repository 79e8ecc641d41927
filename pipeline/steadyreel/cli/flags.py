"""A command's settings: its flags, over its settings file, over its defaults."""

import argparse
import inspect
from collections.abc import Sequence
from typing import Any

import tyro

_SETTINGS_HELP = "--settings FILE reads any of the flags from a TOML file. Flags on the command line win."


def parse_command(name: str, command_type: type, arguments: Sequence[str]) -> Any:
    file_parser = argparse.ArgumentParser(prog=f"steadyreel {name}", add_help=False, allow_abbrev=False)
    file_parser.add_argument("--settings", metavar="FILE")
    chosen, flags = file_parser.parse_known_args(arguments)
    defaults: dict[str, Any] = {}
    if chosen.settings is not None:
        from steadyreel.cli.settings_file import read_defaults

        defaults["default"] = read_defaults(chosen.settings, name, command_type)
    return tyro.cli(
        command_type,
        args=flags,
        prog=f"steadyreel {name}",
        description=f"{inspect.getdoc(command_type)}\n\n{_SETTINGS_HELP}",
        config=(tyro.conf.OmitArgPrefixes,),
        **defaults,
    )
