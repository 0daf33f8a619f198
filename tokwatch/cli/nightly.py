"""tokwatch nightly"""

import argparse
from pathlib import Path

from msgspec.structs import replace

from tokwatch import machine
from tokwatch.cli._options import add_hub, add_reports, add_selection, conclude, pull_history, push_history, report
from tokwatch.errors import TokwatchError
from tokwatch.gate import find_culprits, new_run, run_gate, save
from tokwatch.measure.lab import Lab
from tokwatch.nightly import earlier_nights, plan_night
from tokwatch.progress import say
from tokwatch.project import Project
from tokwatch.records import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 for a pass, 1 for a regression or changed output, and 2 if it could not judge."
    add_hub(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=Path("site"), help="for the dashboard (default: site)"
    )
    add_selection(parser)
    add_reports(parser)


def run(args: argparse.Namespace) -> int:
    project = Project.load()
    with Lab.open(project, args.budget) as lab:
        night = _night(lab, args)
        return conclude(
            night,
            lambda: save(project, night),
            lambda: report(night, args),
            lambda: push_history(args, project),
            lambda: _dashboard(project, args.out),
        )


def _night(lab: Lab, args: argparse.Namespace) -> Run:
    project = lab.project
    head = project.repo.resolve("HEAD")
    try:
        pull_history(args, project)
        nights = earlier_nights(project.results_dir, machine.describe().name)
        request = plan_night(project.repo, nights, head, args.bench)
    except (TokwatchError, OSError) as error:
        return replace(new_run(project, "nightly", head), cause=f"The baseline is not known. {error}")
    return find_culprits(lab, request, run_gate(lab, request))


def _dashboard(project: Project, out: Path) -> None:
    from tokwatch.dashboard import build_dashboard

    say(f"The dashboard is {build_dashboard(project.results_dir, out, project.root)}")
