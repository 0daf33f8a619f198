"""Flatten runs into one row a case, and remember the conditions that each was measured in."""

import math
from typing import Any

import pandas as pd

from tokwatch.history.asv_import import started_ms
from tokwatch.history.summaries import median_interval
from tokwatch.records import Case, Comparison, Run

NAN = math.nan
NO_RATIO = ("", NAN, NAN, NAN)
SHORT_DIGEST = 12
MACHINE_KEYS = ("cpu", "cores", "arch", "os")  # Not the size of memory, which wobbles with the kernel.

# What is the same for many rows is stored once, and the row holds its number.
TRAIT_TYPES = {
    "name": "str",
    "benchmark": "str",
    "unit": "str",
    "higher_is_better": "bool",
    "input_bytes": "float64",
    "control": "bool",
    "workload": "int64",
}
RUN_TYPES = {"machine": "str", "environment": "str", "commit": "str", "run": "str", "setup": "int64"}
ROW_TYPES = {
    "run_number": "int64",
    "trait_number": "int64",
    "started_ms": "int64",
    "value": "float64",
    "low": "float64",
    "high": "float64",
    "samples": "object",
    "base_value": "float64",
    "base": "str",
    "ratio": "float64",
    "ratio_low": "float64",
    "ratio_high": "float64",
    "anchor": "str",
    "anchor_ratio": "float64",
    "anchor_low": "float64",
    "anchor_high": "float64",
    "reference": "str",
    "verdict": "str",
    "pair_verdict": "str",
    "culprit": "str",
    "failure": "str",
}

Conditions = tuple[tuple[str, str], ...]


def frame(rows: list[tuple[Any, ...]], types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


class Rows:
    """Takes runs one at a time, so that their raw pairs need never be in memory together."""

    def __init__(self) -> None:
        self._rows: list[tuple[Any, ...]] = []
        self._runs: list[tuple[Any, ...]] = []
        self._traits: list[tuple[Any, ...]] = []
        self._trait_numbers: dict[tuple[Any, ...], int] = {}
        self._conditions: dict[Conditions, int] = {}
        self._labels: dict[tuple[str, tuple[str, ...]], tuple[float, str]] = {}

    def add(self, run: Run, run_id: str) -> None:
        environment = run.environment
        machine = {key: str(value) for key in MACHINE_KEYS if (value := getattr(run.machine, key))}
        setup = machine | {"python": environment.python} | environment.packages | environment.build_flags
        self._runs.append((run.machine.name, environment.name, run.head.hash, run_id, self._number(setup)))
        run_number, head, run_started = len(self._runs) - 1, run.head.hash, started_ms(run, Case(""))
        for case in run.cases:
            paired = _ratio(case.comparison, head)
            against_reference = case.reference or case.comparison
            self._rows.append(
                (
                    run_number,
                    self._trait_number(run, case, run_started),
                    case.asv.get("started_at", run_started),
                    NAN if case.value is None else case.value,
                    *_interval(case),
                    case.samples,
                    case.comparison.base_value if case.comparison and paired is not NO_RATIO else None,
                    *paired,
                    *_ratio(case.reference, head),
                    against_reference.base if against_reference and run.kind == "nightly" else "",
                    case.verdict.value if case.verdict else "",
                    case.comparison.verdict.value if case.comparison else "",
                    case.culprit or "",
                    case.failure,
                )
            )

    def conditions(self) -> list[dict[str, str]]:
        """Return what the numbers in the columns `setup` and `workload` stand for."""
        return [dict(conditions) for conditions in self._conditions]

    def table(self) -> pd.DataFrame:
        rows = frame(self._rows, ROW_TYPES)
        self._rows.clear()
        # Each case goes by its newest label, so that a new label does not split its history.
        traits = frame([(self._labels[identity][1], *rest) for identity, *rest in self._traits], TRAIT_TYPES)
        traits["group"] = pd.array(list(map(_group, traits["name"])), dtype="str")
        rows["measured_at"] = pd.to_datetime(rows.pop("started_ms"), unit="ms", utc=True)
        runs = frame(self._runs, RUN_TYPES).take(rows.pop("run_number").to_numpy()).reset_index(drop=True)
        traits = traits.take(rows.pop("trait_number").to_numpy()).reset_index(drop=True)
        return pd.concat([runs, traits, rows], axis=1)

    def _number(self, conditions: dict[str, str]) -> int:
        return self._conditions.setdefault(tuple(conditions.items()), len(self._conditions))

    def _trait_number(self, run: Run, case: Case, started: float) -> int:
        identity = (case.benchmark or case.name, case.params)
        if identity not in self._labels or self._labels[identity][0] <= started:
            self._labels[identity] = started, case.name
        control = bool(run.benchmarks.get(case.benchmark, {}).get("control"))
        traits = (identity, case.benchmark, case.unit, case.higher_is_better, case.input_bytes, control)
        key = (traits, case.version, *case.input_hashes.items())
        if key not in self._trait_numbers:
            workload = {"benchmark": case.version} | {f"input {name}": to for name, to in case.input_hashes.items()}
            self._trait_numbers[key] = len(self._traits)
            self._traits.append((*traits, self._number({name: to[:SHORT_DIGEST] for name, to in workload.items()})))
        return self._trait_numbers[key]


def _ratio(comparison: Comparison | None, head: str) -> tuple[str, float, float, float]:
    """A commit timed against itself says nothing about its history."""
    if comparison is None or (estimate := comparison.estimate) is None or comparison.base == head:
        return NO_RATIO
    return (comparison.base, estimate.ratio, estimate.low, estimate.high) if estimate.ratio > 0 else NO_RATIO


def _interval(case: Case) -> tuple[float, float]:
    if "stats_ci_99_a" in case.asv:
        return case.asv["stats_ci_99_a"], case.asv.get("stats_ci_99_b", NAN)
    return median_interval(case.samples) if len(case.samples) > 1 and case.value is not None else (NAN, NAN)


def _group(name: str) -> str:
    """`llama3/encode` is in `llama3`, and `forms.Suite.time_clean` in `forms`."""
    stem = name.partition("(")[0]
    return stem.partition("/" if "/" in stem else ".")[0]
