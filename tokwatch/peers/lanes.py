"""One contender through a whole run: its process, what that has loaded, and how it fares in the current race."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokwatch.peers.environments import InstallError, interpreter_for
from tokwatch.peers.process import PeerError, Process
from tokwatch.peers.worker.calls import Model, Peer
from tokwatch.peers.workloads import Race
from tokwatch.records import Contender, Status

DIFFERS = "its output is not that of tokenizers 0.23.3"


@dataclass(frozen=True)
class Leg:
    """The input of one sample."""

    items: list[Any]
    right: list[str]  # The digests that count as the oracle's answer.
    scale: float  # Brings its time to that of a sample of the mean size.


@dataclass
class Lane:
    peer: Peer
    checkout: Path
    python: Path | None = None
    version: str = ""
    status: Status = "exact"
    note: str = ""
    samples: list[float] = field(default_factory=list)
    _process: Process | None = None
    _loaded: Model | None = None
    _offered: list[str] | None = None
    _unloadable: dict[str | None, str] = field(default_factory=dict)

    def install(self) -> None:
        self.version = "".join(self.peer.requirements[:1]).partition("==")[2]
        try:
            self.python = interpreter_for(self.peer)
            stated = self.new_process().ask("start")
            self.version = self.version or stated
        except (InstallError, PeerError) as error:
            self.python, self.status, self.note = None, "cannot install", str(error)

    def takes_part(self, race: Race) -> bool:
        """Tell whether it is meant for a race, as far as is known: its calls are learned at its first load."""
        kind, peer = race.workload.kind, self.peer
        if race.workload.peers or peer.callers == 1:
            return peer.name in race.workload.peers
        if race.model is None:
            return kind != "train" or peer.train is not None
        if peer.load is None or (peer.models is not None and race.model not in peer.models):
            return False
        return self._offered is None or kind in (*self._offered, "load", "memory")

    def enter(self, race: Race, model: Model) -> None:
        """Get ready for a race, with nothing timed. Lanes may do this at the same time."""
        if self.python is None:
            return
        self.status, self.note, self.samples = "exact", "", []
        workload = race.workload
        if race.model in self._unloadable:
            self._drop("cannot load", self._unloadable[race.model])
        elif workload.style == "fresh":
            self.close()
        # Only encoding leaves anything in a cache, so decoding and saving can follow another race.
        elif self._loaded != model or workload.kind not in ("decode", "save"):
            self._load(race, model)

    def warm_up(self, race: Race, leg: Leg) -> None:
        kind = race.workload.kind
        if self.status != "exact" or race.workload.style == "fresh":
            return
        try:
            if kind == "train":
                call = "train" if self._ask("train", leg.items)[1] in leg.right else None
            else:
                call = self._ask("choose", kind, leg.items, leg.right)
        except PeerError as error:
            self._drop("failed", str(error))
        else:
            self.status, self.note = ("exact", call) if call else ("differs", DIFFERS)

    def sample(self, race: Race, model: Model, legs: list[Leg]) -> float:
        """Take and keep the next sample. A wrong answer or an error ends this lane's race."""
        if self.status != "exact":
            return math.nan
        leg = legs[len(self.samples)]
        try:
            value, digest = self._measure(race, model, leg.items)
        except PeerError as error:
            if self.status == "exact":
                self._drop("failed", str(error))
            return math.nan
        if digest is not None and digest not in leg.right:
            self.status, self.note = "differs", DIFFERS
            return math.nan
        self.samples.append(value * leg.scale)
        return self.samples[-1]

    def _measure(self, race: Race, model: Model, items: list[Any]) -> tuple[float, str | None]:
        kind = race.workload.kind
        if kind == "import":
            return self._ask("import_time"), None
        if kind in ("command", "train"):
            arguments = (model, items) if kind == "command" else (items,)
            elapsed_s, digest = self._ask(kind, *arguments)
            return elapsed_s, digest
        if race.workload.style != "fresh":
            elapsed_s, digest = self._ask("sample", kind, items)
            return elapsed_s, digest
        load_s, grown_bytes = self._load(race, model)
        if self.status != "exact":
            raise PeerError(self.note)
        elapsed_s, digest = self._ask("sample", "threads" if kind == "threads" else "ids", items)
        return {"load": load_s, "memory": grown_bytes, "threads": elapsed_s}[kind], digest

    def _load(self, race: Race, model: Model) -> tuple[float, int]:
        """Load in a new process. Return the time that took, and how far the import and the load grew the process."""
        process = self.new_process()
        try:
            process.ask("ready")
            before = process.resident_bytes()
            process.ask("start")
            elapsed_s, offered = process.ask("load", model) if model else (0.0, self._offered)
        except PeerError as error:
            self._unloadable[race.model] = str(error)
            self._drop("cannot load", str(error))
            return math.nan, 0
        self._loaded, self._offered = model, offered
        return elapsed_s, process.resident_bytes() - before

    def contender(self) -> Contender:
        samples = tuple(self.samples) if self.status == "exact" else ()
        return Contender(self.peer.name, self.version, samples, self.status, self.note)

    def new_process(self) -> Process:
        self.close()
        if self.python is None:
            raise PeerError(self.note)
        self._process = Process(self.peer, self.python, self.checkout)
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = self._loaded = None

    def _ask(self, method: str, *arguments: object) -> Any:
        return (self._process or self.new_process()).ask(method, *arguments)

    def _drop(self, status: Status, note: str) -> None:
        self.status, self.note = status, note
        self.close()
