"""Separate what each case did from what the machine did, in results that have no pairs.

The input is a matrix of logarithms, a row a run and a column a case, with NaN where a case has no result.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from tokwatch.steps import segments
from tokwatch.steps.segments import Floats, Shift, find_shifts, median
from tokwatch.steps.sizes import PLAIN_TO_SEE, Candidate, Evidence, Sized, confirm, separation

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


# Runners of one pool differ by less than this. A larger change is a step however soon it is undone.
MOST_BY_RUNNER = math.log(2)
# A case that leaves the typical case this far behind took a step of its own, whatever else happened at that commit.
APART = math.log(1.5)
# Runners are mixed where taking the other cases out removes more than this share of a case's scatter.
BY_RUNNERS = 0.3
PLAIN_SIZE = 0.1
SHORT = 8


class Movement(NamedTuple):
    """The steps of each case, by what else moved."""

    own: list[list[Sized]]  # Beyond what the other cases did.
    common: list[list[Sized]]  # Together with others, or with too few others to compare.

    def crowded_places(self) -> set[int]:
        """Return where so many cases shifted together that it is one event, to be reported once."""
        counts = Counter(shift.position for shifts in self.common for shift in shifts)
        return {position for position, count in counts.items() if count >= MIN_CASES}


def separate(logs: Floats, min_sizes: Floats | None = None) -> Movement:
    """Return the steps of every column, of at least its size. Needs a result in every row and every column."""
    runs, cases = logs.shape
    sizes = np.full(cases, segments.MIN_SIZE) if min_sizes is None else min_sizes
    if cases < MIN_CASES or runs < 2 * segments.MIN_RUNS:
        alone = [_candidates(_lasting(each, FAR // 2), Evidence.VALUES) for each in _search(logs, np.ones(runs), sizes)]
        return Movement([[] for _ in alone], list(map(_confirmed, logs.T, alone, sizes)))
    shared = _shared(logs)
    relative = _centred(logs - shared[:, None])
    unexplained = relative - _predicted(relative)
    own = _search(unexplained, _run_weights(unexplained), sizes)
    places = [shift.position for shift in _lasting(find_shifts(shared, np.ones(runs)))]
    places = _crowded(own, max(CROWD * cases, MIN_CASES), places)
    suite = [Shift(place, _size_at(shared, place)) for place in places]
    groups = _group_shifts(relative, own, places, sizes)
    movement = Movement([], [])
    for case, shifts in enumerate(_search(logs, np.ones(runs), sizes)):
        column = logs[:, case]
        candidates = [
            *_candidates(_plain_to_see(column, shifts, shared), Evidence.VALUES),
            *_candidates([shift for shift in own[case] if _apart(shift.position, places)], Evidence.RESIDUAL),
            *_candidates(groups[case], Evidence.GROUP),
            *_candidates(suite, Evidence.SUITE),
        ]
        mixed = _scatter(unexplained[:, case]) < (1 - BY_RUNNERS) * _scatter(column)
        steps = _confirmed(column, candidates, sizes[case], mixed)
        common = [step for step in steps if _is_common(step, suite + groups[case])]
        movement.own.append([step for step in steps if step not in common])
        movement.common.append(common)
    return movement


def _candidates(shifts: list[Shift], evidence: Evidence) -> list[Candidate]:
    return [Candidate(*shift, evidence) for shift in shifts]


def _size_at(values: Floats, place: int) -> float:
    return median(values[place : place + SHORT]) - median(values[max(place - SHORT, 0) : place])


def _scatter(column: Floats) -> float:
    return float(np.abs(np.diff(column[np.isfinite(column)])).sum())


def _plain_to_see(column: Floats, shifts: list[Shift], shared: Floats) -> list[Shift]:
    """Keep the shifts of a case's own values that need no help to be seen, and that the typical case did not take.

    Dividing out other cases hides these where a few others moved with them.
    """
    known = np.isfinite(column)
    cuts = [0, *(int(known[: shift.position].sum()) for shift in shifts), int(known.sum())]
    return [
        shift
        for shift, first, at, last in zip(shifts, cuts, cuts[1:], cuts[2:], strict=False)
        if abs(shift.size - _size_at(shared, shift.position)) > max(PLAIN_SIZE, abs(shift.size) / 2)
        and (abs(shift.size) > MOST_BY_RUNNER or shift in _lasting(shifts))
        and abs(shift.size) > PLAIN_SIZE
        and separation(column[known], at, shift.size, first, last)
        >= (PLAIN_TO_SEE if abs(shift.size) < MOST_BY_RUNNER else 0.75)
    ]


def _is_common(step: Sized, common: list[Shift]) -> bool:
    near = [shift for shift in common if abs(shift.position - step.position) <= NEAR]
    if step.evidence >= Evidence.GROUP and not near:
        return True
    return any(abs(step.size - shift.size) < APART for shift in near)


def _confirmed(column: Floats, candidates: list[Candidate], min_size: float, mixed: bool = False) -> list[Sized]:
    """Confirm candidates in a column that may have gaps."""
    rows = np.flatnonzero(np.isfinite(column))
    in_series = [each._replace(position=int(rows.searchsorted(each.position))) for each in candidates]
    return [
        step._replace(position=int(rows[step.position]), start=int(rows[step.start]), end=int(rows[step.end - 1]) + 1)
        for step in confirm(column[rows], in_series, min_size, mixed)
    ]


def _group_shifts(relative: Floats, own: list[list[Shift]], places: list[int], sizes: Floats) -> list[list[Shift]]:
    """Find steps that similar cases took together. They explain each other, and show only against the typical case."""
    hidden = []
    for shifts, found in zip(_search(relative, _run_weights(relative), sizes), own, strict=True):
        known = places + [shift.position for shift in found]
        large = [shift for shift in _lasting(shifts) if abs(shift.size) >= MIN_GROUP_SIZE]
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


def _search(logs: Floats, weights: Floats, min_sizes: Floats) -> list[list[Shift]]:
    found = []
    for column, min_size in zip(logs.T, min_sizes, strict=True):
        rows = np.flatnonzero(np.isfinite(column))
        shifts = find_shifts(column[rows], weights[rows], min_size)
        found.append([Shift(int(rows[position]), size) for position, size in shifts])
    return found


def _apart(position: int, places: list[int], distance: int = NEAR) -> bool:
    return all(abs(position - place) > distance for place in places)


def _lasting(shifts: list[Shift], runs: int = FAR) -> list[Shift]:
    """Drop each shift that was soon undone, with its undoing: a few nights on another kind of runner."""
    kept: list[Shift] = []
    for shift in shifts:
        soon = kept and shift.position - kept[-1].position <= runs and abs(shift.size) < MOST_BY_RUNNER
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


def steps_alone(values: Floats, min_size: float) -> list[Sized]:
    """Return the steps of one series without gaps."""
    shifts = find_shifts(values, np.ones(len(values)), min_size)
    return confirm(values, _candidates(shifts, Evidence.VALUES), min_size)
