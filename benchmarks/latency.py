"""Llama 3 on what one request brings. A sample is many different requests, so divide by their number."""

from itertools import cycle, islice

from .case import Library, Work, case
from .workloads import LLAMA3, MB, PROSE, a_call_each, batched, lines_of, loaded

CHINESE = "chinese.txt"


@case(cache="warm", reads=(LLAMA3, PROSE))
def time_english(library: Library) -> Work:
    """100,000 strings of up to four words."""
    strings = (" ".join(line.split()[:4]) for line in cycle(lines_of("prose", 3 * MB)))
    return a_call_each(loaded(library, LLAMA3), list(islice(strings, 100_000)))


@case(cache="warm", reads=(LLAMA3, CHINESE))
def time_chinese(library: Library) -> Work:
    """50,000 interface messages, of about nine characters each."""
    return a_call_each(loaded(library, LLAMA3), list(islice(cycle(lines_of("chinese")), 50_000)))


@case(cache="warm", reads=(LLAMA3, PROSE, CHINESE))
def time_mixed(library: Library) -> Work:
    """800 texts of about 5 kB, with English and Chinese on every line."""
    lines = map(" ".join, zip(cycle(lines_of("prose", 3 * MB)), cycle(lines_of("chinese"))))
    texts = ["\n".join(batch) for batch in batched(list(islice(lines, 800 * 93)), 93)]
    return a_call_each(loaded(library, LLAMA3), texts)
