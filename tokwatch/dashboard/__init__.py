"""Fill the page in dashboard/ from a results folder. docs/dashboard.md describes what it shows."""

from tokwatch.dashboard.build import DEFAULT_OUT_DIR, build_dashboard

__all__ = ["DEFAULT_OUT_DIR", "build_dashboard"]
