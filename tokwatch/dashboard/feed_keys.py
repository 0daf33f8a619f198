"""The commit by which the feed knows a regression, which must stay the same as results arrive.

Without pairs, a step's commit is an estimate that each new result may move. The steepest rise near it depends on a
few raw values alone, so it is final once those have arrived. No state is kept between builds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokwatch.history import History
from tokwatch.steps import Step

REACH = 3  # Results on either side: of a step, among which its key is; and of a rise, which measure it.
PAST = 10  # Results before a step that show how far its case scatters.


class _Rise(NamedTuple):
    commit: str
    offset: int  # In results, from its step.


def feed_keys(history: History, steps: Sequence[Step]) -> dict[Step, str]:
    """Return the key of each step that the feed announces. One whose key may still move is left out for now."""
    table, order_of = history.table, history.commits["order"].to_dict()
    commits, rows_of = list(order_of), table.groupby(["machine", "name"], observed=True).indices
    values, orders = table["value"].to_numpy(), table["order"].to_numpy()

    def rise_of(step: Step) -> _Rise | None:
        rows = np.asarray(rows_of[step.machine, step.name])
        rows = rows[~np.isnan(values[rows])]
        at = int(np.searchsorted(orders[rows], order_of[step.commit]))
        found = final_rise(values[rows] * np.sign(step.after - step.before), at)
        return None if found is None else _Rise(commits[orders[rows[found]]], found - at)

    worse = [step for step in steps if step.worse and step.by_code]
    keys = {step: step.commit for step in worse if step.paired}
    leaders: dict[tuple[str, str], _Rise | None] = {}
    for step in sorted((step for step in worse if not step.paired), key=lambda step: -step.magnitude):
        # Noise must not split the steps of one commit over several entries, so they follow the largest.
        rise = rise_of(step)
        if (leader := leaders.setdefault((step.machine, step.commit), rise)) and rise:
            keys[step] = (leader if abs(rise.offset - leader.offset) < REACH else rise).commit
    return keys


def final_rise(values: NDArray[np.float64], at: int) -> int | None:
    """Return the position of the steepest rise near `at`, or None while results to come could show a steeper one."""
    totals, positions = np.append(0, np.cumsum(values)), np.arange(1, len(values))
    starts, ends = np.maximum(positions - REACH, 0), np.minimum(positions + REACH, len(values))
    before = (totals[positions] - totals[starts]) / (positions - starts)
    rises = np.append(-np.inf, (totals[ends] - totals[positions]) / (ends - positions) - before)
    while rises[at] < (near := rises[max(at - REACH, 0) : at + REACH + 1]).max():
        at = max(at - REACH, 0) + int(near.argmax())
    # A rise that dwarfs the scatter around it can be outdone only by another regression.
    is_plain = values[at:].min() - values[max(at - PAST, 0) : at].max() > rises[at] * 3 / 4
    return at if at + 2 * REACH <= len(values) or (is_plain and at + REACH <= len(values)) else None
