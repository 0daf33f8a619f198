"""Options that the measuring commands share, and the reports that they ask for."""

import argparse
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path

from tokwatch.errors import show
from tokwatch.history.asv_export import synchronise
from tokwatch.progress import say, skipped
from tokwatch.project import Project
from tokwatch.records import Outcome, Run
from tokwatch.report import formats

REPORTS = {"json": formats.as_json, "markdown": formats.markdown, "bencher": formats.bencher}


def pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from error
    return text


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of seconds")
    return float(text)


def add_selection(parser: argparse.ArgumentParser, budget_of: str = "in all") -> None:
    parser.add_argument("--bench", metavar="REGEX", type=pattern, default="", help="only the cases that match")
    parser.add_argument(
        "--budget", metavar="SECONDS", type=seconds, help=f"time for measuring, {budget_of}; builds are extra"
    )


def add_hub(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hub", metavar="REPO", help="the dataset that holds the history (default: results/ alone)")


def pull_history(args: argparse.Namespace, project: Project) -> None:
    """Bring the results folder up to date. A killed run may have left a record without asv's files."""
    if args.hub is None:
        synchronise(project.results_dir, skipped)
    else:
        from tokwatch.hub import pull  # huggingface_hub is slow to load.

        say(str(pull(args.hub, project.results_dir, missing_ok=True)))


def push_history(args: argparse.Namespace, project: Project) -> None:
    if args.hub is not None:
        from tokwatch.hub import push

        say(str(push(args.hub, project.results_dir)))


def add_reports(parser: argparse.ArgumentParser) -> None:
    for name in REPORTS:
        parser.add_argument(f"--{name}", metavar="FILE", type=Path, help=f"also write the report as {name}")


def report(run: Run, args: argparse.Namespace) -> None:
    sys.stdout.write(formats.terminal(run))
    sys.stdout.flush()
    for name, render in REPORTS.items():
        if path := getattr(args, name):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(run), encoding="utf-8")


def conclude(run: Run, *steps: Callable[[], object]) -> int:
    """Take each step whatever became of those before, and return the exit status. No failure hides a regression."""
    outcome = run.outcome or Outcome.COULD_NOT_JUDGE
    for step in steps:
        try:
            step()
        except Exception as error:
            show(error)
            if outcome is Outcome.PASS:
                outcome = Outcome.COULD_NOT_JUDGE
    return outcome.exit_status
