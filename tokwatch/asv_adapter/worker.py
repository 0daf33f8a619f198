"""Runs benchmarks on request, inside a built environment. One JSON line in, one JSON line out.

That environment holds asv_runner but not tokwatch, and may have an older Python, so this file stands alone.
"""

from __future__ import annotations

import contextlib
import importlib.util
import io
import itertools
import json
import math
import os
import pickle
import platform
import resource
import sys
import time
import timeit
import traceback
from pathlib import Path
from typing import Any

if "--timing" in sys.argv:
    # Only `mem_` benchmarks need pympler. It imports numpy, which would double the time that a worker takes to start.
    sys.modules["pympler"] = None  # type: ignore[assignment]
    importlib.import_module("asv_runner.benchmarks")
    del sys.modules["pympler"]

from asv_runner import discovery
from asv_runner.benchmarks._base import _get_first_attr
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark

CACHE_FILE = "cache.pickle"
ATTRIBUTES = ("input_bytes", "input_hashes", "threads", "higher_is_better", "expected_digest")


def cpu_clock() -> float:
    """Return the CPU time of all threads, and of the child processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Worker:
    """Each public method is a request."""

    benchmark: Any
    finished = False

    def __init__(self, benchmark_dir: str) -> None:
        self.benchmark_dir = benchmark_dir

    def discover(self, strict: bool) -> list[dict[str, Any]]:
        """Return the entries of benchmarks.json. Unless strict, a module that cannot be imported is left out."""
        find = discovery.disc_benchmarks
        discovery.disc_benchmarks = lambda root: find(root, ignore_import_errors=not strict)
        listing = io.StringIO()
        discovery.list_benchmarks(self.benchmark_dir, listing)
        entries: list[dict[str, Any]] = json.loads(listing.getvalue())
        return entries

    def describe(self, project: str) -> dict[str, Any]:
        """Return the versions in this environment, and the top-level names that the project installed."""
        from importlib import metadata

        packages, names = {}, set()
        for distribution in metadata.distributions():
            name = str(distribution.name)
            origin = json.loads(distribution.read_text("direct_url.json") or "{}").get("url", "")
            in_slot = origin.startswith(Path(os.environ["ASV_ENV_DIR"]).as_uri())
            if in_slot or name.lower().replace("_", "-") == project.lower().replace("_", "-"):
                code = (file for file in distribution.files or () if file.suffix in (".py", ".so"))
                names |= {file.parts[0].partition(".")[0] for file in code}
            else:
                packages[name] = distribution.version
        return {
            "python": platform.python_version(),
            "packages": packages,
            "names": sorted(filter(str.isidentifier, names)),
        }

    def origins(self, names: list[str], if_imported: list[str]) -> dict[str, list[str]]:
        """Return where each top-level module was, or would be, imported from."""
        specs = {name: importlib.util.find_spec(name) for name in {*names, *sys.modules.keys() & if_imported}}
        return {
            name: list(spec.submodule_search_locations or [str(spec.origin)]) for name, spec in specs.items() if spec
        }

    def make_cache(self, name: str) -> None:
        cache = discovery.get_benchmark_from_name(self.benchmark_dir, name).do_setup_cache()
        Path(CACHE_FILE).write_bytes(pickle.dumps(cache))

    def load(self, name: str, params: list[str]) -> dict[str, Any]:
        """Set a case up, and return its attributes."""
        self.benchmark = benchmark = discovery.get_benchmark_from_name(self.benchmark_dir, name)
        # Parameters may come from the project, so the same index need not mean the same case on both sides.
        combinations = list(itertools.product(*benchmark.params))
        if tuple(params) not in combinations:
            raise SkipNotImplemented
        benchmark.set_param_idx(combinations.index(tuple(params)))
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(Path(CACHE_FILE).read_bytes()))
        if benchmark.do_setup():
            raise SkipNotImplemented
        timed = isinstance(benchmark, TimeBenchmark)
        own_clock = isinstance(benchmark, TimerawBenchmark) or self._attribute("timer") not in (
            None,
            timeit.default_timer,
            time.process_time,
        )
        return {
            **{key: value for key in ATTRIBUTES if (value := self._attribute(key)) is not None},
            "timed": timed,
            "has_cpu_time": timed and not own_clock,
            "number": benchmark.number if timed else 0,
            "repeatable": not isinstance(benchmark, TimerawBenchmark),
        }

    def time(self, count: int, number: int, cpu: bool, cores: list[int] | None) -> dict[str, Any]:
        """Take `count` samples, each the mean of `number` calls, through asv_runner's own timing loop."""
        if cores:
            for thread in Path("/proc/self/task").iterdir():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread.name), cores)
        benchmark = self.benchmark
        benchmark.number, benchmark.repeat = number, (count, count, 0)
        benchmark.warmup_time, benchmark.min_run_count = 0, count * number + 1
        benchmark.timer = cpu_clock if cpu else self._attribute("timer") or timeit.default_timer
        clocks = {"elapsed_s": time.perf_counter, "cpu_s": cpu_clock, "own_cpu_s": time.thread_time}
        started = {name: clock() for name, clock in clocks.items()}
        samples = benchmark.do_run()["samples"]
        return {"samples": samples, **{name: clock() - started[name] for name, clock in clocks.items()}}

    def value(self) -> float:
        """Run a memory or tracking benchmark."""
        value = self.benchmark.do_run()
        if value is None or math.isnan(value):
            raise SkipNotImplemented
        if math.isinf(value):
            raise ValueError("the benchmark returned infinity")
        status = Path("/proc/self/status")
        if self.benchmark.type == "peakmemory" and status.exists():
            # Linux starts getrusage's peak at that of the parent process, which would hide any smaller one.
            return 1024 * float(status.read_text().partition("VmHWM:")[2].split()[0])
        return float(value)

    def digest(self) -> str | None:
        output_digest = self._attribute("output_digest")
        return output_digest and str(output_digest(*self.benchmark._build_params()))

    def finish(self) -> None:
        self.benchmark.do_teardown()
        self.finished = True

    def _attribute(self, name: str) -> Any:
        return _get_first_attr(self.benchmark._attr_sources, name, None)


def _failure(error: BaseException) -> dict[str, str]:
    message = traceback.format_exception_only(type(error), error)[-1].strip()
    if isinstance(error, SkipNotImplemented):
        return {"error": "skipped", "kind": "skipped"}
    traceback.print_exc()
    if type(error).__name__ == "OutputChanged":
        return {"error": str(error), "kind": "output"}
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if frame.filename.startswith("<") else f" ({Path(frame.filename).name}, line {frame.lineno})"
    return {"error": message + where, "kind": "import" if isinstance(error, ImportError) else "crash"}


def _main() -> None:
    del sys.path[0]  # This file's neighbours must not shadow the project's modules.
    sys.dont_write_bytecode = True  # The suites are in the user's working tree.
    # Benchmarks may print and read, so the conversation moves to descriptors of its own.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    worker = Worker(sys.argv[1])
    for line in requests:
        request = json.loads(line)
        try:
            reply = json.dumps({"result": getattr(worker, request.pop("do"))(**request)})
        except (Exception, SystemExit, SkipNotImplemented) as error:
            reply = json.dumps(_failure(error))
        print(reply, file=replies, flush=True)
        if worker.finished:
            break


if __name__ == "__main__":
    _main()
