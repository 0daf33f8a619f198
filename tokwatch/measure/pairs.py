"""Taking one pair: a fresh process for each side, timed in turns on wall time and together on CPU time."""

import contextlib
import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import msgspec
import psutil

from tokwatch.machine import CAN_PIN
from tokwatch.measure.children import Child, ChildError
from tokwatch.measure.sides import CaseSpec, Side, answer
from tokwatch.records import Instrument, Pair
from tokwatch.turns import in_turns

Role = Literal["base", "head"]

SHORTEST_SAMPLE_S = 0.01
# What one side spends in one pair on each instrument, and the least and most samples that it takes.
SPEND_S: Mapping[Instrument, float] = {"wall": 0.12, "cpu": 0.4}
SAMPLES: Mapping[Instrument, tuple[int, int]] = {"wall": (2, 8), "cpu": (3, 32)}
SLOW_SAMPLE_S = 0.5  # Past this a sample averages its own noise, and one is enough.
ALONE_SHARE = 0.98
IDLE_SHARE = 0.05  # A case that computes for less of its time than this has a CPU time that is all noise.


class Attributes(msgspec.Struct, frozen=True):
    """What a case says of itself once it is set up."""

    timed: bool = False
    has_cpu_time: bool = False
    repeatable: bool = False
    number: int = 0
    threads: int | None = None
    input_bytes: int | None = None
    input_hashes: dict[str, str] = {}
    higher_is_better: bool = False
    expected_digest: str | None = None


@dataclass(frozen=True)
class Plan:
    """How a case is sampled. It is settled on the first pair, and is the same for both sides."""

    instruments: tuple[Instrument, ...]
    number: int = 1
    sample_s: float = 0.0
    one_thread: bool = False

    def count(self, instrument: Instrument) -> int:
        least, most = SAMPLES[instrument]
        return 1 if self.sample_s > SLOW_SAMPLE_S else max(least, min(most, round(SPEND_S[instrument] / self.sample_s)))


class SideError(Exception):
    def __init__(self, role: Role, error: ChildError) -> None:
        self.role, self.kind, self.message = role, error.kind, str(error)


@contextlib.contextmanager
def _blame(role: Role) -> Iterator[None]:
    try:
        yield
    except ChildError as error:
        raise SideError(role, error) from error


@dataclass
class Sampler:
    """Takes the pairs of one case. With head as its only side, it takes head's samples alone."""

    spec: CaseSpec
    sides: dict[Role, Side]
    rng: random.Random
    deadline: float
    attributes: Attributes = field(default_factory=Attributes)
    plan: Plan | None = None
    digests: dict[Role, str | None] = field(default_factory=dict)
    _workers: dict[Role, Child] = field(default_factory=dict)

    def take(self, wanted: Sequence[Instrument]) -> list[Pair]:
        """Take one pair on the instruments wanted, or on all that suit the case if none is named."""
        hash_seed = self.rng.randrange(1, 2**32)
        with contextlib.ExitStack() as stack:
            self._workers = {}
            for role in self.rng.sample(list(self.sides), len(self.sides)):
                with _blame(role):
                    self._workers[role] = stack.enter_context(
                        self.sides[role].worker(self.spec, hash_seed, self.deadline)
                    )
            self._read_attributes(self._collect()["head"])
            if self.plan is None:
                self.plan = self._make_plan()
            elif self.attributes.timed:
                self._time_all(1, self.plan.number)  # Warms up.
            pairs = [self._measure(name, self.plan) for name in self.plan.instruments if name in wanted or not wanted]
            if not self.digests:
                self.digests = self._ask_all("digest")
            for role, worker in self._workers.items():
                provenance = self.sides[role].provenance
                worker.send({"do": "origins", "names": provenance.names, "if_imported": provenance.other_names})
            for role, origins in self._collect().items():
                self.sides[role].provenance.check(origins)
            self._ask_all("finish")
        return pairs

    def _read_attributes(self, found: dict[str, Any]) -> None:
        try:
            self.attributes = msgspec.convert(found, Attributes, strict=False)
        except msgspec.ValidationError as error:
            raise SideError("head", ChildError(f"one of its attributes is wrong: {error}")) from error

    def _make_plan(self) -> Plan:
        if not self.attributes.timed:
            return Plan(("value",))
        number = max(1, self.attributes.number)
        runs = self._time_all(1, number)
        if max(run["elapsed_s"] for run in runs) < SLOW_SAMPLE_S:
            runs = self._time_all(1, number)  # The first call may have filled caches.
        while (sample_s := max(run["elapsed_s"] for run in runs)) < SHORTEST_SAMPLE_S and self.attributes.repeatable:
            number *= min(10, math.ceil(1.2 * SHORTEST_SAMPLE_S / sample_s))
            runs = self._time_all(1, number)
        computes = any(run["cpu_s"] > IDLE_SHARE * run["elapsed_s"] for run in runs)
        together = CAN_PIN and self.attributes.has_cpu_time and computes and "base" in self.sides
        # A case that does not say is threaded if either side spent time outside the calling thread.
        alone = all(run["own_cpu_s"] > ALONE_SHARE * run["cpu_s"] for run in runs)
        one_thread = alone if self.attributes.threads is None else self.attributes.threads == 1
        return Plan(("wall", "cpu") if together else ("wall",), number, sample_s, one_thread)

    def _measure(self, instrument: Instrument, plan: Plan) -> Pair:
        # The scheduler has just woken this process on the core that it finds least busy.
        one_core = [psutil.Process().cpu_num()] if CAN_PIN else None
        if instrument == "cpu":
            runs = self._ask_all(
                "time", 2 * plan.count("cpu"), count=plan.count("cpu"), number=plan.number, cpu=True, cores=one_core
            )
            samples = {str(role): run["samples"] for role, run in runs.items()}
        else:
            cores = one_core if plan.one_thread or not CAN_PIN else sorted(os.sched_getaffinity(0))
            turns = {str(role): partial(self._one_sample, role, plan, cores) for role in self._workers}
            samples = in_turns(turns, plan.count("wall") if instrument == "wall" else 1, self.rng)
        digits = 6 if self.attributes.timed else 17
        base, head = (tuple(float(f"{x:.{digits}g}") for x in samples.get(role, ())) for role in ("base", "head"))
        return Pair(instrument, base, head)

    def _one_sample(self, role: Role, plan: Plan, cores: list[int] | None) -> float:
        if not self.attributes.timed:
            self._workers[role].send({"do": "value"})
            return float(self._answer(role))
        self._workers[role].send({"do": "time", "count": 1, "number": plan.number, "cpu": False, "cores": cores})
        return float(self._answer(role)["samples"][0])

    def _time_all(self, count: int, number: int) -> list[dict[str, Any]]:
        return list(self._ask_all("time", count=count, number=number, cpu=False, cores=None).values())

    def _ask_all(self, request: str, timeouts: int = 1, **arguments: Any) -> dict[Role, Any]:
        for worker in self._workers.values():
            worker.send({"do": request, **arguments})
        return self._collect(timeouts)

    def _collect(self, timeouts: int = 1) -> dict[Role, Any]:
        # In the random order of their start. Even the order of listening decides which core this process wakes on.
        return {role: self._answer(role, timeouts) for role in self._workers}

    def _answer(self, role: Role, timeouts: int = 1) -> Any:
        with _blame(role):
            return answer(self._workers[role], timeouts * self.sides[role].timeout_s(self.spec), self.deadline)
