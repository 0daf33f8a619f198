"""One side of a comparison: a build, the cases that it has, and workers to run them."""

import contextlib
import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokwatch.errors import TokwatchError
from tokwatch.labels import label
from tokwatch.measure.builds import Build, compiler_flags
from tokwatch.measure.children import Child, ChildError, Supervisor
from tokwatch.measure.provenance import Provenance
from tokwatch.project import Project
from tokwatch.records import Environment

WORKER = Path(__file__).parents[1] / "asv_adapter" / "worker.py"


class OutOfTimeError(Exception):
    """The budget ended during a request."""


@dataclass(frozen=True)
class CaseSpec:
    """A case, as discovery finds it."""

    name: str = field(compare=False)
    benchmark: str
    params: tuple[str, ...]
    entry: dict[str, Any] = field(compare=False)  # Its benchmark's entry in benchmarks.json.


def specs_of(entries: list[dict[str, Any]]) -> list[CaseSpec]:
    """Return the cases of some benchmarks. Those that share a `pretty_name` go by asv's names, which are unique."""
    specs = [
        CaseSpec(label(name, params, entry.get("pretty_name")), name, params, entry)
        for name, entry in {entry["name"]: entry for entry in entries}.items()
        for params in itertools.product(*entry["params"])
    ]
    specs = _renamed_where_shared(specs, lambda spec: label(spec.benchmark, spec.params))
    # Labels drop quotes, so the parameters 1 and "1" look alike.
    return _renamed_where_shared(specs, lambda spec: f"{spec.benchmark}({', '.join(spec.params)})")


def _renamed_where_shared(specs: list[CaseSpec], rename: Callable[[CaseSpec], str]) -> list[CaseSpec]:
    uses = Counter(spec.name for spec in specs)
    return [replace(spec, name=rename(spec)) if uses[spec.name] > 1 else spec for spec in specs]


def answer(child: Child, timeout_s: float, deadline: float = math.inf) -> Any:
    """Wait for a worker's reply, within both the benchmark's time-out and the run's budget."""
    left_s = deadline - time.monotonic()
    if child.is_ready(min(timeout_s, left_s)):
        return child.receive()
    if left_s < timeout_s:
        raise OutOfTimeError
    raise ChildError(f"it timed out after {timeout_s:g} s")


def _drop_from_memory(files: list[Path]) -> None:
    """Make the next process read these anew. Else all of a side's pairs share one placement of its code in memory."""
    for path in files if hasattr(os, "posix_fadvise") else ():
        with path.open("rb") as file:
            os.fdatasync(file)  # Pages that are yet to be written would stay.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Side:
    def __init__(self, project: Project, supervisor: Supervisor, build: Build, scratch: Path) -> None:
        self.build = build
        self._project, self._supervisor, self._scratch = project, supervisor, scratch
        self._caches: dict[str, Path] = {}
        self._default_timeout_s = float(project.config["default_benchmark_timeout"] or 60)
        scratch.mkdir(parents=True)
        with self._worker(scratch) as worker:
            worker.send({"do": "describe", "project": project.name})
            found = answer(worker, self._default_timeout_s)
        installation = build.installation
        flags = {**compiler_flags(), **installation.build_variables}
        self.environment = Environment(installation.name, found["python"], found["packages"], flags)
        self.provenance = Provenance(project, build, found["names"])

    def _worker(self, cwd: Path, *flags: str, **variables: str) -> contextlib.AbstractContextManager[Child]:
        command = [self.build.installation.python, str(WORKER), str(self._project.benchmark_dir), *flags]
        return self._supervisor.child(command, cwd, variables | self.build.environ(), self._scratch / "worker.log")

    def discover(self, strict: bool) -> list[CaseSpec]:
        with self._worker(self._scratch) as worker:
            worker.send({"do": "discover", "strict": strict})
            try:
                return specs_of(answer(worker, self._default_timeout_s))
            except ChildError as error:
                raise TokwatchError(f"The benchmarks cannot be loaded at {self.build.commit[:8]}: {error}") from error

    def timeout_s(self, spec: CaseSpec) -> float:
        return float(spec.entry.get("timeout") or self._default_timeout_s)

    @contextlib.contextmanager
    def worker(self, spec: CaseSpec, hash_seed: int, deadline: float) -> Iterator[Child]:
        """Start a fresh process that sets a case up. Its first reply holds the case's attributes."""
        flags = ["--timing"] if spec.entry["type"] == "time" else []
        if flags:
            _drop_from_memory(self.provenance.binaries)
        with self._worker(self._folder(spec, deadline), *flags, PYTHONHASHSEED=str(hash_seed)) as worker:
            worker.send({"do": "load", "name": spec.benchmark, "params": spec.params})
            yield worker

    def _folder(self, spec: CaseSpec, deadline: float) -> Path:
        """Return where a case runs: as under asv, where its `setup_cache` ran, once and in a process of its own."""
        key = spec.entry.get("setup_cache_key")
        if key is None:
            return self._scratch
        if key not in self._caches:
            folder = self._scratch / f"cache-{len(self._caches)}"
            folder.mkdir(exist_ok=True)
            with self._worker(folder) as worker:
                worker.send({"do": "make_cache", "name": spec.benchmark})
                answer(worker, spec.entry.get("setup_cache_timeout") or self.timeout_s(spec), deadline)
            self._caches[key] = folder
        return self._caches[key]
