"""The baseline and the references that earlier nights hand on, along one line of history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from tokwatch.git import Repo
from tokwatch.github import is_rerun
from tokwatch.project import Project
from tokwatch.records import Commit, Outcome, Run


@dataclass
class Line:
    """What the nights along one line of history have established."""

    baselines: list[Commit] = field(default_factory=list)  # Oldest first. The last one is in force.
    references: dict[str, str] = field(default_factory=dict)

    def add(self, night: Run, bench: str) -> None:
        """Take in a night. One that chose other cases than `bench` does not vouch for its head."""
        if night.base and not self.baselines:
            self.baselines.append(night.base)
        if night.outcome is Outcome.PASS and night.selection in ("", bench):
            self.baselines.append(night.head)
        self.references |= {case.name: case.next_reference for case in night.cases if case.next_reference}


def has_baseline(night: Run) -> bool:
    """Tell whether a night has anything to hand on. A first night in which nothing ran has not."""
    if night.base is None:
        return False
    return night.base.hash != night.head.hash or any(case.next_reference for case in night.cases)


def follow_line(project: Project, nights: Sequence[Run], head: str, bench: str) -> Line:
    """Replay those nights, given oldest first, that lead up to `head`."""
    repo, line = project.repo, Line()
    # The main branch is not bound by what a side branch was let off, unless it has no nights of its own.
    guarded = project.is_on_main_branch(head) and not all(night.side_branch for night in nights)
    latest: Commit | None = None
    seen: set[str] = set()
    for night in _leading_to(project, nights, head, guarded):
        if latest and night.head.hash != latest.hash:
            if night.head.hash in seen or _precedes(repo, night.head, latest):  # An old night, run again.
                continue
            if night.side_branch and repo.is_on_a_branch(latest.hash) and not _precedes(repo, latest, night.head):
                continue
        if guarded and night.side_branch and not _continues(repo, line, night):
            continue
        line.add(night, bench)
        latest = night.head
        seen.add(latest.hash)
    return line


def _leading_to(project: Project, nights: Sequence[Run], head: str, guarded: bool) -> list[Run]:
    """Return the nights on head's ancestry, and those of its branch that a force-push has cut off."""
    repo = project.repo
    ancestors, first_parents = repo.ancestors(head), set(repo.main_line(head))
    on_side = not project.is_on_main_branch(head)
    only_side_nights = all(night.side_branch for night in nights)

    def belongs(night: Run) -> bool:
        commit = night.head.hash
        if commit in ancestors:
            # A merge brings in a branch's changes, not its verdicts.
            return not night.side_branch or (commit in first_parents and not (guarded and night.afresh))
        if guarded and project.main_branch != "HEAD":
            return not night.side_branch
        # The records cannot tell the branches apart here. A commit that one of them still holds was not cut off.
        same_branch = only_side_nights if on_side else not night.side_branch
        return same_branch and not repo.is_on_a_branch(commit)

    def is_not_later(night: Run) -> bool:
        commit = night.head.hash
        if commit in ancestors or not repo.is_ancestor(head, commit):
            return True
        # A branch that was reset to head answers to the nights that it dropped. A rerun's checkout only looks reset.
        return not (project.is_on_main_branch(commit) or is_rerun())

    own = list(filter(belongs, nights))
    start = max((index for index, night in enumerate(own) if night.afresh and is_not_later(night)), default=0)
    return list(takewhile(is_not_later, own[start:]))


def _precedes(repo: Repo, older: Commit, newer: Commit) -> bool:
    # Depths settle most pairs, which spares a call to git for each night of a long history.
    if older.depth and newer.depth and older.depth >= newer.depth:
        return False
    return repo.is_ancestor(older.hash, newer.hash)


def _continues(repo: Repo, line: Line, night: Run) -> bool:
    """Tell whether a night judged every commit from the baseline to its head."""
    return bool(line.baselines and night.base and repo.is_ancestor(night.base.hash, line.baselines[-1].hash))
