"""The words and figures that the terminal and Markdown both show."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass

from tokwatch.judge import FAILING, INSTRUMENT_NAMES, UNJUDGED
from tokwatch.records import Case, Estimate, Outcome, Run, Verdict
from tokwatch.report.text import BYTES_PER_MB, counted, figure, percent, quantity, scale_for

ORDER = (*FAILING, *UNJUDGED, Verdict.IMPROVED, Verdict.NEW, Verdict.UNCHANGED, None)
UNBOUNDED = 100  # An interval whose ends are this many times apart says nothing.


@dataclass(frozen=True)
class Row:
    name: str
    verdict: Verdict | None
    amount: str
    change: str
    detail: str

    @property
    def word(self) -> str:
        return self.verdict or "skipped"

    @property
    def is_notable(self) -> bool:
        return self.verdict not in (Verdict.UNCHANGED, None) or bool(self.detail)


def mb_per_s(case: Case) -> float | None:
    timed = case.unit == "seconds" and case.input_bytes
    return case.input_bytes / case.value / BYTES_PER_MB if timed and case.input_bytes and case.value else None


def speed_change(speed: float, estimate: Estimate) -> tuple[float, float, float]:
    """Return base's MB/s as head's and the paired ratio imply it, then the ends of the change's interval."""
    return speed * estimate.ratio, speed * (1 - estimate.high), speed * (1 - estimate.low)


def headline(run: Run) -> tuple[str, str]:
    """Return the answer in a word, and in a sentence."""
    counts = Counter(case.verdict for case in run.cases if case.verdict)
    total = counted(counts.total(), "case")
    if run.outcome is Outcome.FAIL:
        failures = ((Verdict.REGRESSED, "regressed"), (Verdict.OUTPUT_CHANGED, "changed output"))
        return "FAIL", ", ".join(
            f"{counts[verdict]} of {total} {words}" for verdict, words in failures if counts[verdict]
        )
    if run.outcome is Outcome.PASS:
        others = [f"{counts[verdict]} {verdict}" for verdict in (Verdict.IMPROVED, Verdict.NEW) if counts[verdict]]
        others += [f"{len(run.accepts)} accepted"] * bool(run.accepts)
        return "PASS", ", ".join([f"no regression in {total}", *others])
    return "COULD NOT JUDGE", run.cause


def described(run: Run, commit_hash: str) -> str:
    return f'{commit_hash[:8]} "{run.commit(commit_hash).subject}"'


def compared(run: Run) -> str:
    base = f"{described(run, run.base.hash)} → " if run.base else ""
    return f"{base}{described(run, run.head.hash)}, on {run.machine.name}"


def reproduce(run: Run) -> list[str]:
    """Return the commands that repeat the comparisons which did not pass, or else the whole run."""
    by_base: dict[str, list[str]] = {}
    for case in run.cases:
        if case.verdict in (*FAILING, *UNJUDGED) and case.deciding:
            by_base.setdefault(case.deciding.base, []).append(re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", case.name))
    patterns = {base: f"^({'|'.join(names)})$" for base, names in by_base.items()}
    if run.base and not patterns:
        patterns = {run.base.hash: run.selection}
    return [
        f"tokwatch gate {base[:12]} {run.head.hash[:12]}" + (f" --bench {shlex.quote(pattern)}" if pattern else "")
        for base, pattern in patterns.items()
    ]


def rows(run: Run) -> list[Row]:
    """Return a row for each case, the gravest first."""
    return [_row(run, case) for case in sorted(run.cases, key=lambda case: ORDER.index(case.verdict))]


def _row(run: Run, case: Case) -> Row:
    comparison = case.deciding
    estimate = comparison.estimate if comparison else None
    change = ""
    if comparison and comparison.instrument and estimate:
        what = "" if comparison.instrument == "value" else f" {INSTRUMENT_NAMES[comparison.instrument]}"
        if estimate.high / estimate.low < UNBOUNDED:
            change = f"{percent(estimate.ratio)}{what} ({percent(estimate.low)[:-1]} … {percent(estimate.high)[:-1]})"
        else:
            estimate = None
    return Row(case.name, case.verdict, _amount(case, estimate), change, "; ".join(_details(run, case)))


def _amount(case: Case, estimate: Estimate | None) -> str:
    if case.value is None:
        return ""
    if speed := mb_per_s(case):
        if estimate is None:
            return f"{figure(speed)} MB/s"
        before, low, high = speed_change(speed, estimate)
        return f"{figure(before)} → {figure(speed)} MB/s (±{(high - low) / 2:.{int(high - low < 20)}f})"
    if estimate is None or case.deciding is None or case.deciding.base_value is None:
        return quantity(case.value, case.unit)
    # Two medians of times carry the machine's drift, which the paired ratio is free of.
    before = case.deciding.base_value if case.deciding.instrument == "value" else case.value / estimate.ratio
    return f"{figure(before / scale_for(case.value, case.unit)[0])} → {quantity(case.value, case.unit)}"


def _details(run: Run, case: Case) -> list[str]:
    details, comparison = [], case.deciding
    if comparison and comparison.cause:
        details.append(comparison.cause)
    if accept := next((accept for accept in run.accepts if accept.case == case.name), None):
        details.append(f"on top of {percent(accept.ratio)} accepted at {accept.commit[:8]}: {accept.reason}")
    elif comparison and comparison is case.reference:
        details.append(f"against its reference {comparison.base[:8]}")
    if case.culprit:
        details.append(f"since {described(run, case.culprit)}")
    elif case.suspects:
        first, last = described(run, case.suspects[0]), described(run, case.suspects[-1])
        details.append(f"within the {len(case.suspects)} commits from {first} to {last}")
    return details
