"""Four threads of the caller's, sharing one tokenizer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .case import Library, Work, case
from .workloads import BATCH_LINES, LLAMA3, MB, PROSE, documents_of, lines_of, loaded, size_of

CALLERS = 4


@case(cache="warm", reads=(LLAMA3, PROSE), threads=CALLERS)
def time_llama3(library: Library) -> Work:
    """Each thread encodes documents of its own, 1,000 joined lines a call: locks, and time spent holding the GIL."""
    tokenizer, documents = loaded(library, LLAMA3), documents_of(lines_of("prose", 4 * MB), BATCH_LINES)
    shares = [documents[caller::CALLERS] for caller in range(CALLERS)]

    def encode_share(share: Sequence[str]) -> list[list[int]]:
        return [tokenizer.encode(document, add_special_tokens=False).ids for document in share]

    def run() -> list[list[list[int]]]:
        with ThreadPoolExecutor(CALLERS) as pool:
            return list(pool.map(encode_share, shares))

    return Work(run, size_of(documents), tokenizer)
