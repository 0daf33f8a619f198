"""The lock file, pyproject.toml and asv.conf.json must tell one story."""

import json
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def requirements_in(name):
    return [Requirement(line) for line in (ROOT / name).read_text().splitlines() if not line.startswith("#")]


LOCK = requirements_in("requirements.lock")
LOCKED = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in LOCK}


def test_the_lock_holds_exact_versions_and_no_addresses():
    assert all(str(pin.specifier).startswith("==") for pin in LOCK)
    assert "://" not in (ROOT / "requirements.lock").read_text()


def test_the_lock_meets_every_requirement():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    stated = [
        *settings["build-system"]["requires"],
        *project["dependencies"],
        *project["optional-dependencies"]["test"],
    ]
    for wanted in [*map(Requirement, stated), *requirements_in("benchmarks/requirements.txt")]:
        locked = LOCKED.get(canonicalize_name(wanted.name))
        assert locked and locked in wanted.specifier, f"{wanted} is not locked: run `make lock`"


def test_asv_measures_with_the_locked_versions():
    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    assert matrix == {name: [LOCKED[canonicalize_name(name.removeprefix("pip+"))]] for name in matrix}
