"""Separate what each case did from what the machine did, in results that have no pairs.

The input is a matrix of logarithms, a row a run and a column a case, with NaN where a case has no result.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokwatch.steps import segments
from tokwatch.steps.segments import Floats, Shift, find_shifts, median

# With fewer cases than this, the others say too little about the machine.
MIN_CASES = 4
# Shifts this many runs apart, or fewer, are the same event.
NEAR = 2
# What comes and goes within half of this many runs is how the machine behaves. A step outlasts it.
PASSING_RUNS = 31
FAR = PASSING_RUNS // 2
# How much to distrust the learned likeness of cases, in runs' worth of no likeness at all.
RIDGE = 400.0
# A case further than this many deviations from what the others predict has no say beyond that distance.
OUTLIER = 3.0
MEDIAN_ERROR = 0.674  # Of the standard normal distribution.
# When this share of the cases shifts at once, the machine may be the cause.
CROWD = 1 / 3
# Similar cases drift together by a few percent, so a step of theirs must be larger to count.
MIN_GROUP_SIZE = 0.04


class Movement(NamedTuple):
    """The shifts of each case, by what else moved."""

    own: list[list[Shift]]  # Beyond what the other cases did.
    common: list[list[Shift]]  # Together with others, or with too few others to compare.

    def crowded_places(self) -> set[int]:
        """Return where so many cases shifted together that it is one event, to be reported once."""
        counts = Counter(shift.position for shifts in self.common for shift in shifts)
        return {position for position, count in counts.items() if count >= MIN_CASES}


def separate(logs: Floats) -> Movement:
    """Return the shifts of every column. Needs a result in every row and every column."""
    runs, cases = logs.shape
    if cases < MIN_CASES or runs < 2 * segments.MIN_RUNS:
        return Movement([[] for _ in logs.T], [_lasting(_search(column, np.ones(runs))) for column in logs.T])
    shared = _shared(logs)
    relative = _centred(logs - shared[:, None])
    own = _own_shifts(relative)
    places = [shift.position for shift in _lasting(find_shifts(shared, np.ones(runs)))]
    places = _crowded(own, max(CROWD * cases, MIN_CASES), places)
    own = [[shift for shift in shifts if _apart(shift.position, places)] for shifts in own]
    common = [_sized(column, places, shifts) for column, shifts in zip(logs.T, own, strict=True)]
    for shifts, hidden in zip(common, _group_shifts(relative, own, places), strict=True):
        shifts[:] = sorted(shifts + hidden)
    return Movement(own, common)


def _own_shifts(relative: Floats) -> list[list[Shift]]:
    """Search what the other cases do not explain."""
    unexplained = relative - _predicted(relative)
    weights = _run_weights(unexplained)
    return [_search(column, weights) for column in unexplained.T]


def _group_shifts(relative: Floats, own: list[list[Shift]], places: list[int]) -> list[list[Shift]]:
    """Find steps that similar cases took together. They explain each other, and show only against the typical case."""
    weights = _run_weights(relative)
    hidden = []
    for column, found in zip(relative.T, own, strict=True):
        known = places + [shift.position for shift in found]
        large = [shift for shift in _lasting(_search(column, weights)) if abs(shift.size) >= MIN_GROUP_SIZE]
        hidden.append([shift for shift in large if _apart(shift.position, known, FAR)])
    together = _crowded(hidden, 2, [])
    return [
        [Shift(place, size) for position, size in shifts for place in together if abs(position - place) <= NEAR]
        for shifts in hidden
    ]


def _medians(values: Floats) -> Floats:
    """Return each row's median, ignoring NaN: np.nanmedian is many times slower."""
    ordered, counts, rows = np.sort(values), np.isfinite(values).sum(axis=1), np.arange(len(values))
    middle: Floats = (ordered[rows, counts // 2] + ordered[rows, (counts - 1) // 2]) / 2
    return middle


def _centred(values: Floats) -> Floats:
    return values - _medians(values.T)


def _shared(logs: Floats) -> Floats:
    """Return what the typical case did in each run. The second pass aligns cases that cover different periods."""
    rough = _medians(_centred(logs))
    return _medians(logs - _medians((logs - rough[:, None]).T))


def _predicted(relative: Floats) -> Floats:
    """Predict each case from all the others, by ridge regression.

    Runners differ case by case: one is quick at SQL and slow at templates. The regression learns such patterns only
    from passing disturbances, so a lasting change in several cases cannot teach it to explain that change away.
    """
    known = np.isfinite(relative)
    passing = np.zeros_like(relative)
    scale = np.ones(relative.shape[1])
    for case, (column, rows) in enumerate(zip(relative.T, known.T, strict=True)):
        if len(values := column[rows]) >= 2 * segments.MIN_RUNS:
            passing[rows, case] = values - segments.running_median(values, PASSING_RUNS)
            scale[case] = segments.deviation(values)
    passing /= scale
    # Each column of the inverse covariance is the regression of one case on the rest.
    inverse = np.linalg.inv(passing.T @ passing + RIDGE * np.eye(len(scale)))
    regression = np.eye(len(scale)) - inverse / np.diag(inverse)
    observed = trusted = np.where(known, relative / scale, 0)
    for _ in range(3):
        predicted = trusted @ regression
        error = np.where(known, observed - predicted, np.nan)
        limit = OUTLIER * np.maximum(_medians(np.abs(error)) / MEDIAN_ERROR, 1)[:, None]
        trusted = predicted + np.clip(np.nan_to_num(error), -limit, limit)
    prediction: Floats = trusted @ regression * scale
    return prediction


def _run_weights(unexplained: Floats) -> Floats:
    """Trust a run less when all its cases strayed further than they usually do."""
    size = np.abs(_centred(unexplained))
    strayed = _medians(size / np.fmax(_medians(size.T), segments.LEAST_NOISE))
    weights: Floats = 1 / np.maximum(strayed, 1) ** 2
    return weights


def _search(column: Floats, weights: Floats) -> list[Shift]:
    rows = np.flatnonzero(np.isfinite(column))
    return [Shift(int(rows[position]), size) for position, size in find_shifts(column[rows], weights[rows])]


def _apart(position: int, places: list[int], distance: int = NEAR) -> bool:
    return all(abs(position - place) > distance for place in places)


def _lasting(shifts: list[Shift]) -> list[Shift]:
    """Drop each shift that was soon undone, with its undoing: a few nights on another kind of runner."""
    kept: list[Shift] = []
    for shift in shifts:
        soon = kept and shift.position - kept[-1].position <= FAR
        if soon and abs(shift.size + kept[-1].size) < abs(shift.size) / 2:
            kept.pop()
        else:
            kept.append(shift)
    return kept


def _crowded(shifts: list[list[Shift]], crowd: float, places: list[int]) -> list[int]:
    """Return `places` and those others where at least `crowd` cases shift."""
    counts = Counter(shift.position for of_case in shifts for shift in of_case)
    for position, _ in counts.most_common():
        nearby = sum(counts[position + offset] for offset in range(-NEAR, NEAR + 1))
        if nearby >= crowd and _apart(position, places, 2 * NEAR):
            places = [*places, position]
    return places


def _sized(column: Floats, places: list[int], own: list[Shift]) -> list[Shift]:
    """Measure what one case did at each common place, and keep those where it took part."""
    rows = np.flatnonzero(np.isfinite(column))
    values, span = column[rows], int(segments.SPANS.max())
    common = set(np.searchsorted(rows, places).tolist())
    cuts = sorted({0, len(rows), *common, *np.searchsorted(rows, [shift.position for shift in own]).tolist()})
    shifts = []
    for (start, cut), (_, end) in pairwise(pairwise(cuts)):
        if cut in common:
            size = median(values[cut : min(end, cut + span)]) - median(values[max(start, cut - span) : cut])
            if abs(size) >= segments.MIN_SIZE:
                shifts.append(Shift(int(rows[cut]), size))
    return shifts
