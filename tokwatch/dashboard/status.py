"""The first screen: how the latest run ended, and what changed in it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from tokwatch.dashboard.timeline import Timeline
from tokwatch.judge import FAILING, INSTRUMENT_NAMES, UNJUDGED
from tokwatch.records import Case, Commit, Outcome, Run, Verdict
from tokwatch.report.text import counted
from tokwatch.steps import Step
from tokwatch.steps.report import document

# One late night is a queue. After two, the nightly job has stopped.
STALE_AFTER = timedelta(hours=48)
RECENT_COMMITS = 30  # Without a verdict, steps this near the newest commit are the news.
OUTCOME_WORDS = {Outcome.PASS: "pass", Outcome.FAIL: "regressed", Outcome.COULD_NOT_JUDGE: "could not judge"}
GRAVEST_FIRST = (*FAILING, *UNJUDGED, Verdict.IMPROVED, Verdict.NEW, Verdict.UNCHANGED)


@dataclass(frozen=True)
class Status:
    outcome: str
    summary: str
    at: datetime
    stale_at: datetime
    head: Commit
    base: Commit | None = None
    kind: str = ""
    notes: Sequence[str] = ()
    counts: Sequence[tuple[str, int]] = ()
    comparable: bool = False  # The Compare view has both commits.


@dataclass(frozen=True)
class Change:
    name: str
    unit: str
    verdict: str = ""  # Empty for a step, which has the next two instead.
    worse: bool = False
    blame: str = ""
    fails: bool = False  # It is why the run did not pass.
    has_history: bool = True
    input_bytes: int | None = None
    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    measure: str = ""
    cause: str = ""
    since: Sequence[Commit] = ()  # The culprit, or the commits among which it is.
    reference: Commit | None = None  # Where that, and not the base, decided.


def status_of_run(run: Run, outcome: Outcome, timeline: Timeline) -> tuple[Status, list[Change]]:
    counts = Counter(case.verdict for case in run.cases)
    selection = [f"Only the cases that match {run.selection} were run."] if run.selection else []
    status = Status(
        OUTCOME_WORDS[outcome],
        _summary(run, counts),
        run.started,
        run.started + STALE_AFTER,
        run.head,
        run.base,
        run.kind,
        notes=[*run.notes, *selection],
        counts=[(verdict, counts[verdict]) for verdict in GRAVEST_FIRST if counts[verdict]],
        comparable=bool(run.base and run.base.hash != run.head.hash and timeline.has(run.base.hash, run.head.hash)),
    )
    names = set(timeline.newest["name"])
    changed = [case for case in run.cases if case.verdict not in (None, Verdict.UNCHANGED)]
    changes = [_change(run, case, case.name in names) for case in changed]
    return status, sorted(changes, key=lambda change: (GRAVEST_FIRST.index(change.verdict), -_size(change.ratio)))


def status_without_run(timeline: Timeline, steps: Sequence[Step]) -> tuple[Status, list[Change]]:
    """Plain asv results and backfills hold no night's verdict. Their failures and recent steps are still news."""
    newest = timeline.newest.set_index("name")
    failed = newest[(newest["failure"] != "") & (newest["at"] == len(timeline.commits) - 1)]
    failures = [Change(str(name), "", "failed", cause=cause) for name, cause in failed["failure"].items()]
    recent = set(timeline.commits.index[-RECENT_COMMITS:])
    news = document([step for step in steps if step.commit in recent])["steps"]
    moves = [
        Change(
            step["name"],
            newest["unit"][next(iter(step["cases"]))],
            worse=step["worse"],
            blame=step["cause"],
            has_history=len(step["cases"]) == 1,
            ratio=step["ratio"],
            since=[timeline.commit(step["commit"])],
        )
        for step in sorted(news, key=lambda step: (not step["worse"], -_size(step["ratio"])))
    ]
    measured_at = timeline.rows["measured_at"].max().to_pydatetime()
    status = Status(
        "not judged",
        "No gate or nightly run has judged these results",
        measured_at,
        measured_at + STALE_AFTER,
        timeline.commit(timeline.commits.index[-1]),
        counts=[("failed", len(failures))] if failures else [],
    )
    return status, failures + moves


def _summary(run: Run, counts: Counter[Verdict | None]) -> str:
    cases = counted(counts.total() - counts[None], "case")
    if run.outcome is Outcome.PASS:
        return f"No regression in {cases}"
    regressed, changed = counts[Verdict.REGRESSED], counts[Verdict.OUTPUT_CHANGED]
    if regressed:
        return f"{regressed} of {cases} regressed" + (f", and {changed} gave other output" if changed else "")
    return f"{changed} of {cases} gave other output" if changed else run.cause


def _change(run: Run, case: Case, has_history: bool) -> Change:
    comparison = case.deciding
    estimate = comparison.estimate if comparison else None
    instrument = comparison.instrument if comparison else None
    return Change(
        case.name,
        case.unit,
        str(case.verdict),
        fails=case.verdict in (*FAILING, *UNJUDGED),
        has_history=has_history,
        input_bytes=case.input_bytes,
        before=comparison.base_value if comparison and case.value is not None else None,
        after=case.value,
        ratio=estimate.ratio if estimate else None,
        low=estimate.low if estimate else None,
        high=estimate.high if estimate else None,
        measure=INSTRUMENT_NAMES[instrument] if instrument in ("cpu", "wall") else "",
        cause=(comparison.cause if comparison else "") or case.failure,
        since=[run.commit(commit) for commit in ([case.culprit] if case.culprit else case.suspects)],
        reference=run.commit(comparison.base) if comparison and comparison is case.reference else None,
    )


def _size(ratio: float | None) -> float:
    return abs(math.log(ratio)) if ratio and ratio > 0 else 0.0
