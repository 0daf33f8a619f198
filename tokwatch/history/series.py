"""Turn measurements into histories: one row a commit, with levels, breaks and noise."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from tokwatch.history.summaries import MEDIAN_DIFFERENCE

SERIES = ["machine", "name"]
CELL = [*SERIES, "order"]
# How `changes` begins when what is measured has changed, and not just what it runs on.
NEW_WORKLOAD = "benchmark: |input "


def split_parallel_environments(rows: pd.DataFrame) -> "pd.Series[str]":
    """Return each row's machine, with its environment added where several were run side by side.

    An environment that follows another, as after an upgrade, continues the same history.
    """
    machines = rows["machine"].copy()
    places = rows[["machine", "environment", "order"]].drop_duplicates()
    for machine, used in places.groupby("machine"):
        commits = {str(environment): set(orders) for environment, orders in used.groupby("environment")["order"]}
        lanes: list[tuple[list[str], set[int]]] = []
        for environment, own in sorted(commits.items(), key=lambda item: -len(item[1])):
            lane = next((lane for lane in lanes if 2 * len(own & lane[1]) <= len(own)), None)
            if lane is None:
                lanes.append(lane := ([], set()))
            lane[0].append(environment)
            lane[1].update(own)
        for environments, _ in lanes[1:]:
            in_lane = (rows["machine"] == machine) & rows["environment"].isin(environments)
            machines[in_lane] = f"{machine} [{environments[0]}]"
    return machines


def current(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the row that stands for each case at each commit: the newest, but a bare timing never displaces a pair."""
    measured = rows.loc[rows["value"].notna() | (rows["failure"] != ""), [*CELL, "measured_at", "ratio", "failure"]]
    measured = measured.sort_values("measured_at", kind="stable")
    cells = measured.groupby(CELL, sort=False).ngroup()
    paired, failed = measured["ratio"].notna(), measured["failure"] != ""
    pair_stands = (paired & ~failed).astype(float).where(paired | failed).groupby(cells).transform("last") == 1
    candidates = cells[paired | ~pair_stands]
    return pd.Series(rows.index.isin(candidates.drop_duplicates(keep="last").index), index=rows.index)


def changes(table: pd.DataFrame, conditions: list[dict[str, str]]) -> list[str]:
    """Say, for each row of a sorted table, what differs from the row before in what was measured, or on what."""

    @cache
    def differences(old_number: int, new_number: int) -> tuple[str, ...]:
        old, new = conditions[old_number], conditions[new_number]
        # What one side did not note is unknown, not changed.
        return tuple(
            f"{key}: {old[key]} → {to}" for key, to in new.items() if to and old.get(key) not in (None, "", to)
        )

    # A failure may have struck before its benchmark or inputs were known, so it takes those of the row before.
    workloads = table["workload"].where((table["failure"] == "") | _starts(table)).ffill()
    numbers = np.column_stack([workloads.astype(int), table["setup"]])
    texts = [""] * len(table)
    for row in np.flatnonzero((numbers != np.roll(numbers, 1, axis=0)).any(axis=1) & ~_starts(table)):
        (old_workload, old_setup), (workload, setup) = numbers[row - 1 : row + 1].tolist()
        texts[row] = "; ".join(differences(old_workload, workload) + differences(old_setup, setup))
    return texts


def levels(table: pd.DataFrame, commits: pd.Index) -> pd.DataFrame:
    """Chain the ratios of a sorted table into a level that starts at 1 and does not move with the machine.

    A comparison with the case's reference is preferred where there is one: it spans many links with the error of one.
    The band is the interval of the last link alone.
    """
    base, anchor = (commits.get_indexer(pd.Index(table[column])) for column in ("base", "anchor"))
    # One workload's time says nothing about another's, so the level carries over unchanged.
    new_workload = table["change"].str.match(NEW_WORKLOAD).to_numpy(dtype=bool)
    columns = [table["order"], table["value"], new_workload, base, table["ratio"], anchor, table["anchor_ratio"]]
    level, anchored = np.full(len(table), np.nan), np.zeros(len(table), dtype=bool)
    bounds = [*np.flatnonzero(_starts(table)), len(table)]
    arrays = [np.asarray(column) for column in columns]
    for start, end in pairwise(bounds):
        level[start:end], anchored[start:end] = _chain(*(array[start:end].tolist() for array in arrays))
    paired = table["ratio"].notna().to_numpy()

    def edge(side: str) -> pd.Series:
        of_pair = (table[f"anchor_{side}"] / table["anchor_ratio"]).where(
            anchored, table[f"ratio_{side}"] / table["ratio"]
        )
        return of_pair.where(paired, table[side] / table["value"]) * level

    return pd.DataFrame({"level": level, "level_low": edge("low"), "level_high": edge("high"), "paired": paired})


def _chain(*columns: list[float]) -> tuple[list[float], list[bool]]:
    chained: dict[float, float] = {}  # Levels by commit, of those that a pair has tied in.
    levels, anchored = [], []
    level, last_chained, last_value = 1.0, None, math.nan
    for order, value, new_workload, base, ratio, anchor, anchor_ratio in zip(*columns, strict=True):
        if new_workload:
            last_value = math.nan
        anchored.append(base >= 0 and anchor in chained)
        if base >= 0:
            # A base that no pair has reached is taken to be where the chain last stood.
            start = chained.setdefault(base, level if last_chained is None else last_chained)
            level = chained[anchor] * anchor_ratio if anchored[-1] else start * ratio
            last_chained = chained[order] = level
        elif not value > 0:
            levels.append(math.nan)
            continue
        elif last_value > 0:
            level *= value / last_value
        levels.append(level)
        last_value = value
    return levels, anchored


def noise(table: pd.DataFrame) -> "pd.Series[float]":
    """Return each series' typical relative scatter from one commit to the next, which steps and spikes do not move."""
    series = np.cumsum(_starts(table))
    logs = pd.Series(np.log(table["level"].to_numpy()), index=table.index)
    moves = (logs - logs.groupby(series).ffill().groupby(series).shift()).abs()
    return moves.groupby(series).transform("median") / MEDIAN_DIFFERENCE


def _starts(table: pd.DataFrame) -> np.ndarray:
    """Mark the first row of each series."""
    return ~table["series"].duplicated().to_numpy()
