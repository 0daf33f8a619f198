"""The Atom feed's entries: one for each commit at which something became worse."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

import pandas as pd

from tokwatch.history import History
from tokwatch.judge import FAILING
from tokwatch.records import Verdict
from tokwatch.report.text import one_line, percent
from tokwatch.steps import Step

MOST_ENTRIES = 50
PLACE = ["machine", "name", "commit"]


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    updated: datetime
    link: str
    text: str


def lasting_id(*parts: str) -> str:
    """The same in every build, so that a reader shows an entry once."""
    return uuid.uuid5(uuid.NAMESPACE_URL, "\n".join(("tokwatch", *parts))).urn


def entries(history: History, steps: Sequence[Step], project: str) -> list[Entry]:
    """Return the newest first. A regression that fails night after night is reported once, at its start."""
    table = history.table
    worse = pd.DataFrame(
        [
            (step.machine, step.name, step.commit, f"{percent(step.ratio)}, a lasting step ({step.cause})")
            for step in steps
            if step.worse and step.cause.startswith("code")
        ],
        columns=[*PLACE, "text"],
        dtype="str",
    )
    worse = worse.merge(table.loc[table["commit"].isin(worse["commit"]), [*PLACE, "measured_at"]], on=PLACE)
    found = pd.concat([_first_failures(history), worse]).drop_duplicates(PLACE)
    newest = found.groupby(["machine", "commit"])["measured_at"].max().nlargest(MOST_ENTRIES)
    result = []
    for (machine, commit), updated in zip(newest.index, newest, strict=True):
        cases = found[(found["machine"] == machine) & (found["commit"] == commit)]
        name = cases["name"].iloc[0]
        what = name if len(cases) == 1 else f"{name} and {len(cases) - 1} more"
        title = f"{what} got worse at {commit[:7]} {history.commits['subject'][commit]}"
        lines = [f"On {machine}:", *(cases["name"] + ": " + cases["text"])]
        link = "index.html#/compare?" + urlencode({"machine": machine, "head": commit[:10]})
        text = "\n".join(map(one_line, lines))
        result.append(Entry(lasting_id(project, machine, commit), one_line(title).strip(), updated, link, text))
    return result


def _first_failures(history: History) -> pd.DataFrame:
    table = history.table[[*PLACE, "measured_at", "verdict", "pair_verdict", "ratio", "culprit"]]
    decided = table[table["verdict"].isin([*FAILING, Verdict.UNCHANGED, Verdict.IMPROVED])]
    before = decided.groupby(["machine", "name"])[["verdict", "culprit"]].shift()
    new_culprit = (decided["culprit"] != before["culprit"]) & (decided["culprit"] != "") & (before["culprit"] != "")
    first = decided[decided["verdict"].isin(FAILING) & ((decided["verdict"] != before["verdict"]) | new_culprit)]

    def text(verdict: str, pair_verdict: str, ratio: float, culprit: str) -> str:
        size = f" ({percent(ratio)})" if verdict == pair_verdict == Verdict.REGRESSED and pd.notna(ratio) else ""
        against = "" if verdict == pair_verdict else " against its reference"
        since = f", since {culprit[:7]} {history.commits['subject'].get(culprit, '')}" if culprit else ""
        return verdict + size + against + since

    texts = map(text, first["verdict"], first["pair_verdict"], first["ratio"], first["culprit"])
    return first[[*PLACE, "measured_at"]].assign(text=pd.array(list(texts), dtype="str"))
