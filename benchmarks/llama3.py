"""Llama 3: a vocabulary of 128,256 ids, its own split pattern, and `ignore_merges`."""

from .case import ALL_CORES, Library, Work, case
from .workloads import KB, LLAMA3, MB, PROSE, a_call_each, ids_a_call_each, in_batches, lines_of, loaded, size_of

READS = (LLAMA3, PROSE)


@case(cache="warm", reads=READS)
def time_encode(library: Library) -> Work:
    """A call a line, reading `.ids`: what code written for `tokenizers` does."""
    return a_call_each(loaded(library, LLAMA3), lines_of("prose", 2 * MB))


@case(cache="warm", reads=READS, threads=ALL_CORES)
def time_encode_batch(library: Library) -> Work:
    """1,000 lines a call, reading each `.ids`."""
    return in_batches(loaded(library, LLAMA3), lines_of("prose", 2 * MB))


@case(cache="warm", reads=READS, needs=["Tokenizer.encode_ids"])
def time_encode_fast(library: Library) -> Work:
    """`encode_ids`, a call a line: the quickest way from a string to a list."""
    return ids_a_call_each(loaded(library, LLAMA3), lines_of("prose", 2 * MB))


@case(cache="warm", reads=READS, threads=ALL_CORES)
def time_encode_char_offsets(library: Library) -> Work:
    """One batch, reading each `.offsets`: alignment tracking."""
    tokenizer, lines = loaded(library, LLAMA3), lines_of("prose", 500 * KB)
    return Work(
        lambda: (encoding.offsets for encoding in tokenizer.encode_batch(lines, add_special_tokens=False)),
        size_of(lines),
        tokenizer,
    )
