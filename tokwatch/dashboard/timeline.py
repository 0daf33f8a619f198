"""One machine's part of the history table, with the columns that the page draws."""

from dataclasses import dataclass

import pandas as pd

from tokwatch.history import History
from tokwatch.records import Commit

LEAST_FOR_NOISE = 6  # Among fewer results, one real change passes for the typical scatter.
LEVELS = ["level", "level_low", "level_high"]
TRAITS = ["name", "group", "unit", "higher_is_better", "input_bytes", "noise", "measured_at", "paired"]
TEXTS = ["base", "reference", "verdict", "pair_verdict", "failure", "change", "accepted"]


@dataclass(frozen=True)
class Timeline:
    """`rows` has the history table's columns, sorted by case and commit, and these:

    at, base_at, reference_at: the positions in `commits` of the row's commit, its base and its case's reference, or -1
    case: the case's number
    level: now 1 at the case's reference, where it has one
    move: the level over the one before it
    breaks: how many the case has had so far
    """

    rows: pd.DataFrame
    commits: pd.DataFrame  # Those with a result on this machine, by hash, oldest first.

    @property
    def newest(self) -> pd.DataFrame:
        """Each case's last row."""
        return self.rows.drop_duplicates("case", keep="last")

    def commit(self, commit_hash: str) -> Commit:
        return Commit(commit_hash, str(self.commits["subject"].get(commit_hash, "")))

    def has(self, *hashes: str) -> bool:
        return all(commit_hash in self.commits.index for commit_hash in hashes)


def timeline_of(history: History, machine: str) -> Timeline:
    table = history.table[history.table["machine"] == machine]
    rows = pd.concat([table, _unrecorded_bases(table, history.commits)], ignore_index=True)
    rows["group"] = rows["group"].where(rows["group"] != rows["name"], "")
    rows["case"] = rows.groupby(["group", "name"]).ngroup()
    rows = rows.sort_values(["case", "order"], ignore_index=True)
    commits = history.commits[history.commits["order"].isin(rows["order"].unique())]
    for position, column in {"at": "commit", "base_at": "base", "reference_at": "reference"}.items():
        rows[position] = commits.index.get_indexer(pd.Index(rows[column]))

    cases = rows["case"]
    reference_at = rows["reference_at"].where(rows["reference_at"] >= 0).groupby(cases).transform("last")
    reference_level = rows["level"].where(rows["at"] == reference_at).groupby(cases).transform("first")
    rows["reference_at"] = reference_at.where(reference_level.notna(), -1).astype(int)
    rows[LEVELS] = rows[LEVELS].div(reference_level.fillna(1), axis="index")
    rows["move"] = rows["level"] / rows["level"].groupby(cases).ffill().groupby(cases).shift()
    rows["noise"] = rows["noise"].where(rows["level"].groupby(cases).transform("count") >= LEAST_FOR_NOISE)
    rows["breaks"] = (rows["change"] != "").groupby(cases).cumsum()
    return Timeline(rows, commits)


def _unrecorded_bases(table: pd.DataFrame, commits: pd.DataFrame) -> pd.DataFrame:
    """A commit that was only ever a base has no row in the history, yet it was timed, and a chart starts there."""
    paired = table.loc[table["base"] != "", [*TRAITS, "base", "base_value", "level", "ratio"]]
    paired["order"] = commits.index.get_indexer(pd.Index(paired["base"]))
    places = ["name", "order"]
    recorded = pd.MultiIndex.from_frame(paired[places]).isin(pd.MultiIndex.from_frame(table[places]))
    bases = paired[~recorded & (paired["order"] >= 0)].drop_duplicates(places)
    return bases[[*TRAITS, "order"]].assign(
        commit=bases["base"],
        value=bases["base_value"],
        level=bases["level"] / bases["ratio"],
        samples=pd.Series([()] * len(bases), index=bases.index, dtype=object),
        **dict.fromkeys(TEXTS, pd.Series("", index=bases.index, dtype="str")),
    )
