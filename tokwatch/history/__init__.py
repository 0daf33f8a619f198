"""One table of everything measured, from run records and asv's files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokwatch.history.load import History, load_history

__all__ = ["History", "load_history"]


def __getattr__(name: str) -> Any:
    """Load pandas only for those who want the table: the gate and the Hub need just the files."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tokwatch.history import load

    return getattr(load, name)
