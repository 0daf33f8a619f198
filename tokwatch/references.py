"""Each case's reference: the older commit that it is also judged against, so that slow decay shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokwatch.accepts import accepted_commits
from tokwatch.project import Project
from tokwatch.records import Accept, Case, Verdict


@dataclass(frozen=True)
class Reference:
    """A case's reference in one run."""

    commit: str
    accept: Accept | None = None  # The one that put it at this commit.
    decides_alone: bool = False  # The accepted commit is later than the base.


def references_of(
    project: Project, recorded: Mapping[str, str], accepts: Sequence[Accept], base: str, head: str
) -> dict[str, Reference]:
    """Return the references that earlier nights recorded, each moved on to a later accept."""
    repo, references = project.repo, {name: Reference(commit) for name, commit in recorded.items()}
    for name, (accept, commit) in accepted_commits(project, accepts, head).items():
        if not repo.is_ancestor(commit, base):
            references[name] = Reference(commit, accept, decides_alone=True)
        elif repo.is_ancestor(recorded[name], commit) if name in recorded else accept.broken:
            references[name] = Reference(commit, accept)
    return references


def next_reference(case: Case, reference: str | None, base: str, head: str) -> str | None:
    """Return a case's reference after this night. Only a confirmed improvement on it moves it to head."""
    against = case.reference or case.comparison
    if against is None or against.already_broken:
        return reference
    if against.verdict is Verdict.IMPROVED:
        return head
    if against.verdict is Verdict.NEW:  # The old commit cannot run the case, so it cannot be its reference.
        ran_at_base = case.comparison and case.comparison.verdict is not Verdict.NEW
        return base if ran_at_base and not case.accepted else head
    return reference or base
