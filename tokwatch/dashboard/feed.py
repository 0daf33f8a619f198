"""The Atom feed's entries: one for each commit at which something became worse."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

from tokwatch.dashboard.changes import Change, Origin, change_of_finding, change_of_step
from tokwatch.dashboard.commits import Commits
from tokwatch.dashboard.runs import run_id
from tokwatch.history import History
from tokwatch.judge import FAILING
from tokwatch.records import Verdict
from tokwatch.report.findings import findings
from tokwatch.report.text import one_line
from tokwatch.steps import Step
from tokwatch.steps.report import ranked, size

MOST_ENTRIES = 50
MOST_LINES = 30
HASH_DIGITS = 10  # As `lastingHash` in dashboard/scripts/format.js.


@dataclass(frozen=True)
class Entry:
    """One entry of the feed."""

    id: str
    title: str
    updated: datetime
    link: str
    text: str


def lasting_id(*parts: str) -> str:
    """Return an id that is the same in every build, so that a reader shows an entry once."""
    return uuid.uuid5(uuid.NAMESPACE_URL, "\n".join(("tokwatch", *parts))).urn


def entries(history: History, steps: Sequence[Step], project: str) -> list[Entry]:
    """Return the newest first. A regression that fails night after night is reported once, at its start."""
    found = [*_of_steps(history, steps, project), *_of_changed_output(history, project)]
    return sorted(found, key=lambda entry: entry.updated, reverse=True)[:MOST_ENTRIES]


def _of_steps(history: History, steps: Sequence[Step], project: str) -> Iterator[Entry]:
    commits, groups = Commits(history.commits), defaultdict(list)
    for step in ranked([step for step in steps if step.worse and step.by_code]):
        groups[step.machine, step.key].append(step)

    def updated(group: list[Step]) -> datetime:
        return max(step.measured_at for step in group if step.measured_at)

    for group in sorted(groups.values(), key=updated, reverse=True)[:MOST_ENTRIES]:
        first, changes = group[0], [change_of_step(step, commits) for step in group]
        lines = [_step_line(step, change) for step, change in zip(group, changes, strict=True)]
        yield Entry(
            lasting_id(project, first.machine, first.key),
            _title(changes, "got worse"),
            updated(group),
            _step_link(history, group),
            _text(first.machine, lines),
        )


def _step_line(step: Step, change: Change) -> str:
    what = f"regressed ({size(step)})" if step.paired else f"a lasting step ({size(step)}, {step.cause})"
    reference = step.reference and f"against its reference {step.reference[:7]}"
    across = step.change and f"across a break ({step.change})"
    parts = (what, _place(change.origin, "since"), change.amount, reference, across)
    return f"{step.name}: {', '.join(filter(None, parts))}"


def _step_link(history: History, steps: Sequence[Step]) -> str:
    """Open the comparison that the steps come from. Those that no one comparison shows are in the Steps view."""
    first = steps[0]
    if first.run and all((step.run, step.previous) == (first.run, first.previous) for step in steps):
        run = history.record(first.run)
        found = {(finding.name, finding.base.hash) for finding in findings(run) if finding.fails and finding.base}
        if all((step.name, step.previous) in found for step in steps):
            return _comparison_link(first.machine, first.previous, first.commit, first.run)
    return _link("steps", machine=first.machine, show="worse", step=first.key[:HASH_DIGITS])


def _of_changed_output(history: History, project: str) -> Iterator[Entry]:
    table = history.table
    judged = table["verdict"].isin([*FAILING, Verdict.UNCHANGED, Verdict.IMPROVED])
    decided = table.loc[judged, ["machine", "name", "verdict", "run"]].astype("str")
    before = decided.groupby(["machine", "name"])["verdict"].shift()
    first = decided[(decided["verdict"] == Verdict.OUTPUT_CHANGED) & (before != Verdict.OUTPUT_CHANGED)]
    for (machine, record), rows in first.groupby(["machine", "run"]):
        run, names = history.record(str(record)), set(rows["name"])
        found = [finding for finding in findings(run) if finding.verdict is Verdict.OUTPUT_CHANGED]
        # A case that has had a new label since goes by its old one in the record.
        found = [finding for finding in found if finding.name in names] or found
        changes = [change_of_finding(finding, run) for finding in found]
        yield Entry(
            lasting_id(project, str(machine), run.head.hash, Verdict.OUTPUT_CHANGED),
            _title(changes, "changed output"),
            run.started,
            _comparison_link(str(machine), (found[0].base or run.head).hash, run.head.hash, str(record)),
            _text(str(machine), [f"{one.name}: {one.cause}, {_place(one.origin, 'since')}" for one in changes]),
        )


def _title(changes: Sequence[Change], what: str) -> str:
    """Name the first change's place. Only the cases that share it are counted before it."""
    first = changes[0]
    there = sum(change.origin == first.origin for change in changes)
    names = first.name if there == 1 else f"{first.name} and {there - 1} more"
    elsewhere = f", and {len(changes) - there} more nearby" if there < len(changes) else ""
    return one_line(f"{names} {what} {_place(first.origin, 'at')}{elsewhere}")


def _place(origin: Origin | None, preposition: str) -> str:
    if origin is None:
        return ""
    last = origin.last.hash[:7]
    if origin.count == 1:
        return f"{preposition} {last} {origin.last.subject}".strip()
    if origin.first:
        return f"within the {origin.count} commits from {origin.first.hash[:7]} to {last}"
    length = f" ({origin.count} commits)" if origin.count else ""
    return f"between {origin.after.hash[:7]} and {last}{length}" if origin.after else ""


def _text(machine: str, lines: Sequence[str]) -> str:
    rest = [f"and {len(lines) - MOST_LINES} more"] * (len(lines) > MOST_LINES)
    return "\n".join(map(one_line, [f"On {machine}:", *lines[:MOST_LINES], *rest]))


def _comparison_link(machine: str, base: str, head: str, record: str) -> str:
    return _link("compare", machine=machine, base=base[:HASH_DIGITS], head=head[:HASH_DIGITS], run=run_id(record))


def _link(view: str, **state: str) -> str:
    return f"index.html#/{view}?{urlencode(state)}"
