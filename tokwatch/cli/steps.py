"""`tokwatch steps`"""

import argparse
import json
from pathlib import Path

from tokwatch.cli._results import add_results_option, results_dir
from tokwatch.errors import TokwatchError
from tokwatch.files import write_atomically
from tokwatch.history import load_history
from tokwatch.progress import skipped
from tokwatch.steps import evaluate, find_steps, report


def configure(parser: argparse.ArgumentParser) -> None:
    add_results_option(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the answer as JSON")
    group = parser.add_argument_group("evaluating the detector")
    group.add_argument(
        "--evaluate", type=Path, metavar="CSV", help="plant steps in these series, and count those found"
    )
    group.add_argument("--trials", type=int, default=500, help="for each size of step (default: %(default)s)")
    group.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    document = _evaluate(args) if args.evaluate else _find(results_dir(args))
    if args.json:
        write_atomically(args.json, json.dumps(document, indent=2).encode() + b"\n")
    return 0


def _find(folder: Path) -> object:
    history = load_history(folder)
    for error in history.skipped:
        skipped(error)
    if history.table.empty:
        raise TokwatchError(f"There are no results in {folder}. Run `asv run`, `tokwatch nightly` or `tokwatch pull`.")
    entries = report.document(find_steps(history))
    print(report.text(entries, history.commits))
    return {**entries, "skipped": list(map(str, history.skipped))}


def _evaluate(args: argparse.Namespace) -> object:
    if args.trials < 1 or args.seed < 0:
        raise TokwatchError("--trials must be at least 1, and --seed at least 0.")
    logs = evaluate.read_series(args.evaluate)
    scores = [evaluate.evaluate(logs, size, args.trials, args.seed) for size in evaluate.SIZES]
    print(f"{args.trials} windows of {evaluate.WINDOW_RUNS} runs for each size of step")
    print("step   found  alerts per untouched series  (with a common step counted for each case)")
    for score in scores:
        print(f"{score.size:4.0%}  {score.found:6.1%}  {score.alerts:27.3f}  ({score.alerts_by_case:.3f})")
    return {"scores": [score._asdict() for score in scores]}
