"""The versions of the benchmark suite: the working tree's, and those of the commits that are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from tokwatch.measure.checkouts import Checkouts
from tokwatch.project import Project


@dataclass(frozen=True)
class Suite:
    """One version of the suite. Two with the same files are equal."""

    files: frozenset[tuple[str, str]] | None  # Paths and object ids. None where no commit has just these.
    folder: Callable[[], Path] = field(compare=False)  # It is checked out only if it is needed.


@dataclass(frozen=True)
class Versions:
    """The suites that one comparison may use."""

    preferred: tuple[Suite, ...]  # Those to run on both sides, the best first. Head's own is among them.
    head: Suite
    base: Suite | None


class Suites:
    """Finds the versions of a project's suite."""

    def __init__(self, project: Project, checkouts: Checkouts) -> None:
        self._project, self._checkouts = project, checkouts
        self._path = project.in_repo(project.benchmark_dir)
        self.at = cache(self._at)

    @cached_property
    def is_edited(self) -> bool:
        """Whether the working tree's suite differs from that of the commit which is checked out."""
        edits = self._project.repo.edits([f":(literal){self._path}"]) if self._path else []
        return any("__pycache__" not in path for path in edits)

    @cached_property
    def _working_tree(self) -> Suite:
        committed = None if self.is_edited or not self._path else self.at("HEAD")
        return Suite(committed.files if committed else None, lambda: self._project.benchmark_dir)

    def _at(self, commit: str) -> Suite | None:
        """Return a commit's suite, if it has one. It may lie where the working tree's does not."""
        project = self._project
        config = project.config_at(commit) or project.config
        path = self._path and project.in_repo((project.root / config["benchmark_dir"]).resolve())
        if not path or not (files := project.repo.files(commit, [f":(literal){path}"])):
            return None
        return Suite(frozenset(files.items()), cache(partial(self._check_out, commit, path)))

    def _check_out(self, commit: str, path: str) -> Path:
        folder, ours = self._checkouts.folder_of(commit) / path, self._project.benchmark_dir
        # Inputs that were downloaded or generated are in no commit, and an older suite needs them too.
        tracked = {
            self._project.repo.path / name for name in self._project.repo.files("HEAD", [f":(literal){self._path}"])
        }
        for file in ours.rglob("*"):
            link = folder / file.relative_to(ours)
            if file.suffix not in (".py", ".pyc") and file.is_file() and file not in tracked and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
        return folder

    def versions(self, base: str, head: str, later: Sequence[str] = ()) -> Versions:
        """Return the suites for comparing two commits. Those of `later` commits are preferred to head's."""
        repo, tree = self._project.repo, self._working_tree
        at_base, at_head = self.at(base), self.at(head)
        if at_base is None and at_head is None:  # The suite is kept apart from the project, or is newer than both.
            return Versions((tree,), tree, tree)
        if at_head is None or at_head == tree or head == repo.find("HEAD"):
            at_head = tree
        others = [suite for suite in (*map(self.at, later), at_head) if suite and suite != tree]
        # As under asv, the working tree's comes first, unless it knows nothing of head.
        tree_first = self.is_edited or at_head == tree or repo.is_ancestor(head, "HEAD")
        preferred = dict.fromkeys([tree, *others] if tree_first else [*others, tree])
        return Versions(tuple(preferred), at_head, tree if at_base == tree else at_base)
