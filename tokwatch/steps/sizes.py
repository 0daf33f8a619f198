"""Hold candidate steps against a case's own values, which alone decide whether there is a step and how large it is."""

import math
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from tokwatch.steps.segments import MIN_RUNS, Floats, deviation, likeliest_place, median

# How many results on either side make a level. The window that gives the middle size is the one that is reported.
WINDOWS = (10, 7, 14, 5, 20)
# On a pool of mixed runners, these may hold the same mix on both sides where none of the above does.
SPARE_WINDOWS = (MIN_RUNS, 28, 35)
# The share of comparisons across a step that it must win to be plain to see.
PLAIN_TO_SEE = 0.95
SUITE = 0.75
MOVE = 0.85
# A level shown by fewer than MIN_RUNS results must lie this many deviations from its neighbours.
DISTINCT = 4.0


class Evidence(IntEnum):
    """Which search found a candidate. Of two that lie too close together, the one listed first stays."""

    VALUES = 0  # The case's own values.
    RESIDUAL = 1  # What the other cases do not explain.
    GROUP = 2  # The values over those of the typical case, where similar cases moved as well.
    SUITE = 3  # The typical case.


class Candidate(NamedTuple):
    """A place where a search saw a change of `size`."""

    position: int
    size: float
    evidence: Evidence


class Sized(NamedTuple):
    """A step between the medians of values[start:position] and values[position:end]."""

    position: int
    size: float
    start: int
    end: int
    evidence: Evidence


def confirm(values: Floats, candidates: list[Candidate], min_size: float, mixed_runners: bool = False) -> list[Sized]:
    """Return the candidates that the values bear out, in order. No window reaches past a neighbouring step."""
    if not candidates or len(values) < 2 * MIN_RUNS:
        return []
    noise = deviation(values)
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: each.evidence):
        close = [each for each in kept if abs(each.position - candidate.position) < MIN_RUNS]
        inside = MIN_RUNS <= candidate.position <= len(values) - MIN_RUNS
        if inside and (not close or (len(close) == 1 and _are_two(values, close[0], candidate, noise))):
            kept.append(candidate)
    kept.sort()

    @cache
    def measured(candidate: Candidate, first: int, last: int) -> tuple[float, Sized]:
        return _measure(values, candidate, first, last, min_size, mixed_runners)

    def bounds(index: int) -> tuple[int, int]:
        return kept[index - 1].position if index else 0, kept[index + 1].position if index + 1 < len(kept) else len(
            values
        )

    for index, candidate in enumerate(kept):
        kept[index] = _placed(values, candidate, *bounds(index), noise)
    # Dropping the weakest widens its neighbours' windows, so they are measured again.
    while found := [measured(candidate, *bounds(index)) for index, candidate in enumerate(kept)]:
        if min(found)[0] >= 1:
            break
        del kept[found.index(min(found))]
    return [step for _, step in found]


def separation(values: Floats, at: int, size: float, first: int = 0, last: int | None = None) -> float:
    """Return the share of pairs of nearby values, one from either side, that differ by at least half of `size`."""
    before, after = values[first:at][-WINDOWS[0] :], values[at:last][: WINDOWS[0]]
    return float(np.mean((after[:, None] - before) / size > 1 / 2))


def _are_two(values: Floats, known: Candidate, other: Candidate, noise: float) -> bool:
    """Tell whether a case took the suite's step a few runs from one of its own, and by about as much as the rest."""
    if other.evidence is not Evidence.SUITE or known.evidence is Evidence.SUITE or known.position == other.position:
        return False
    start, end = sorted((known.position, other.position))
    if other.position == end:
        sizes = median(values[end : end + MIN_RUNS]) - values[start:end]
    else:
        sizes = values[start:end] - median(values[start - MIN_RUNS : start])
    distinct = min(abs(other.size), abs(known.size - other.size)) > DISTINCT * noise
    return distinct and bool((abs(sizes - other.size) < abs(other.size) / 2).all())


def _placed(values: Floats, candidate: Candidate, first: int, last: int, noise: float) -> Candidate:
    """Move a candidate to where the case's own values change, if they leave no doubt about that."""
    at = candidate.position
    start, end = max(first, at - max(WINDOWS)), min(last, at + max(WINDOWS))
    if min(at - start, end - at) < MIN_RUNS or candidate.evidence is Evidence.VALUES:
        return candidate
    old, new = median(values[start:at]), median(values[at:end])
    place = start + likeliest_place((values[start:end] - old) / noise, (values[start:end] - new) / noise)
    if place == at or old == new or (candidate.evidence is not Evidence.SUITE and (new - old) * candidate.size < 0):
        return candidate
    here, there = (separation(values, each, new - old, first, last) for each in (at, place))
    return candidate._replace(position=place) if there >= MOVE and there > here else candidate


def _measure(
    values: Floats, candidate: Candidate, first: int, last: int, min_size: float, mixed_runners: bool
) -> tuple[float, Sized]:
    """Return how well the values show a step, where under 1 is too little, and the step."""
    at = candidate.position

    def over(width: int) -> Sized:
        start, end = max(first, at - width), min(last, at + width)
        return Sized(at, median(values[at:end]) - median(values[start:at]), start, end, candidate.evidence)

    steps = sorted(map(over, WINDOWS))
    step = steps[len(steps) // 2]
    if candidate.evidence is Evidence.SUITE:
        if abs(step.size) < min_size:
            return abs(step.size) / min_size / 2, step
        return min(
            separation(values, at, step.size, first, last) / SUITE, 2 * min(each.size / step.size for each in steps)
        ), step
    sign = math.copysign(1, candidate.size)
    if mixed_runners and candidate.evidence is Evidence.RESIDUAL:
        if not 1 / 2 < step.size / candidate.size < 2:
            step = min([*steps, *map(over, SPARE_WINDOWS)], key=lambda each: abs(each.size - candidate.size))
        return 2 * sign * step.size / min_size, step
    least = min(sign * each.size for each in steps)
    return min(sign * step.size / min_size, 2 * least / max(abs(step.size), min_size)), step
