"""Picks the command, parses its flags, and turns its errors into messages and exit statuses."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from steadyreel.cli.commands import COMMANDS, command_class
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime.process import loading_for_good, own_this_process


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `steadyreel ARGUMENTS` and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        own_this_process()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may lack a name's letters
    name = _parser().parse_args(arguments[:1]).command
    try:
        return _run(name, arguments[1:])
    except BrokenPipeError:  # as in `steadyreel query ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (SteadyreelError, OSError) as error:
        print(f"steadyreel {name}: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run(name: str, arguments: Sequence[str]) -> int:
    with loading_for_good():
        from steadyreel.cli.flags import parse_command

        command = parse_command(name, command_class(name), arguments)
    return command.run() or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="steadyreel",
        description="Stabilizes whole corpora of video on Ray and writes Parquet metrics.",
        epilog="Every place is a local path or an s3:// URL. `steadyreel COMMAND --help` lists a command's flags.",
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"steadyreel {version('steadyreel')}")
        parser.exit()
