"""`tokwatch pull`"""

import argparse

from tokwatch.cli._results import add_results_option, results_dir
from tokwatch.hub import pull


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="REPO", help="the dataset, as OWNER/NAME")
    add_results_option(parser)


def run(args: argparse.Namespace) -> int:
    print(pull(args.repo, results_dir(args)))
    return 0
