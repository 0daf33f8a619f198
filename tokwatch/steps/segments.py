"""Find where one noisy series changes level. Values are logarithms, so a difference is a ratio."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokwatch.history.summaries import MEDIAN_DIFFERENCE

Floats = NDArray[np.float64]

# A level has lasted once this many runs have shown it.
MIN_RUNS = 4
# The smallest change worth reporting, and how many standard errors it must span.
MIN_SIZE = 0.03
MIN_SCORE = 6.0
# Runs compared on each side of a place. The short span finds a step that is soon undone, the long one a faint step;
# none is longer, so that slow drift does not add up to a step.
SPANS = np.array([[8], [20], [35]])
# A run further than this many deviations from its neighbours is pulled in to that distance.
SPIKE = 2.0
# Degrees of freedom of the noise: the fewer, the more wild runs are expected.
TAILS = 4
# Exact series, such as counts, are given this much noise so that scores stay finite.
LEAST_NOISE = 1e-3


class Shift(NamedTuple):
    """A change of `size` whose first run is at `position`."""

    position: int
    size: float


def median(values: Floats) -> float:
    """Return the median; on short arrays np.median spends ten times as long on its checks."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def running_median(values: Floats, width: int) -> Floats:
    """Smooth a series. An edge stays sharp, and whatever lasts less than half of `width` vanishes."""
    width = min(width, len(values))
    starts = np.clip(np.arange(len(values)) - width // 2, 0, len(values) - width)
    return np.sort(values[starts[:, None] + np.arange(width)])[:, width // 2]


def deviation(values: Floats) -> float:
    """Estimate the standard deviation of the noise, unmoved by steps and spikes. Needs three values."""
    # Neighbouring runs often share a runner and so agree too well: compare runs that are two apart.
    return max(median(np.abs(values[2:] - values[:-2])) / MEDIAN_DIFFERENCE, LEAST_NOISE)


def find_shifts(values: Floats, weights: Floats, min_size: float = MIN_SIZE) -> list[Shift]:
    """Return the lasting changes of level in order. `weights` are near 1, and lower for runs that were noisier."""
    if len(values) < 2 * MIN_RUNS:
        return []
    noise = deviation(values)
    local = running_median(values, 2 * MIN_RUNS - 1)
    calm = local + np.clip(values - local, -SPIKE * noise, SPIKE * noise)
    precision = weights / noise**2
    cuts, pending = [0, len(values)], [(0, len(values))]
    while pending:
        start, end = pending.pop()
        if cut := _best_cut(calm[start:end], precision[start:end], min_size):
            cuts.append(start + cut)
            pending += [(start, start + cut), (start + cut, end)]
    return _confirm(values, precision, sorted(cuts), min_size)


def _best_cut(values: Floats, precision: Floats, min_size: float) -> int | None:
    """Return the place where the means on either side differ most surely, if surely enough."""
    places = np.arange(MIN_RUNS, len(values) - MIN_RUNS + 1)
    if not len(places):
        return None
    starts, ends = np.maximum(places - SPANS, 0), np.minimum(places + SPANS, len(values))
    mass = np.concatenate([[0], np.cumsum(precision)])
    total = np.concatenate([[0], np.cumsum(precision * values)])
    before, after = mass[places] - mass[starts], mass[ends] - mass[places]
    sizes = np.abs((total[ends] - total[places]) / after - (total[places] - total[starts]) / before)
    scores = (sizes * np.sqrt(before * after / (before + after)) * (sizes >= min_size)).max(axis=0)
    return int(places[scores.argmax()]) if scores.max() >= MIN_SCORE else None


def _confirm(values: Floats, precision: Floats, cuts: list[int], min_size: float) -> list[Shift]:
    """Place and size each cut again between its neighbours, by medians; drop those that no longer stand."""
    shifts: list[Shift] = []
    for cut, following in pairwise(cuts[1:]):
        start = max(shifts[-1].position if shifts else 0, cut - int(SPANS.max()))
        end = min(following, cut + int(SPANS.max()))
        if cut - start < MIN_RUNS:
            continue
        window, scale = values[start:end], np.sqrt(precision[start:end])
        old, new = median(values[start:cut]), median(values[cut:end])
        place = likeliest_place((window - old) * scale, (window - new) * scale)
        size = median(window[place:]) - median(window[:place])
        if abs(size) >= min_size:
            shifts.append(Shift(start + place, size))
    return shifts


def likeliest_place(from_old: Floats, from_new: Floats) -> int:
    """Return the median of where the level may have changed, given each run's distance from the two levels.

    The noise is taken to have the heavy tails of Student's t, so that one wild run cannot move the place.
    """
    evidence = (TAILS + 1) / 2 * (np.log1p(from_new**2 / TAILS) - np.log1p(from_old**2 / TAILS))
    log_likelihood = np.cumsum(evidence)[MIN_RUNS - 1 : -MIN_RUNS]
    cumulative = np.cumsum(np.exp(log_likelihood - log_likelihood.max()))
    return MIN_RUNS + int(np.searchsorted(cumulative, cumulative[-1] / 2))
