"""The failures that tokwatch expects, and shows without a traceback."""


class TokwatchError(Exception):
    """Something the user can put right. The message says what went wrong, where, and what to do."""
