"""Find the steps in a history table, and say what each can be blamed on."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tokwatch.history import History
from tokwatch.history.series import NEW_WORKLOAD
from tokwatch.records import Verdict
from tokwatch.steps.segments import MIN_RUNS, Floats, Shift
from tokwatch.steps.unpaired import FAR, NEAR, Movement, separate

Cause = Literal["code", "code or machine", "machine", "setup"]

# The least difference between two runs against one base that is a step: the gate's own default.
MIN_PAIRED_SIZE = 0.02
# More breaks than this around a step, and they are routine, as on a pool of mixed runners: they explain nothing.
MOST_BREAKS = 3


@dataclass(frozen=True)
class Step:
    name: str
    machine: str
    commit: str  # The first that was measured at the new level.
    previous: str  # The last that was measured at the old level.
    ratio: float  # The new value over the old.
    worse: bool
    cause: Cause
    common: bool = False  # Many cases took it together. Each has a Step of its own.
    change: str = ""  # The break that it coincides with.
    culprit: str = ""  # The commit that bisection named.


def find_steps(history: History) -> list[Step]:
    """Return every step, by machine and then in the order of commits."""
    table = history.table
    steps = list(_paired_steps(table, history.commits.index))
    columns = ["machine", "name", "commit", "order", "value", "higher_is_better", "control", "change"]
    for machine, rows in table.loc[~table["paired"] & (table["value"] > 0), columns].groupby("machine"):
        steps += _unpaired_steps(str(machine), rows)
    order = history.commits["order"].to_dict()
    return sorted(steps, key=lambda step: (step.machine, order[step.commit], step.name))


def _paired_steps(table: pd.DataFrame, commits: pd.Index) -> Iterator[Step]:
    """A pair has had the machine taken out already, so the gate's verdict is the evidence.

    While a regression stands, each night is judged against the same old baseline. Only the difference between two
    such nights is news.
    """
    columns = ["machine", "name", "commit", "order", "base", "ratio", "level", "level_low", "level_high"]
    rows = table.loc[table["paired"], [*columns, "pair_verdict", "higher_is_better", "culprit"]]
    rows["changed"] = rows.pop("pair_verdict").isin([Verdict.REGRESSED.value, Verdict.IMPROVED.value])
    before = rows.shift()
    overlaps = (before["machine"] == rows["machine"]) & (before["name"] == rows["name"])
    overlaps &= before["order"] > commits.get_indexer(pd.Index(rows["base"]))
    moved = rows["level"] / before["level"]
    apart = (rows["level_low"] > before["level_high"]) | (rows["level_high"] < before["level_low"])
    news = apart & ((moved - 1).abs() >= MIN_PAIRED_SIZE) & (rows["changed"] | rows["changed"].shift(fill_value=False))
    found = rows.assign(
        ratio=moved.where(overlaps, rows["ratio"]),
        previous=before["commit"].where(overlaps, rows["base"]),
        # The culprit of a regression that still stands is not to blame for a later step.
        culprit=rows["culprit"].where(rows["culprit"] != before["culprit"].where(overlaps), ""),
    )[news.where(overlaps, rows["changed"])]
    for row in found.to_dict("records"):
        worse = (row["ratio"] > 1) != row["higher_is_better"]
        where = row["name"], row["machine"], row["commit"], row["previous"]
        yield Step(*where, row["ratio"], worse, "code", culprit=row["culprit"] if worse else "")


def _unpaired_steps(machine: str, rows: pd.DataFrame) -> Iterator[Step]:
    cases, names = pd.factorize(rows["name"])
    runs, orders = pd.factorize(rows["order"], sort=True)
    logs = np.full((len(orders), len(names)), np.nan)
    logs[runs, cases] = np.log(rows["value"].to_numpy())
    movement = separate(logs)
    crowded = movement.crowded_places()
    controls = np.unique(cases[rows["control"].to_numpy()]).tolist()
    commits, changes = rows["commit"].to_numpy(), rows["change"].to_numpy()
    higher_is_better = rows["higher_is_better"].to_numpy()
    bounds = np.searchsorted(cases, np.arange(len(names) + 1))
    for case, name in enumerate(names):
        span = slice(bounds[case], bounds[case + 1])
        for shift in movement.own[case] + movement.common[case]:
            at = int(np.searchsorted(runs[span], shift.position))
            near = [change for change in changes[span][max(at - NEAR, 0) : at + NEAR + 1] if change]
            if any(re.match(NEW_WORKLOAD, change) for change in near):
                continue  # Other work takes another time.
            is_common = shift in movement.common[case]
            cause = _common_cause(shift, controls, logs, movement) if is_common else "code"
            if near and np.count_nonzero(changes[span][max(at - FAR, 0) : at + FAR]) <= MOST_BREAKS:
                cause = "setup"
            elif case in controls:
                cause = "machine"
            yield Step(
                name,
                machine,
                commit=commits[span][at],
                previous=commits[span][at - 1],
                ratio=math.exp(shift.size),
                worse=(shift.size > 0) != bool(higher_is_better[span][at]),
                cause=cause,
                common=is_common and shift.position in crowded,
                change="; ".join(dict.fromkeys(near)) if cause == "setup" else "",
            )


def _common_cause(shift: Shift, controls: list[int], logs: Floats, movement: Movement) -> Cause:
    """A control runs none of the project's code, so it moves only with the machine."""
    moves = []
    for control in controls:
        before, after = np.split(np.isfinite(logs[:, control]), [shift.position])
        if min(before[-FAR:].sum(), after[:FAR].sum()) >= MIN_RUNS:
            shifts = movement.own[control] + movement.common[control]
            moves.append(sum(size for position, size in shifts if abs(position - shift.position) <= FAR))
    if moves and not any(moves):
        return "code"
    return "machine" if moves and min(move / shift.size for move in moves) > 1 / 2 else "code or machine"
