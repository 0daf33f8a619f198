"""Whose results these are. They need not belong to the project in the current folder."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tokwatch.errors import TokwatchError
from tokwatch.history import History
from tokwatch.privacy import scrub

if TYPE_CHECKING:
    from tokwatch.project import Project


def owner_of(results_dir: Path) -> "Project | None":
    """Return the asv project that lies around a folder and keeps its results there."""
    results_dir = results_dir.resolve()
    if not any(any(folder.glob("asv.conf.json*")) for folder in results_dir.parents):
        return None
    from tokwatch.project import Project  # It loads asv, which is slow.

    try:
        project = Project.load(results_dir)
    except TokwatchError:
        return None  # The page needs nothing of a configuration that cannot be read.
    return project if project.results_dir == results_dir else None


def identity(history: History, owner: "Project | None") -> tuple[str, str]:
    """Return the project's name, and the address to which a commit's hash is appended."""
    folder = os.fsencode(history.results_dir.resolve().name).decode(errors="replace")
    name, commit_url = "asv" if folder == "results" else folder, ""
    if len(runs := history.runs.index[history.runs["kind"] != "peers"]):
        latest = history.record(runs[-1])
        name, commit_url = latest.project or name, latest.commit_url
    if owner:
        name, commit_url = owner.name, scrub(owner.url("show_commit_url")) or commit_url
    # Records come from other people too, and a javascript: address would run.
    return name, commit_url if commit_url.startswith(("https://", "http://")) else ""
