"""tokwatch notify"""

import argparse
import json
import os
from pathlib import Path

from tokwatch.errors import TokwatchError
from tokwatch.github import GitHub

NO_REPORT = "### COULD NOT JUDGE: the run ended without a report\n"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("where", choices=("issue", "comment"), help="the night's issue, or the pull request's comment")
    parser.add_argument("report", metavar="FILE", type=Path, help="what --markdown wrote")
    parser.add_argument("--job-result", metavar="RESULT", default="failure", help='"success" closes the issue')


def run(args: argparse.Namespace) -> int:
    github = GitHub.from_environment()
    report = args.report.read_text(encoding="utf-8-sig", errors="replace") if args.report.is_file() else NO_REPORT
    if args.where == "issue":
        link = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
        print(
            github.update_issue(
                f"[The run]({link}) ended in {args.job_result}.\n\n{report}", args.job_result == "success"
            )
        )
        return 0
    # Which pull request it is comes from GitHub's event, never from files that the pull request's code wrote.
    source = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("workflow_run")
    if source is None:
        raise TokwatchError("`tokwatch notify comment` must run in a workflow that is triggered by workflow_run.")
    owner = source["head_repository"]["owner"]["login"]
    body = f"[The run]({source['html_url']}) ended in {source['conclusion']}.\n\n{report}"
    print(github.update_comment(body, owner, source["head_branch"], source["head_sha"]))
    return 0
