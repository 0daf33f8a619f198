"""What a case is called."""

import re
from collections.abc import Sequence

FIELD = "{}"
QUOTED = re.compile(r"""(['"])(.*)\1""", re.DOTALL)


def label(benchmark: str, params: Sequence[str] = (), pretty_name: str | None = None) -> str:
    """Return a case's label from asv's name for it, the reprs of its parameters, and its `pretty_name`.

    >>> label("text.time_split", ["'en'", "10"])
    'text.time_split(en, 10)'
    >>> label("text.time_split", ["'en'", "10"], "split/{}-{}")
    'split/en-10'
    """
    name = pretty_name or benchmark
    values = [quoted[2] if (quoted := QUOTED.fullmatch(param)) else param for param in params]
    first, *rest = name.split(FIELD)
    if len(rest) == len(values):
        return first + "".join(value + text for value, text in zip(values, rest, strict=True))
    return f"{name}({', '.join(values)})" if values else name
