"""Steps as JSON and as text. A step that many cases took together is one entry."""

import statistics
from collections import defaultdict
from typing import Any

import pandas as pd

from tokwatch.report.text import counted, one_line, percent
from tokwatch.steps.find import Step

Entry = dict[str, Any]
HEADINGS = {"steps": "Steps", "other_steps": "Not caused by the code"}


def document(steps: list[Step]) -> dict[str, list[Entry]]:
    """Return what a commit may be to blame for under `steps`, and the rest under `other_steps`."""
    events: dict[object, list[Step]] = defaultdict(list)
    for step in steps:
        shared = step.common and step.cause != "code"
        events[(step.machine, step.commit, step.cause, step.worse) if shared else step].append(step)
    entries = list(map(_entry, events.values()))
    return {
        "steps": [entry for entry in entries if entry["cause"].startswith("code")],
        "other_steps": [entry for entry in entries if not entry["cause"].startswith("code")],
    }


def _entry(steps: list[Step]) -> Entry:
    first = steps[0]
    return {
        "name": first.name if len(steps) == 1 else f"{len(steps)} cases together",
        "machine": first.machine,
        "commit": first.culprit or first.commit,
        "ratio": statistics.median(step.ratio for step in steps),
        "previous": first.previous,
        "worse": first.worse,
        "cause": first.cause,
        "change": first.change,
        "cases": {step.name: step.ratio for step in steps},
    }


def text(entries: dict[str, list[Entry]], commits: pd.DataFrame) -> str:
    """Lead with the count, then list the steps by commit."""
    steps = entries["steps"]
    worse = sum(entry["worse"] for entry in steps)
    lines = [f"{counted(len(steps), 'step')} in {counted(len(commits), 'commit')}, {worse} for the worse"]
    for key, heading in HEADINGS.items():
        by_commit = defaultdict(list)
        for entry in entries[key]:
            by_commit[entry["machine"], entry["commit"]].append(entry)
        lines += ["", heading] if by_commit else []
        for (machine, commit), found in by_commit.items():
            lines.append(f"  {commit[:8]} on {machine}  {commits['subject'].get(commit, '')}".rstrip())
            lines += map(_line, found)
    return "\n".join(map(one_line, lines))


def _line(entry: Entry) -> str:
    direction = "worse " if entry["worse"] else "better"
    return f"    {percent(entry['ratio']):>8} {direction}  {entry['name']}  ({entry['change'] or entry['cause']})"
