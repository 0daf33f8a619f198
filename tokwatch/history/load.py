"""Read a results folder into a History."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tokwatch import records
from tokwatch.errors import TokwatchError
from tokwatch.history import asv_files, series
from tokwatch.history.asv_import import Importer, OnDamage, Recorded
from tokwatch.history.commits import Commits
from tokwatch.history.rows import MACHINE_KEYS, Rows, frame
from tokwatch.records import Accept, Run

TABLE_COLUMNS = [
    *("machine", "name", "group", "benchmark", "commit", "order", "measured_at", "run"),
    *("unit", "higher_is_better", "input_bytes", "control", "value", "low", "high", "samples", "failure"),
    *("base", "base_value", "ratio", "ratio_low", "ratio_high", "reference", "verdict", "pair_verdict", "culprit"),
    *("level", "level_low", "level_high", "paired", "change", "accepted", "noise"),
]
RUN_TYPES = {
    "run": "str",
    "machine": "str",
    "kind": "str",
    "started_at": "datetime64[us, UTC]",
    "base": "str",
    "head": "str",
    "outcome": "str",
    "cause": "str",
}


@dataclass(frozen=True)
class History:
    """Everything measured in one results folder. docs/history.md describes the columns."""

    results_dir: Path
    table: pd.DataFrame  # One row for each machine, case and commit, sorted in that order.
    commits: pd.DataFrame  # By hash, oldest first.
    runs: pd.DataFrame  # By the record's path in the folder, oldest first. Plain asv results are not runs.
    machines: dict[str, dict[str, str]]  # The newest description of each, the most recently used first.
    skipped: list[TokwatchError]  # Each names a file that could not be read, and the cause.

    def record(self, run: str) -> Run:
        """Return the whole record of a run, with its verdicts and raw pairs."""
        return records.read(self.results_dir / run)


def load_history(results_dir: Path, repo: Path | None = None) -> History:
    """Read run records and asv's files. `repo` is a folder in the project's git repository: by default, this one."""
    skipped: list[TokwatchError] = []
    rows, commits, runs = Rows(), Commits(), []
    accepts: dict[Accept, str] = {}
    with _collector_paused():
        for run_id, run in _read_runs(results_dir, skipped.append):
            if run_id:
                base, outcome = run.base.hash if run.base else "", str(run.outcome or "")
                runs.append((run_id, run.machine.name, run.kind, run.started, base, run.head.hash, outcome, run.cause))
            if run.kind != "peers":
                rows.add(run, run_id)
                commits.add(run)
                accepts.update({accept: run.head.hash for accept in run.accepts if accept not in accepts})
        measurements = rows.table()
    commit_table = commits.table(repo or results_dir)
    measurements["order"] = commit_table.index.get_indexer(pd.Index(measurements["commit"]))
    measurements["machine"] = series.split_parallel_environments(measurements)
    table = measurements[series.current(measurements)]
    table = table.assign(series=table.groupby(series.SERIES).ngroup()).sort_values(
        ["series", "order"], ignore_index=True
    )
    conditions = rows.conditions()
    table["change"] = pd.array(series.changes(table, conditions), dtype="str")
    table = table.join(series.levels(table, commit_table.index))
    table["noise"] = series.noise(table)
    table["accepted"] = _reasons(table, accepts, commit_table)
    newest = table[["machine", "measured_at", "setup"]].sort_values("measured_at", ascending=False)
    newest = newest.drop_duplicates("machine")
    return History(
        results_dir,
        table[TABLE_COLUMNS],
        commit_table,
        frame(runs, RUN_TYPES).set_index("run"),
        {
            machine: {key: value for key, value in conditions[setup].items() if key in MACHINE_KEYS}
            for machine, setup in zip(newest["machine"], newest["setup"], strict=True)
        },
        skipped,
    )


def _read_runs(results_dir: Path, on_damage: OnDamage) -> Iterator[tuple[str, Run]]:
    """Yield every record, then what asv's files hold beyond them. Plain asv results have no id."""
    recorded = Recorded()
    for path in records.paths(results_dir):
        for run in records.read_each([path], on_damage):
            recorded.add(run)
            yield "" if run.kind == "asv" else path.relative_to(results_dir).as_posix(), run
    for _, imported in Importer(results_dir, on_damage).runs(asv_files.result_paths(results_dir)):
        if fresh := recorded.without_known(imported):
            yield "", fresh


def _reasons(table: pd.DataFrame, accepts: dict[Accept, str], commits: pd.DataFrame) -> "pd.Series[str]":
    """Put each accept's reason on its case's first row at or after the accepted commit, or else its run's head."""
    reasons = pd.Series("", index=table.index, dtype="str")
    rows_of = table.groupby("name").indices if accepts else {}
    for accept, head in accepts.items():
        rows = table[["series", "order"]].iloc[rows_of.get(accept.case, [])]
        reached = rows[rows["order"] >= commits["order"].get(accept.commit, commits["order"][head])]
        reasons[reached.drop_duplicates("series").index] = accept.reason
    return reasons


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Millions of new tuples, none in a cycle, would set off one full collection after another."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
