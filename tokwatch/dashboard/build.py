"""From a results folder to a static site."""

import re
import sys
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

import jinja2
import msgspec
from plotly.offline import get_plotlyjs

from tokwatch.dashboard import feed
from tokwatch.dashboard.identity import identity, owner_of
from tokwatch.dashboard.machine import COMMITS_PER_BLOCK, machine_names, write_machine
from tokwatch.dashboard.races import write_races
from tokwatch.dashboard.site import Site, open_site
from tokwatch.history import load_history
from tokwatch.privacy import scrub
from tokwatch.report.text import one_line
from tokwatch.steps import find_steps

DEFAULT_OUT_DIR = Path("site")
STYLES = ["base", "widgets", "overview", "chart", "tables"]
VIEWS = ["overview", "case", "compare", "heatmap", "steps", "peers"]
SCRIPTS = ["dom", "format", "data", "route", "export", "widgets", "chart", *(f"views/{view}" for view in VIEWS), "app"]
NOT_IN_XML = re.compile("[\ufffe\uffff]")


def build_dashboard(results_dir: Path, out_dir: Path = DEFAULT_OUT_DIR, project_dir: Path = Path()) -> Path:
    """Write the site and return its index.html. Commits are looked up in the repository at `project_dir`."""
    with open_site(out_dir) as site:
        owner = owner_of(results_dir)
        history = load_history(results_dir, owner.root if owner else project_dir)
        for damage in history.skipped:
            print(f"tokwatch: skipped: {one_line(str(damage))}", file=sys.stderr)
        steps = find_steps(history)
        machines = [
            write_machine(site, history, name, [step for step in steps if step.machine == name])
            for name in machine_names(history)
        ]
        if not machines:
            print(f"tokwatch: there are no results in {results_dir}. The page says what to run.", file=sys.stderr)
        project, commit_url = identity(history, owner)
        data = {
            "project": project,
            "commit_url": commit_url,
            "plotly": site.add_asset("plotly.js", get_plotlyjs().encode()),
            "commits_per_block": COMMITS_PER_BLOCK,
            "machines": [{"name": machine.name, "file": site.add_data("machine", machine)} for machine in machines],
            # In the page itself, so that the verdict waits for no other file.
            "newest": machines[0] if machines else None,
            "races": write_races(site, history),
        }
        built = datetime.now(UTC).replace(microsecond=0)
        loader = jinja2.FileSystemLoader(_page_dir() / "templates")
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        page = templates.get_template("index.html").render(
            site=msgspec.json.decode(msgspec.json.encode(data)),  # The round trip turns NaN into null.
            style=_bundle(site, "styles", STYLES, ".css"),
            script=_bundle(site, "scripts", SCRIPTS, ".js"),
            skipped=[scrub(str(damage)) for damage in history.skipped],
            built=built,
        )
        entries = feed.entries(history, steps, project)
        atom = templates.get_template("feed.xml").render(
            id=feed.lasting_id(project),
            project=one_line(project),
            updated=entries[0].updated if entries else built,
            entries=entries,
        )
        return site.publish(page, NOT_IN_XML.sub("\ufffd", atom))


def _page_dir() -> Path:
    """Return dashboard/, which lies beside this package in a checkout and inside it once installed."""
    package = Path(str(resources.files("tokwatch")))
    return package / "page" if (package / "page").is_dir() else package.parent / "dashboard"


def _bundle(site: Site, folder: str, names: list[str], suffix: str) -> str:
    """Join files into one request."""
    parts = [(_page_dir() / folder / f"{name}{suffix}").read_bytes() for name in names]
    return site.add_asset(f"page{suffix}", b"\n".join(parts))
