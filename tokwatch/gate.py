"""One run of the gate: head against base, each case against its reference, and the search for culprits."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from tokwatch import machine, records
from tokwatch.accepts import accepted_commits, read_accepts
from tokwatch.culprits import Bisector
from tokwatch.errors import TokwatchError
from tokwatch.history.asv_export import export
from tokwatch.judge import FAILING, outcome_of, overall_verdict
from tokwatch.measure.lab import Lab, matching, named
from tokwatch.notes import notes_on
from tokwatch.project import Project
from tokwatch.records import Accept, Case, Comparison, Kind, Outcome, Run, Verdict
from tokwatch.settings import Settings


@dataclass(frozen=True)
class Request:
    kind: Kind
    base: str
    head: str
    bench: str = ""
    base_thresholds: bool = False  # Otherwise the working tree's.
    references: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def new_run(project: Project, kind: Kind, head: str, base: str | None = None) -> Run:
    """Return a run that has begun now, and has not been judged."""
    return Run(
        kind=kind,
        started=datetime.now(UTC),
        head=project.repo.commit(head),
        base=project.repo.commit(base) if base else None,
        machine=machine.describe(),
        outcome=Outcome.COULD_NOT_JUDGE,
        side_branch=not project.is_on_main_branch(head),
        project=project.name,
        project_url=project.url("project_url"),
        commit_url=project.url("show_commit_url"),
    )


def run_gate(lab: Lab, request: Request) -> Run:
    """Measure and judge. A failure gives a run that could not be judged, so that it too is recorded."""
    started = time.monotonic()
    run = replace(
        new_run(lab.project, request.kind, request.head, request.base), selection=request.bench, notes=request.notes
    )
    try:
        run = _judged(lab, request, run)
    except (TokwatchError, OSError) as error:
        run = replace(run, cause=str(error))
    return replace(run, elapsed_s=round(time.monotonic() - started, 1))


def find_culprits(lab: Lab, request: Request, run: Run) -> Run:
    """Return the run with the culprit, or the suspects, of each case that failed. No verdict changes."""
    if run.outcome is not Outcome.FAIL:
        return run
    started = time.monotonic()
    cases = _with_culprits(lab, list(run.cases), request.head, _settings(lab.project, request))
    blamed = {commit for case in cases for commit in (case.culprit, *case.suspects) if commit}
    added = sorted(blamed - {request.base, request.head, *(commit.hash for commit in run.commits)})
    return replace(
        run,
        cases=tuple(cases),
        commits=(*run.commits, *map(lab.project.repo.commit, added)),
        elapsed_s=round(run.elapsed_s + time.monotonic() - started, 1),
    )


def _settings(project: Project, request: Request) -> Settings:
    return project.settings_at(request.base) if request.base_thresholds else project.settings


def save(project: Project, run: Run) -> None:
    """Write the record, then asv's own files from it."""
    records.write(run, project.results_dir)
    export(run, project.results_dir)


def _judged(lab: Lab, request: Request, run: Run) -> Run:
    project, repo, base, head = lab.project, lab.project.repo, request.base, request.head
    settings = _settings(project, request)
    # History shows what happened, accepted or not.
    accepts = [] if request.kind == "backfill" else read_accepts(project)
    notes = [] if request.kind == "backfill" else notes_on(project, base, head, request.base_thresholds, accepts)

    references = dict(request.references)
    accepted: dict[str, Accept] = {}
    for name, (accept, commit) in accepted_commits(project, accepts, head).items():
        if not repo.is_ancestor(commit, base):
            references[name], accepted[name] = commit, accept
        elif name in references and repo.is_ancestor(references[name], commit):
            references[name] = commit

    base_key = lab.builder.key(base)
    keys = {commit: lab.builder.key(commit) for commit in set(references.values())}
    apart = {name: commit for name, commit in references.items() if name in accepted or keys[commit] != base_key}
    measured = lab.compare(base, head, matching(request.bench), settings, share=0.5 if apart else 1.0)
    if not measured.cases:
        raise TokwatchError(f"No case matches {request.bench!r}." if request.bench else "There are no benchmarks.")
    cases = [replace(case, accepted=case.name in accepted) for case in measured.cases]
    cases = _against_references(lab, cases, apart, head, settings)
    if request.kind == "nightly":
        cases = [
            replace(case, next_reference=next_reference(case, references.get(case.name), base, head)) for case in cases
        ]

    outcome, cause = outcome_of(cases)
    mentioned = {references[case.name] for case in cases if case.name in references}
    return replace(
        run,
        outcome=outcome,
        cause=cause,
        notes=(*run.notes, *notes, *measured.notes),
        environment=measured.environment,
        commits=tuple(map(repo.commit, sorted(mentioned - {base, head}))),
        accepts=tuple(accepted[case.name] for case in cases if case.accepted),
        benchmarks=measured.benchmarks,
        cases=tuple(cases),
    )


def _against_references(
    lab: Lab, cases: list[Case], references: Mapping[str, str], head: str, settings: Settings
) -> list[Case]:
    groups = defaultdict(list)
    for case in cases:
        # One that has failed already has nothing more to show, unless that failure was accepted.
        if case.name in references and (case.accepted or case.verdict in (Verdict.UNCHANGED, Verdict.IMPROVED)):
            groups[references[case.name]].append(case.name)
    found: dict[str, Comparison | None] = {}
    waiting = sum(map(len, groups.values()))
    for reference, names in groups.items():
        try:
            measured = lab.compare(reference, head, named(names), settings, share=len(names) / waiting)
            found |= {case.name: case.comparison for case in measured.cases}
        except TokwatchError as error:
            found |= dict.fromkeys(names, Comparison(reference, Verdict.BROKEN, cause=str(error)))
        waiting -= len(names)
    compared = [replace(case, reference=found.get(case.name)) for case in cases]
    return [replace(case, verdict=overall_verdict(case)) for case in compared]


def _with_culprits(lab: Lab, cases: list[Case], head: str, settings: Settings) -> list[Case]:
    groups = defaultdict(list)
    for case in cases:
        if case.verdict in FAILING and case.deciding:
            groups[case.deciding.base].append(case.name)
    suspects: dict[str, list[str]] = {}
    for good, names in groups.items():
        suspects |= Bisector(lab, settings).search(good, head, names)

    def blamed(case: Case, commits: list[str]) -> Case:
        return replace(case, culprit=commits[0]) if len(commits) == 1 else replace(case, suspects=tuple(commits))

    return [blamed(case, suspects.get(case.name, [])) for case in cases]


def next_reference(case: Case, reference: str | None, base: str, head: str) -> str | None:
    """Return a case's reference after this night. Only a confirmed improvement on it moves it to head."""
    against = case.reference or case.comparison
    if against is None:
        return reference
    if against.verdict is Verdict.IMPROVED:
        return head
    if against.verdict is Verdict.NEW:  # The old commit cannot run the case, so it cannot be its reference.
        return base if case.reference and not case.accepted else head
    return reference or base
