"""What tonight is compared with, worked out from the records of earlier nights."""

from collections.abc import Sequence
from pathlib import Path

from tokwatch import records
from tokwatch.errors import TokwatchError
from tokwatch.gate import Request
from tokwatch.git import Repo
from tokwatch.notes import listing
from tokwatch.progress import skipped
from tokwatch.records import NewerFormatError, Outcome, Run


def earlier_nights(results_dir: Path, machine: str) -> list[Run]:
    """Return this machine's nights, oldest first. A new or renamed machine takes over from the others."""

    def on_damage(error: TokwatchError) -> None:
        if isinstance(error, NewerFormatError):  # It may hold the baseline.
            raise error
        skipped(error)

    nights = [run for run in records.read_all(results_dir, on_damage) if run.kind == "nightly" and run.base]
    nights.sort(key=lambda night: night.started)
    return [night for night in nights if night.machine.name == machine] or nights


def plan_night(repo: Repo, nights: Sequence[Run], head: str, bench: str) -> Request:
    baseline, notes = _baseline(repo, nights, head)
    references = {case.name: case.next_reference for night in nights for case in night.cases if case.next_reference}
    present = {commit for commit in set(references.values()) if repo.find(commit)}
    if lost := [name for name, commit in references.items() if commit not in present]:
        _require_whole_history(repo, references[lost[0]])
        notes.append(f"The reference of {listing(lost)} is no longer in the repository. The baseline takes its place.")
    kept = {name: commit for name, commit in references.items() if commit in present}
    return Request("nightly", baseline, head, bench, references=kept, notes=tuple(notes))


def _baseline(repo: Repo, nights: Sequence[Run], head: str) -> tuple[str, list[str]]:
    # A night that did not pass hands on the baseline that it was given, unless it was a first night.
    candidates = [
        night.head if night.outcome is Outcome.PASS else night.base
        for night in reversed(nights)
        if night.base and (night.outcome is Outcome.PASS or night.base.hash != night.head.hash)
    ]
    if not candidates:
        return head, ["This is the first night: head is timed against itself, and becomes the baseline if it runs."]
    last = candidates[0]
    if last.hash == head:
        return head, ["There are no new commits: head is timed against itself."]
    if repo.is_ancestor(last.hash, head):
        return last.hash, []
    if repo.find(last.hash):
        return last.hash, [f"The baseline {last.hash[:8]} is not an ancestor of head. It was compared all the same."]

    _require_whole_history(repo, last.hash)
    lost = f"The baseline {last.hash[:8]} is no longer in the repository, as after a force-push."
    for commit in dict.fromkeys(
        found for candidate in candidates for found in (candidate.hash, *candidate.parents[:1])
    ):
        if repo.is_ancestor(commit, head):
            return commit, [f"{lost} The last known commit before it, {commit[:8]}, takes its place."]
    return head, [f"{lost} No earlier one is left, so nothing was compared: head is timed against itself."]


def _require_whole_history(repo: Repo, missing: str) -> None:
    if repo.is_shallow():
        raise TokwatchError(
            f"{missing[:8]} is missing from this shallow clone. Fetch the whole history (fetch-depth: 0)."
        )
