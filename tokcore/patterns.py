"""Run the regular expressions of a tokenizer.json, which are written for Oniguruma, on the `regex` library."""

from functools import lru_cache
from itertools import chain
from operator import eq
from time import process_time
from typing import TYPE_CHECKING

from tokcore.errors import EncodeError, FormatError

if TYPE_CHECKING:
    import regex

# Ordinary split patterns need about a hundredth of this.
BASE_SECONDS = 2.0
SECONDS_PER_CHARACTER = 20e-6


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Compile `pattern` so that it matches what it matches in tokenizers 0.23."""
    import regex

    from tokcore._oniguruma.syntax import translate

    try:
        return regex.compile(translate(pattern), regex.VERSION1, cache_pattern=False)
    except regex.error as error:
        cause = str(error).partition(" at position")[0]  # That position is one in the translation.
        raise FormatError(f"The pattern {pattern!r} is not valid: {cause}.") from None
    except RecursionError:
        raise FormatError(f"The pattern {pattern[:40]!r}… is nested too deeply.") from None


def find_spans(compiled: "regex.Pattern[str]", text: str) -> list[int]:
    """Return the start and end of each match in turn, in characters. An empty text has no match."""
    if not text:
        return []
    from regex import Match

    seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
    try:
        # Releasing the GIL around each match would cost more than a typical match does.
        spans = list(chain.from_iterable(map(Match.span, compiled.finditer(text, concurrent=False, timeout=seconds))))
        bounds = iter(spans)
        return _search_in_turn(compiled, text, seconds) if any(map(eq, bounds, bounds)) else spans
    except (TimeoutError, MemoryError):
        raise EncodeError(
            f"A pattern of this tokenizer was stopped while backtracking over {len(text):,} characters. "
            "Remove its nested or overlapping repeats, such as (a+)+."
        ) from None


def _search_in_turn(compiled: "regex.Pattern[str]", text: str, seconds: float) -> list[int]:
    """Follow Oniguruma's rule for empty matches: drop one that touches the last match, and never retry there."""
    deadline = process_time() + seconds
    spans: list[int] = []
    position = 0
    while position <= len(text):
        match = compiled.search(text, position, concurrent=False, timeout=max(deadline - process_time(), 0))
        if match is None:
            break
        start, end = match.span()
        if start < end or not spans or spans[-1] != end:
            spans += start, end
        position = end + (start == end)
    return spans
