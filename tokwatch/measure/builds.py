"""Building two commits side by side, each once.

There are two asv environments, called slots. What a build produces is kept by a hash of what it was built from,
so a slot changes commits for the price of an install, and a commit that changes no source costs nothing.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from tokwatch.asv_adapter import host
from tokwatch.errors import TokwatchError
from tokwatch.files import write_atomically
from tokwatch.git import outside_hook
from tokwatch.measure.children import Child, ChildError, Supervisor
from tokwatch.progress import say, status
from tokwatch.project import Project

COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS")
BUILD_CONFIG = re.compile(
    r"project|repo_subdir|pythons|matrix|(in|ex)clude|plugins|environment_type|conda_.*|.*_command"
)
KEPT_WHEELS = 64
SHOWN_LOG_LINES = 3


class Installation(msgspec.Struct, frozen=True):
    """How to run Python in a slot."""

    name: str
    python: str
    variables: dict[str, str]
    build_variables: dict[str, str]
    unused: list[str]  # The matrix's other environments.


class _Stamp(msgspec.Struct):
    key: str
    slot: str
    installation: Installation


@dataclass(frozen=True)
class Build:
    commit: str
    key: str
    slot: Path
    installation: Installation

    def environ(self) -> dict[str, str]:
        """Return the variables that asv would run a benchmark with."""
        env = {**outside_hook(), **self.installation.variables, "ASV_COMMIT": self.commit, "TOKWATCH_WORKER": "1"}
        env["PATH"] = f"{Path(self.installation.python).parent}{os.pathsep}{env.get('PATH', '')}"
        env.pop("PYTHONPATH", None)
        if "ASV_PYTHONPATH" in env:
            env["PYTHONPATH"] = env.pop("ASV_PYTHONPATH")
        return env


class BuildError(TokwatchError):
    def __init__(self, commit: str, reason: str) -> None:
        super().__init__(f"{commit[:8]} does not build: {reason}")
        self.commit, self.reason = commit, reason


def compiler_flags() -> dict[str, str]:
    return {name: os.environ[name] for name in COMPILER_VARIABLES if name in os.environ}


class Builder:
    def __init__(self, project: Project, supervisor: Supervisor, deadline: float) -> None:
        self._project, self._supervisor, self._deadline = project, supervisor, deadline
        # Names of one length: even the size of the environment's variables can move a timing.
        self._slots = (project.work_dir / "a", project.work_dir / "b")
        self._wheels = project.work_dir / "wheels"
        self._failures: dict[str, str] = {}

    @cached_property
    def _recipe(self) -> list[object]:
        config = {name: value for name, value in self._project.config.items() if BUILD_CONFIG.fullmatch(name)}
        compiler = shutil.which("cc") and subprocess.run(["cc", "--version"], capture_output=True, check=False).stdout
        # Commands may read files of the working tree, such as a list of pinned build tools.
        named = (self._project.root / name for name in re.findall(r"\{conf_dir\}/([^\s'\"]+)", str(config)))
        config["files"] = [path.read_bytes() for path in named if path.is_file()]
        return [config, self._project.settings.environment, sys.version, platform.machine(), compiler, compiler_flags()]

    def key(self, commit: str) -> str:
        """Return a hash of everything that a commit's build is made from."""
        files = self._project.repo.files(commit, self._project.sources)
        return hashlib.sha256(msgspec.json.encode([self._recipe, files], order="sorted")).hexdigest()[:24]

    def pair(self, base: str, head: str) -> tuple[Build, Build]:
        """Put each commit in a slot, building both at once if need be."""
        commits, keys = (base, head), (self.key(base), self.key(head))
        self._raise_known_failure(commits, keys)
        slots = max(
            (self._slots, self._slots[::-1]),
            key=lambda order: sum(bool(_installed(slot, key)) for slot, key in zip(order, keys, strict=True)),
        )
        sides = list(zip(commits, keys, slots, strict=True))
        if jobs := [(commit, key, slot) for commit, key, slot in sides if not _installed(slot, key)]:
            self._install(jobs)
            self._raise_known_failure(commits, keys)
        builds = [Build(commit, key, slot, found) for commit, key, slot in sides if (found := _installed(slot, key))]
        return builds[0], builds[1]

    def _raise_known_failure(self, commits: tuple[str, str], keys: tuple[str, str]) -> None:
        for commit, key in reversed(list(zip(commits, keys, strict=True))):
            if key in self._failures:
                raise BuildError(commit, self._failures[key])

    def _install(self, jobs: list[tuple[str, str, Path]]) -> None:
        self._wheels.mkdir(exist_ok=True)
        for key, commit in {key: commit for commit, key, _ in jobs}.items():
            cached = host.WheelCache(self._wheels / key).is_filled()
            say(f"{'Installing the cached build of' if cached else 'Building'} {commit[:8]}")
        started = time.monotonic()
        with ExitStack() as stack:
            children = [self._start(stack, *job) for job in jobs]
            for (_, key, slot), child in zip(jobs, children, strict=True):
                while not child.is_ready(1):
                    if time.monotonic() > self._deadline:
                        raise TokwatchError("The time limit was reached during a build.")
                    status(f"  building, {time.monotonic() - started:.0f} s")
                try:
                    stamp = _Stamp(key, str(slot), msgspec.convert(child.receive(), Installation))
                    write_atomically(slot / "stamp.json", msgspec.json.encode(stamp))
                except ChildError as error:
                    self._failures[key] = f"{error}. {_gist(slot / 'build.log')}(See {slot / 'build.log'})"
                (slot / "unfinished").unlink()
        self._prune()

    def _start(self, stack: ExitStack, commit: str, key: str, slot: Path) -> Child:
        if (slot / "unfinished").exists():  # An install that was killed may have left files that no other removes.
            shutil.rmtree(slot / "env", ignore_errors=True)
        slot.mkdir(exist_ok=True)
        (slot / "unfinished").touch()
        (slot / "stamp.json").unlink(missing_ok=True)
        (slot / "build.log").unlink(missing_ok=True)
        project, command = self._project, [sys.executable, "-P", "-m", host.__name__]
        # The child must import this very tokwatch, whichever way it was found.
        env = {**outside_hook(), "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)}
        child = stack.enter_context(self._supervisor.child(command, project.root, env, slot / "build.log"))
        child.send(
            {
                "config_path": str(project.config_path),
                "repo_path": str(project.repo.path),
                "slot": str(slot / "env"),
                "name": project.settings.environment,
                "commit": commit,
                "wheels": str(self._wheels / key),
            }
        )
        return child

    def _prune(self) -> None:
        locks = sorted(self._wheels.glob("*.lock"), key=lambda lock: lock.stat().st_mtime)
        for lock in locks[:-KEPT_WHEELS]:
            lock.with_suffix(".complete").unlink(missing_ok=True)
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()


def _installed(slot: Path, key: str) -> Installation | None:
    try:
        stamp = msgspec.json.decode((slot / "stamp.json").read_bytes(), type=_Stamp)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    usable = (stamp.key, stamp.slot) == (key, str(slot)) and Path(stamp.installation.python).exists()
    return stamp.installation if usable else None


def _gist(log: Path) -> str:
    """Return the first few distinct lines of a log that speak of an error: later ones follow from them."""
    lines = (line.strip() for line in log.read_text(encoding="utf-8", errors="replace").splitlines())
    errors = dict.fromkeys(line[:200] for line in lines if re.search(r"error: |\.pyx?:\d+:\d+: ", line, re.IGNORECASE))
    return "".join(f"{line} " for line in list(errors)[:SHOWN_LOG_LINES])
