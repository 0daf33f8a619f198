"""The failures that tokwatch expects, and shows without a traceback."""

import sys
import traceback


class TokwatchError(Exception):
    """Something the user can put right. The message says what went wrong, where, and what to do."""


def show(error: Exception) -> None:
    """Print an expected failure as a line, and any other as a traceback."""
    if isinstance(error, TokwatchError | OSError):
        print(f"tokwatch: {error}", file=sys.stderr)
    else:
        traceback.print_exception(error)
