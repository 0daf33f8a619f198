"""Arguments that several sub-commands share."""

import argparse

from tokcore import Tokenizer
from tokcore.loading import Source, load


def add_source(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument("source", metavar="SOURCE", nargs=nargs, help="a tokenizer's file or folder, or a Hub id")
    parser.add_argument("--pattern", metavar="REGEX", help="the split pattern, for tiktoken ranks other than Llama's")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_files(parser: argparse.ArgumentParser, content: str) -> None:
    parser.add_argument("files", metavar="FILE", nargs="*", default=[], help=f"{content} (default: standard input)")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")


def add_id_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=["jsonl", "bin"],
        help='of the ids: a {"ids": [...]} line a text, or flat binary (default: bin for a .bin file, else jsonl)',
    )
    parser.add_argument(
        "--dtype", choices=["uint32", "uint16"], default="uint32", help="of binary ids, little-endian (default: uint32)"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write (default: standard output)")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def load_whole(source: Source, pattern: str | None) -> Tokenizer:
    """Load a tokenizer with its truncation and padding off: the commands deal in whole texts."""
    tokenizer = load(source, pattern=pattern)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
