"""Finding the commit that made a case fail, with the gate's own statistics."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from tokwatch.errors import TokwatchError
from tokwatch.judge import FAILING
from tokwatch.measure.lab import Lab, named
from tokwatch.progress import say
from tokwatch.records import Verdict
from tokwatch.settings import Settings


@dataclass(frozen=True)
class Bisector:
    """Each search returns a case's suspects, oldest first. A single suspect is the culprit."""

    lab: Lab
    settings: Settings

    def search(self, good: str, bad: str, names: Collection[str]) -> dict[str, list[str]]:
        """Search the commits after `good`, up to `bad`, for cases that are known to fail between the two."""
        line = self._builds_between(good, bad)
        found = self._narrow(line, 0, len(line) - 1, set(names), set())
        for merge in {suspects[0] for suspects in found.values() if len(suspects) == 1}:
            found |= self._inside_merge(merge, [name for name, suspects in found.items() if suspects == [merge]])
        return found

    def _builds_between(self, good: str, bad: str) -> list[str]:
        """Return `good`, then each later commit that changes the build."""
        line, last_key = [good], self.lab.builder.key(good)
        for commit in self.lab.project.repo.main_line(f"{good}..{bad}"):
            if (key := self.lab.builder.key(commit)) != last_key:
                line.append(commit)
                last_key = key
        return line

    def _fails(self, base: str, head: str, names: Collection[str]) -> dict[str, bool]:
        """Tell whether each case fails between two commits. One that could not be judged is left out."""
        if (self.lab.budget_s is not None and self.lab.budget_s <= 0) or time.monotonic() >= self.lab.deadline:
            return {}
        try:
            cases = self.lab.compare(base, head, named(names), self.settings).cases
        except TokwatchError as error:
            say(f"Stepping over {head[:8]}: {error}")
            return {}
        judged = (*FAILING, Verdict.UNCHANGED, Verdict.IMPROVED)
        return {case.name: case.verdict in FAILING for case in cases if case.verdict in judged}

    def _narrow(
        self, line: list[str], good: int, bad: int, names: set[str], unusable: set[int]
    ) -> dict[str, list[str]]:
        """Halve the range. Cases that fall on the same side go on together, and share its builds."""
        if not names:
            return {}
        untried = [index for index in range(good + 1, bad) if index not in unusable]
        if not untried:
            return self._conclude(line, good, bad, names)
        middle = min(untried, key=lambda index: abs(2 * index - good - bad))
        say(f"Bisecting: {bad - good} commits left")
        fails = self._fails(line[0], line[middle], names)
        failing = {name for name in fails if fails[name]}
        return (
            self._narrow(line, good, middle, failing, unusable)
            | self._narrow(line, middle, bad, fails.keys() - failing, unusable)
            | self._narrow(line, good, bad, names - fails.keys(), unusable | {middle})
        )

    def _conclude(self, line: list[str], good: int, bad: int, names: set[str]) -> dict[str, list[str]]:
        """Blame the last step only if it fails on its own. In a slow decay it merely crossed the threshold."""
        fails = self._fails(line[good], line[bad], names) if good else dict.fromkeys(names, True)
        return {name: line[good + 1 if fails.get(name) else 1 : bad + 1] for name in names}

    def _inside_merge(self, commit: str, names: list[str]) -> dict[str, list[str]]:
        """Search the branch that a merge brought in, if that branch fails on its own."""
        repo = self.lab.project.repo
        parents = repo.commit(commit).parents
        if len(parents) != 2 or not (fork := repo.merge_base(*parents)):
            return {}
        failing = [name for name, fails in self._fails(fork, parents[1], names).items() if fails]
        found = self.search(fork, parents[1], failing)
        return {name: suspects for name, suspects in found.items() if len(suspects) == 1}
