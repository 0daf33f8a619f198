"""Everything that the page shows of one machine: a small overview, and files that the other views load."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tokwatch.dashboard.columns import SAMPLE_DIGITS, Columns, rounded
from tokwatch.dashboard.site import Site
from tokwatch.dashboard.status import OUTCOME_WORDS, Change, Status, status_of_run, status_without_run
from tokwatch.dashboard.timeline import Timeline, timeline_of
from tokwatch.history import History
from tokwatch.records import Outcome, Run
from tokwatch.steps import Step

COMMITS_PER_BLOCK = 100
TREND_RESULTS = 60
RECENT_RUNS = 30
JUDGED_KINDS = ("gate", "nightly")

# The results are stored twice, so that no view loads much more than it shows: by case, and by block of commits.
_SHARED = ["at", "value", "input_bytes", "level", "base_at", "ratio", "ratio_low", "ratio_high", "failure", "change"]
CASE_COLUMNS = [*_SHARED, "low", "high", "level_low", "level_high", "verdict", "accepted", "samples"]
BLOCK_COLUMNS = [*_SHARED, "case", "base_value", "move", "paired", "pair_verdict", "breaks"]
SUMMARY_COLUMNS = ["name", "group", "unit", "higher_is_better", "input_bytes", "commit", "value", "level", "noise"]
STEP_COLUMNS = ["name", "ratio", "worse", "cause", "common", "change", "culprit"]


@dataclass(frozen=True)
class MachineData:
    name: str
    description: str
    status: Status
    changes: list[Change]
    runs: list[dict[str, object]]
    cases: list[dict[str, object]]
    commits: str  # This and the rest are addresses of tables.
    steps: str
    blocks: list[str]


def describe(machine: Mapping[str, object]) -> str:
    cores = machine.get("cores")
    parts = [machine.get("cpu"), cores and f"{cores} core{'' if str(cores) == '1' else 's'}", machine.get("os")]
    return " · ".join(str(part) for part in parts if part)


def judged_runs(history: History) -> pd.DataFrame:
    runs = history.runs
    return runs[runs["kind"].isin(JUDGED_KINDS) & (runs["outcome"] != "")].sort_values("started_at", kind="stable")


def machine_names(history: History) -> list[str]:
    """Return the most recently used first. A machine whose every run failed has no results, but is one of them."""
    used = [
        history.table.groupby("machine")["measured_at"].max(),
        judged_runs(history).groupby("machine")["started_at"].max(),
    ]
    return list(pd.concat(used).sort_values(ascending=False, kind="stable").index.unique())


def write_machine(site: Site, history: History, name: str, steps: Sequence[Step]) -> MachineData:
    timeline = timeline_of(history, name)
    runs = judged_runs(history)
    runs = runs[runs["machine"] == name]
    latest = history.record(runs.index[-1]) if len(runs) else None
    headline, changes = (
        status_of_run(latest, latest.outcome, timeline)
        if latest and latest.outcome
        else status_without_run(timeline, steps)
    )
    columns = Columns(timeline.rows[list(dict.fromkeys(CASE_COLUMNS + BLOCK_COLUMNS))])
    blocks = timeline.rows.groupby(timeline.rows["at"] // COMMITS_PER_BLOCK).indices
    return MachineData(
        name,
        describe(history.machines.get(name, {})),
        headline,
        changes,
        runs=_recent_runs(runs, timeline),
        cases=_write_cases(site, timeline, columns, latest),
        commits=site.add_data("commits", _commit_table(timeline)),
        steps=site.add_data("steps", _step_table(steps, timeline, history)),
        blocks=[site.add_data("block", columns.encode(blocks[block], BLOCK_COLUMNS)) for block in range(len(blocks))],
    )


def _write_cases(site: Site, timeline: Timeline, columns: Columns, latest: Run | None) -> list[dict[str, object]]:
    judged = {case.name: case for case in latest.cases} if latest else {}
    rows_of = timeline.rows.groupby("case").indices
    levels, values = (rounded(timeline.rows[column], SAMPLE_DIGITS) for column in ("level", "value"))
    failed, paired = (timeline.rows["failure"] != "").to_numpy(), timeline.rows["paired"].to_numpy()
    cases = []
    for newest in timeline.newest.to_dict("records"):
        rows = np.asarray(rows_of[newest["case"]])
        recent = rows[-TREND_RESULTS:]
        case = judged.get(newest["name"])
        # A tracked value at or below zero has no level.
        trend = values[recent] if (values[recent] <= 0).any() else levels[recent]
        has_reference = newest["reference_at"] >= 0
        summary = {
            "file": site.add_data("case", columns.encode(rows, CASE_COLUMNS)),
            "failed": bool(newest["failure"]),
            "verdict": (case and case.verdict) or "",
            "threshold": case.deciding.threshold if has_reference and case and case.deciding else None,
            "behind": newest["at"] < len(timeline.commits) - 1,
            "paired": bool(paired[rows].any()),
            "reference": timeline.commits.index[newest["reference_at"]] if has_reference else None,
            "reference_at": newest["reference_at"] if has_reference else None,
            "trend": trend.tolist(),
            "trend_failures": np.flatnonzero(failed[recent]).tolist(),
        }
        cases.append({column: newest[column] for column in SUMMARY_COLUMNS} | summary)
    return cases


def _recent_runs(runs: pd.DataFrame, timeline: Timeline) -> list[dict[str, object]]:
    return [
        {
            **{key: run[key] for key in ("kind", "base", "head", "cause")},
            "at": run["started_at"].isoformat(),
            "outcome": OUTCOME_WORDS[Outcome(run["outcome"])],
            "comparable": timeline.has(run["base"], run["head"]),
        }
        for run in runs.tail(RECENT_RUNS).to_dict("records")
    ]


def _commit_table(timeline: Timeline) -> dict[str, object]:
    commits = timeline.commits.rename_axis("hash").reset_index()
    dates = commits["date"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return Columns(commits[["hash", "subject"]].assign(date=dates)).encode()


def _step_table(steps: Sequence[Step], timeline: Timeline, history: History) -> dict[str, object]:
    table = pd.DataFrame({column: [getattr(step, column) for step in steps] for column in STEP_COLUMNS})
    table["culprit_subject"] = history.commits["subject"].reindex(table["culprit"]).array
    position = timeline.commits.index.get_indexer
    table["at"] = position(pd.Index([step.commit for step in steps]))
    table["previous"] = position(pd.Index([step.previous for step in steps]))
    return Columns(table).encode()
