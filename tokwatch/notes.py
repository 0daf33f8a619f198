"""What a report must say besides its verdicts: what was not measured, and how head changes the rules."""

from collections.abc import Sequence

from tokwatch.accepts import parse_accepts
from tokwatch.project import Project
from tokwatch.records import Accept
from tokwatch.report.text import percent

LISTED = 5


def listing(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")


def notes_on(project: Project, base: str, head: str, base_thresholds: bool, accepts: Sequence[Accept]) -> list[str]:
    repo, notes = project.repo, []
    work_dir = project.in_repo(project.work_dir.parent)
    results_dir = project.in_repo(project.results_dir)
    ours = [f":(exclude,literal){path}" for path in (work_dir, results_dir) if path]
    if edits := repo.edits([*project.sources, *ours]):
        notes.append(f"The working tree has edits that are not being measured: {listing(edits)}. Commit them first.")

    suites = project.in_repo(project.benchmark_dir)
    if suites and repo.files(base, [suites]) != repo.files(head, [suites]):
        notes.append(f"Head changes {suites}. Both sides ran the benchmarks of the working tree.")

    before = project.settings_at(base).thresholds
    afters = (project.settings_at(head).thresholds, project.settings.thresholds)
    if changed := sorted({name for after in afters for name in before | after if before.get(name) != after.get(name)}):
        whose = "Base's thresholds were used" if base_thresholds else "The new ones were used"
        notes.append(f"Head changes the thresholds of {listing(changed)}. {whose}.")

    if path := project.in_repo(project.accept_path):
        known = parse_accepts(repo.read(base, path) or b"", f"{path} at {base[:8]}")
        notes += [f"Head accepts {_described(accept)}" for accept in accepts if accept not in known]
        notes += [f"Head withdraws the accept of {_described(accept)}" for accept in known if accept not in accepts]
        if repo.edits([path]):
            notes.append(f"{path} has edits that are not committed.")
    return notes


def _described(accept: Accept) -> str:
    return f"{accept.case} at {accept.commit[:8]} ({percent(accept.ratio)}): {accept.reason}"
