"""The one place that measures: it holds a checkout's lock, its builds and the run's budget."""

import contextlib
import math
import random
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from tokwatch.errors import TokwatchError
from tokwatch.judge import Policy
from tokwatch.measure.builds import Build, Builder
from tokwatch.measure.children import Supervisor, supervise
from tokwatch.measure.pairs import Role, Sampler
from tokwatch.measure.schedule import default_budget_s, is_open, schedule
from tokwatch.measure.sides import CaseSpec, OutOfTimeError, Side
from tokwatch.measure.trial import Trial
from tokwatch.progress import say, status
from tokwatch.project import Project
from tokwatch.records import Case, Environment
from tokwatch.report.text import counted
from tokwatch.settings import Settings

Selection = Callable[[CaseSpec], bool]


def matching(pattern: str) -> Selection:
    """Select the cases whose label, or whose name in asv, holds a match of `pattern`."""
    search = re.compile(pattern).search
    return lambda spec: bool(search(spec.name) or search(spec.benchmark))


def named(names: Collection[str]) -> Selection:
    return lambda spec: spec.name in names


@dataclass(frozen=True)
class Measured:
    """What one comparison of two commits found."""

    cases: list[Case]
    environment: Environment
    benchmarks: dict[str, dict[str, Any]]
    notes: list[str]


class Lab:
    def __init__(self, project: Project, supervisor: Supervisor, deadline: float) -> None:
        self.project, self.deadline = project, deadline
        self.builder = Builder(project, supervisor, deadline)
        self.budget_s: float | None = None  # What is left for all comparisons. With None, each gets the default.
        self._supervisor = supervisor
        self._scratch = project.work_dir / "scratch"
        self._rng = random.Random()

    @classmethod
    @contextlib.contextmanager
    def open(cls, project: Project, budget_s: float | None = None, deadline: float = math.inf) -> Iterator["Lab"]:
        """Take the checkout's lock. Building and measuring both end at `deadline`, on the monotonic clock."""
        if not project.benchmark_dir.is_dir():
            raise TokwatchError(f'{project.benchmark_dir} is missing. Check "benchmark_dir" in {project.config_path}.')
        project.work_dir.mkdir(parents=True, exist_ok=True)
        with supervise(project.work_dir / "lock") as supervisor:
            (project.work_dir / ".gitignore").write_text("*\n", encoding="utf-8")
            lab = cls(project, supervisor, deadline)
            lab.budget_s = budget_s
            yield lab

    def compare(
        self, base: str, head: str, select: Selection, settings: Settings, share: float = 1.0, fixed_pairs: int = 0
    ) -> Measured:
        """Build two commits and judge the selected cases, on a share of what is left of the budget."""
        builds = self.builder.pair(base, head)
        started = time.monotonic()
        try:
            # The last comparison's files stay until now, so that its workers' logs can be read.
            shutil.rmtree(self._scratch, ignore_errors=True)
            base_side, head_side = (self._side(build) for build in builds)
            at_head = head_side.discover(strict=True)
            at_base = base_side.discover(strict=False)
            specs = [spec for spec in dict.fromkeys([*at_head, *at_base]) if select(spec)]
            budget_s = default_budget_s(len(specs)) if self.budget_s is None else self.budget_s * share
            if fixed_pairs and self.budget_s is None:
                budget_s = math.inf
            budget_s = min(budget_s, self.deadline - started)
            same_build = builds[0].key == builds[1].key
            trials = []
            for spec in specs:
                sides: dict[Role, Side] = {"head": head_side, "base": base_side}
                if spec not in at_base:
                    del sides["base"]
                policy = Policy(settings.thresholds_for(spec.name), len(specs), same_build=same_build)
                sampler = Sampler(spec, sides, self._rng, started + budget_s)
                trials.append(Trial(sampler, policy, base, spec in at_head, fixed_pairs))
            if trials:
                say(f"Measuring {counted(len(trials), 'case')}: {base[:8]} against {head[:8]}")
                self._run(trials, started, started + budget_s)
        finally:
            if self.budget_s is not None:
                self.budget_s -= time.monotonic() - started
        benchmarks = {spec.benchmark: spec.entry for spec in specs}
        return Measured(
            [trial.result() for trial in trials], head_side.environment, benchmarks, _notes(base_side, head_side)
        )

    def _side(self, build: Build) -> Side:
        return Side(self.project, self._supervisor, build, self._scratch / build.slot.name)

    def _run(self, trials: list[Trial], started: float, deadline: float) -> None:
        with contextlib.suppress(OutOfTimeError):
            for trial in schedule(trials, self._rng):
                if time.monotonic() >= deadline:
                    break
                done = sum(not is_open(other) for other in trials)
                progress = f"{done} of {len(trials)} decided, {time.monotonic() - started:.0f} s"
                status(f"  {progress}; pair {trial.pairs_taken + 1} of {trial.sampler.spec.name}")
                trial.advance()
        say(f"  took {sum(trial.pairs_taken for trial in trials)} pairs in {time.monotonic() - started:.0f} s")


def _notes(base: Side, head: Side) -> list[str]:
    """Return what the reader should know about the two builds."""
    notes = []
    if base.build.key == head.build.key:
        notes.append("Base and head are built from the same sources, so any difference in time is noise.")
    before, after = base.environment.packages, head.environment.packages
    if changed := [
        f"{name} {before[name]} → {after[name]}"
        for name in sorted(before.keys() & after)
        if before[name] != after[name]
    ]:
        notes.append(f"The two sides have different packages: {', '.join(changed)}.")
    if generated := sorted({*base.provenance.generated, *head.provenance.generated}):
        notes.append(
            f"These files differ from the commit's, and are taken to be rewritten by the build: {', '.join(generated)}."
        )
    if unused := head.build.installation.unused:
        notes.append(
            f"Only {head.environment.name} was measured. "
            f"`environment` under [tool.tokwatch] chooses another: {', '.join(unused)}."
        )
    return notes
