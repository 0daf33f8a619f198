"""Measure the dashboard on a long invented history: `python -m scripts.dashboard_scale FOLDER`.

The records are written into FOLDER the first time, and used again after that.
"""

import argparse
import importlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from scripts.screenshot import DRAWN, launch_chromium

VIEWS = ["#/", "#/case/group-0/case-0", "#/compare", "#/heatmap", "#/steps"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the dashboard on a long invented history.")
    parser.add_argument("results", type=Path, metavar="FOLDER")
    parser.add_argument("--commits", type=int, default=5000)
    parser.add_argument("--cases", type=int, default=100)
    args = parser.parse_args()
    if not args.results.exists():
        # By name, since the tests have no annotations for mypy to follow.
        importlib.import_module("tests.dashboard.nights").long_story(args.commits, args.cases).write(args.results)

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", "tokwatch", "dashboard", "--results", args.results, "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000  # Linux counts in kB.
        site_mb = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        print(f"build: {time.perf_counter() - started:.1f} s, {peak_mb:.0f} MB at its peak, {site_mb:.0f} MB written")
        with sync_playwright() as playwright:
            browser = launch_chromium(playwright)
            for view in VIEWS:
                page = browser.new_page()
                page.goto(Path(folder, "index.html").as_uri() + view, wait_until="commit")
                drawn_ms = page.wait_for_function(f"() => document.querySelector('{DRAWN}') && performance.now()")
                print(f"{view}: {drawn_ms.json_value():.0f} ms")
                page.close()


if __name__ == "__main__":
    main()
