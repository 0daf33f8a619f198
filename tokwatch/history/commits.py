"""Put commits in order, with or without the repository."""

import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from tokwatch.git import outside_hook
from tokwatch.records import Commit, Run

FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Commits:
    """Gathers what runs say about commits. Give it the runs oldest first."""

    def __init__(self) -> None:
        self._known: dict[str, Commit] = {}

    def add(self, run: Run) -> None:
        # A run's other commits lie between its reference and its head; among equal dates, first seen is oldest.
        for commit in (run.base, *run.commits, run.head):
            if commit:
                old = self._known.get(commit.hash, Commit(commit.hash))
                self._known[commit.hash] = Commit(
                    commit.hash,
                    subject=old.subject or commit.subject,
                    # asv stores the author's date, which a rebase leaves out of order.
                    date=(commit.date if run.kind != "asv" else None) or old.date or commit.date or run.started,
                    depth=old.depth if commit.depth is None else commit.depth,
                )

    def table(self, repo: Path) -> pd.DataFrame:
        """Return order, date and subject by hash, oldest first. Ancestry decides where it is known, else the date."""
        in_git = _from_git(list(self._known), repo)
        commits = {**self._known, **in_git}
        recorded = [commit for commit in self._known.values() if commit.depth is not None]
        recorded.sort(key=lambda commit: commit.depth or 0)
        ancestry = list(in_git) if len(in_git) >= len(recorded) else [commit.hash for commit in recorded]
        dates = pd.Series({key: commit.date for key, commit in commits.items()}, dtype="datetime64[us, UTC]")
        # A commit counts as no older than its ancestors, so one sort by date also slots in those of unknown ancestry.
        effective = pd.concat([dates.loc[ancestry].cummax(), dates.drop(ancestry)])
        ordered = list(effective.sort_values(kind="stable").index)
        columns = {
            "order": range(len(ordered)),
            "date": dates.loc[ordered].array,
            "subject": pd.array([commits[commit].subject for commit in ordered], dtype="str"),
        }
        return pd.DataFrame(columns, index=pd.Index(ordered, name="commit", dtype="str"))


def _from_git(hashes: list[str], repo: Path) -> dict[str, Commit]:
    """Return those of the commits that the repository has, ancestors first: none without git or a repository."""
    wanted = set(filter(FULL_HASH.fullmatch, hashes))
    options = ["--ignore-missing", "--date-order", "--reverse", "--encoding=UTF-8", "--format=%H %ct %s", "--stdin"]
    try:
        listing = subprocess.run(
            ["git", "-C", repo, "rev-list", *options],
            input="".join(f"{commit}\n" for commit in wanted).encode(),
            env={**outside_hook(), "GIT_NO_LAZY_FETCH": "1"},
            capture_output=True,
            check=True,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {
        commit: Commit(commit, subject, datetime.fromtimestamp(int(seconds), UTC))
        for commit, seconds, subject in re.findall(r"^([0-9a-f]+) (\d+) (.*)$", listing, re.MULTILINE)
        if commit in wanted
    }
