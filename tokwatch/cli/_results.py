"""The --results option."""

import argparse
from pathlib import Path


def add_results_option(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--results", type=Path, metavar="DIR", help="default: results_dir in asv.conf.json")


def results_dir(args: argparse.Namespace) -> Path:
    """Return the folder that was named, else the project's."""
    if args.results:
        return Path(args.results)
    from tokwatch.project import Project  # It loads asv, which is slow.

    return Project.load().results_dir
