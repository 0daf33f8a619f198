"""Turn measurements into histories: their levels, breaks and noise."""

import math
from functools import cache
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tokwatch.history.summaries import MEDIAN_DIFFERENCE

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NEW_WORKLOAD = ("benchmark: ", "input ")


def lanes(runs: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Return a name of its own for each machine and environment that was run side by side with another.

    An environment that follows another, as after an upgrade, continues the same history.
    """
    names: dict[tuple[str, str], str] = {}
    for machine, used in runs.groupby("machine"):
        commits = {str(environment): set(heads) for environment, heads in used.groupby("environment")["head"]}
        found: list[tuple[list[str], set[str]]] = []
        for environment, own in sorted(commits.items(), key=lambda item: -len(item[1])):
            lane = next((lane for lane in found if 2 * len(own & lane[1]) <= len(own)), None)
            if lane is None:
                found.append(lane := ([], set()))
            lane[0].append(environment)
            lane[1].update(own)
        for environments, _ in found[1:]:
            names |= {(str(machine), environment): f"{machine} [{environments[0]}]" for environment in environments}
    return names


def spans(series: ArrayLike) -> list[slice]:
    """Return the rows of each series in a sorted table."""
    return list(starmap(slice, pairwise([*np.flatnonzero(_starts(series)).tolist(), np.size(series)])))


def changes(table: pd.DataFrame, conditions: list[dict[str, str]]) -> "pd.Series[str]":
    """Say, for each row of a sorted table, what differs from the row before in what was measured, or on what."""

    @cache
    def differences(old_number: int, new_number: int) -> tuple[str, ...]:
        old, new = conditions[old_number], conditions[new_number]
        # What one side did not note is unknown, not changed.
        return tuple(
            f"{key}: {old[key]} → {to}" for key, to in new.items() if to and old.get(key) not in (None, "", to)
        )

    starts = _starts(table["series"])
    # A failure may have struck before its benchmark or inputs were known, so it takes those of the row before.
    workloads = table["workload"].where(table["value"].notna() | starts).ffill()
    numbers = np.column_stack([workloads.astype("int32"), table["setup"]])
    texts = np.full(len(table), "", dtype=object)
    for row in np.flatnonzero((numbers != np.roll(numbers, 1, axis=0)).any(axis=1) & ~starts):
        (old_workload, old_setup), (workload, setup) = numbers[row - 1 : row + 1].tolist()
        texts[row] = "; ".join(differences(old_workload, workload) + differences(old_setup, setup))
    return pd.Series(texts, dtype="str")


def is_new_workload(change: "pd.Series[str]") -> Flags:
    """Mark the breaks at which what is measured has changed, and not just what it runs on."""
    return change.isin([text for text in change.unique() if text.startswith(NEW_WORKLOAD)]).to_numpy()


def levels(table: pd.DataFrame, commits: pd.Index) -> dict[str, Floats]:
    """Return each row's level, which starts at 1, with its band and its series' noise.

    Pairs are chained, so that it does not move with the machine. The band is the interval of the last link alone.
    """
    value, paired = table["value"].to_numpy(), table["paired"].to_numpy()
    new_workload = is_new_workload(table["change"])
    level, noise, anchored = np.empty(len(table)), np.empty(len(table)), np.zeros(len(table), dtype=bool)
    pairs = table.loc[paired, ["order", "ratio", "reference_ratio", "base", "reference_base", "culprit"]]
    for column in ("base", "reference_base", "culprit"):
        pairs[column] = commits.get_indexer(pd.Index(pairs[column]))
    links = map(_Link._make, pairs.itertuples(index=False))
    for span in spans(table["series"]):
        if paired[span].any():
            own = [next(links) if is_pair else None for is_pair in paired[span]]
            level[span], anchored[span] = _chain(value[span].tolist(), new_workload[span].tolist(), own)
        else:
            level[span] = _follow(value[span], new_workload[span])
        noise[span] = _noise(level[span])

    def edge(side: str) -> Floats:
        of_pair = (table[f"reference_{side}"] / table["reference_ratio"]).where(
            anchored, table[f"ratio_{side}"] / table["ratio"]
        )
        return np.asarray(of_pair.where(paired, table[side] / value) * level)

    return {"level": level, "level_low": edge("low"), "level_high": edge("high"), "noise": noise}


class _Link(NamedTuple):
    """A paired row, with each commit as its order: -1 for none."""

    order: int
    ratio: float
    reference_ratio: float
    base: int
    reference: int
    culprit: int


def _follow(values: Floats, new_workload: Flags) -> Floats:
    """Follow the values. One workload's time says nothing about another's, so there the level carries over."""
    level, known = np.full(len(values), np.nan), values > 0
    values, workloads = values[known], np.cumsum(new_workload)[known]
    carried = np.where(workloads[1:] == workloads[:-1], 1, values[:-1] / values[1:])
    level[known] = values / values[:1] * np.cumprod(np.append(1, carried))
    return level


def _chain(values: list[float], new_workloads: list[bool], links: list[_Link | None]) -> tuple[list[float], list[bool]]:
    """Prefer a comparison with the case's reference where there is one: it spans many links with the error of one."""
    chained: dict[int, float] = {}  # Levels by commit, of those that a pair has tied in.
    blamed = {link.culprit: link for link in reversed(links) if link and link.culprit >= 0 and _is_usable(link.ratio)}
    levels, anchored = [math.nan] * len(values), [False] * len(values)
    level, last, last_value = 1.0, -1, math.nan
    for row, (value, new_workload, link) in enumerate(zip(values, new_workloads, links, strict=True)):
        if new_workload:
            last_value = math.nan
        if link and _is_usable(link.ratio):
            if link.base not in chained:
                # A base that no pair has reached is where the chain last stood, but for the culprits in between.
                missed = [night for culprit, night in blamed.items() if last < culprit <= link.base]
                start = chained.get(last, level)
                chained = {night.base: start for night in missed} | chained if missed else chained
                chained[link.base] = start * math.prod(night.ratio for night in missed)
            anchored[row] = link.reference in chained and _is_usable(link.reference_ratio)
            level = chained[link.reference] * link.reference_ratio if anchored[row] else chained[link.base] * link.ratio
            last, chained[link.order] = link.order, level
        elif not value > 0 or (link and link.ratio != math.inf):
            continue
        elif last_value > 0 and not link:
            level *= value / last_value
        levels[row], last_value = level, value
    return levels, anchored


def _is_usable(ratio: float) -> bool:
    return 0 < ratio < math.inf


def _noise(level: Floats) -> float:
    """Return the typical relative scatter from one commit to the next, which steps and spikes do not move."""
    moves = np.abs(np.diff(np.log(level[level > 0])))
    return float(np.median(moves)) / MEDIAN_DIFFERENCE if len(moves) else math.nan


def _starts(series: ArrayLike) -> Flags:
    return np.asarray(np.diff(series, prepend=-1) != 0)
