"""The `tokcore` command. Each sub-command is a module with `configure` and `run`, imported when it is asked for."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tokcore.cli.display import visible
from tokcore.errors import TokcoreError

COMMANDS = {
    "inspect": "describe tokenizers, and how well they fit a text",
    "check": "test that text survives encoding and decoding",
    "bench": "time loading, encoding and decoding",
    "encode": "turn text into ids",
    "decode": "turn ids into text",
    "train": "learn a tokenizer from text",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {visible(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one sub-command, and return the exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(
        prog="tokcore", description="A fast tokenizer for tokenizer.json, SentencePiece and tiktoken files."
    )
    listed = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        listed.add_parser(name, help=summary)
    if not arguments or arguments[0] not in COMMANDS:
        parser.parse_args(arguments or ["--help"])
    command = importlib.import_module(f"tokcore.cli.{arguments[0]}")
    # A parser of its own, since sub-parsers cannot take options between positional arguments.
    parser = _Parser(prog=f"tokcore {arguments[0]}", description=command.__doc__)
    command.configure(parser)
    args = parser.parse_intermixed_args(arguments[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = command.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (TokcoreError, OSError, UnicodeError) as error:
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"{parser.prog}: {visible(message)}", file=sys.stderr)
        return 2
    return status
