"""How each commit is built. A commit includes its pins: where two differ in them, each side has its own."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from tokwatch.measure.checkouts import Checkouts
from tokwatch.project import Project

PINS = ("pythons", "matrix", "include", "exclude", "conda_channels", "conda_environment_file")
COMMANDS = ("build_command", "install_command", "uninstall_command", "repo_subdir")
# These depend on the machine or name the project, and always come from the working tree.
SHARED = ("project", "environment_type", "plugins")
NAMED_FILE = re.compile(r"\{conf_dir\}/([^\s'\"]+)")


@dataclass(frozen=True)
class Recipe:
    """All that a build is made from, besides its sources and the compiler."""

    config: dict[str, Any]  # The keys of asv's configuration that bear on a build.
    files: dict[str, bytes]  # Those that the configuration names, such as a list of pinned packages.
    overrides: dict[str, Any]  # What asv must be told in place of the working tree's configuration.

    @property
    def environment(self) -> list[object]:
        """What the environment is made from. In one that was used with other pins, packages would be left over."""
        return [[self.config[key] for key in (*PINS, *SHARED)], self.files]


class Recipes:
    """Reads the recipes of a project's commits."""

    def __init__(self, project: Project, checkouts: Checkouts) -> None:
        self._project, self._checkouts = project, checkouts
        self._read = cache(self._read_file)

    def _read_file(self, commit: str, name: str) -> bytes | None:
        path = self._project.in_repo((self._project.root / name).resolve())
        return self._project.repo.read(commit, path) if path else None

    def _conda_file(self, config: dict[str, Any]) -> str | None:
        uses_conda = self._project.config["environment_type"] in ("conda", "rattler")
        return (config["conda_environment_file"] or "environment.yml") if uses_conda else None

    def _named_files(self, config: dict[str, Any]) -> list[str]:
        names = NAMED_FILE.findall(str([config[key] for key in COMMANDS]))
        return sorted({*names, *filter(None, [self._conda_file(config)])})

    def committed(self, commit: str) -> dict[str, Any]:
        """Return a commit's own pins and commands by key, and the files that they name."""
        config = self._project.config_at(commit)
        if config is None:
            return {}
        names = {*self._named_files(config), *self._named_files(self._project.config)}
        files = {name: content for name in names if (content := self._read(commit, name)) is not None}
        return {**files, **{key: config[key] for key in (*PINS, *COMMANDS)}}

    def differences(self, base: str, head: str) -> list[str]:
        """Return the keys and the files in which two commits differ. All the rest is the working tree's."""
        before, after = self.committed(base), self.committed(head)
        return sorted(key for key in before.keys() & after if before[key] != after[key])

    def recipe(self, commit: str, own: Collection[str]) -> Recipe:
        """Return a commit's recipe, in which the keys and files of `own` are the commit's."""
        project, committed = self._project, self.committed(commit)
        keys = (*PINS, *COMMANDS, *SHARED)
        config = {key: committed[key] if key in own else project.config[key] for key in keys}
        overrides = {key: config[key] for key in keys if config[key] != project.config[key]}
        files = {}
        for name in self._named_files(config):
            path = project.root / name
            in_working_tree = path.read_bytes() if path.is_file() else None
            content = committed.get(name) if name in own or in_working_tree is None else in_working_tree
            if content is not None:
                files[name] = content
                if content != in_working_tree:
                    overrides |= self._pointed_at(commit, name, config | overrides)
        return Recipe(config, files, overrides)

    def _pointed_at(self, commit: str, name: str, config: dict[str, Any]) -> dict[str, Any]:
        """Return the keys that name a file, changed to name the commit's copy."""
        folder = self._project.in_repo(self._project.root) or "."
        if name == self._conda_file(config):
            return {"conda_environment_file": str(self._checkouts.folder_of(commit) / folder / name)}

        def pointed(command: str) -> str:
            # asv checks the commit out there before it runs any command.
            return NAMED_FILE.sub(lambda m: f"{{env_dir}}/project/{folder}/{name}" if m[1] == name else m[0], command)

        commands = {key: config[key] for key in COMMANDS if config[key]}
        return {key: pointed(v) if isinstance(v, str) else list(map(pointed, v)) for key, v in commands.items()}
