"""`tokwatch notify` against a stand-in for GitHub on the loopback interface, and the workflows' own rules."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from tests.gate.toy import ROOT
from tokwatch.cli import main
from tokwatch.github import BOT, MARKER

WORKFLOWS = {
    name: ROOT / f".github/workflows/{name}.yml"
    for name in ("nightly", "pull-request", "pull-request-comment", "backfill")
}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        path, query = url.path.removeprefix("/repos/us/project/"), parse_qs(url.query)
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        items = self.server.items
        if self.command == "GET":
            found = [item for item in items if item["in"] == path and item["state"] == "open"]
            page, size = int(query["page"][0]), int(query["per_page"][0])
            reply = found[(page - 1) * size : page * size]
        elif self.command == "POST":
            reply = add(items, path, BOT, **fields)
        else:
            reply = items[int(path.rpartition("/")[2])]
            reply.update(fields)
        self.send_response(200 if self.headers["Authorization"] == "Bearer stand-in" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


def add(items, place, author, **fields):
    number = len(items)
    items.append(
        {"in": place, "id": number, "number": number, "state": "open", "html_url": "", "user": {"login": author}}
    )
    items[-1].update(fields)
    return items[-1]


@pytest.fixture
def items(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.items = []
        url = f"http://127.0.0.1:{server.server_port}"
        variables = {"API_URL": url, "SERVER_URL": url, "REPOSITORY": "us/project", "TOKEN": "stand-in", "RUN_ID": "1"}
        for name, value in variables.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.items
        server.shutdown()


def test_one_issue_is_opened_updated_and_closed(items, tmp_path):
    report = tmp_path / "report.md"
    assert main(["notify", "issue", str(report), "--job-result", "success"]) == 0
    assert items == []
    main(["notify", "issue", str(report)])
    assert "ended without a report" in items[0]["body"]
    report.write_text("Second night")
    main(["notify", "issue", str(report)])
    assert [item["body"].endswith("Second night") for item in items] == [True]
    main(["notify", "issue", str(report), "--job-result", "success"])
    assert items[0]["state"] == "closed"


def test_one_comment_is_kept_on_the_right_pull_request(items, tmp_path, monkeypatch):
    add(items, "pulls", "ann", head={"sha": "other"})
    add(items, "pulls", "ann", head={"sha": "abc"})
    for _ in range(120):
        add(items, "issues/1/comments", "ann", body=f"{MARKER} quoted")
    source = {"head_repository": {"owner": {"login": "ann"}}, "head_branch": "b", "head_sha": "abc"}
    (tmp_path / "event.json").write_text(
        json.dumps({"workflow_run": {**source, "html_url": "", "conclusion": "failure"}})
    )
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    for text in ("First", "Second @everyone" + "x" * 70_000):
        (tmp_path / "report.md").write_text(text)
        # Without site-packages, as in the workflow.
        subprocess.run(
            [sys.executable, "-S", "-m", "tokwatch", "notify", "comment", tmp_path / "report.md"], cwd=ROOT, check=True
        )
    (ours,) = [item for item in items if item["user"]["login"] == BOT]
    assert ours["in"] == "issues/1/comments"
    assert "Second" in ours["body"]
    assert "@everyone" not in ours["body"]
    assert len(ours["body"]) <= 65_536


def test_a_refusal_is_an_error(items, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    assert main(["notify", "issue", "report.md"]) == 2
    assert "401" in capsys.readouterr().err


@pytest.mark.parametrize("path", WORKFLOWS.values(), ids=WORKFLOWS)
def test_workflows_expand_nothing_in_a_shell_and_measure_without_write_access(path):
    workflow = yaml.safe_load(path.read_text())
    for job in workflow["jobs"].values():
        commands = " ".join(step.get("run", "") for step in job["steps"])
        assert "${{" not in commands
        if re.search("tokwatch (gate|nightly|backfill)", commands):
            assert job.get("permissions", workflow["permissions"]) == {"contents": "read"}


def test_no_secret_is_within_reach_of_a_fork():
    for name in ("pull-request", "pull-request-comment"):
        assert not re.search(r"secrets\.|pull_request_target|\bref:", WORKFLOWS[name].read_text())
