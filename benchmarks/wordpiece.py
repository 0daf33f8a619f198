"""BERT, uncased: its normalizer, its pre-tokenizer and WordPiece."""

from .case import ALL_CORES, Library, Work, case
from .workloads import MB, PROSE, a_call_each, decoding_lines, in_batches, lines_of, loaded

BERT = "bert/tokenizer.json"
NEEDS = ["models.WordPiece"]


@case(cache="warm", reads=(BERT, PROSE), needs=NEEDS)
def time_encode(library: Library) -> Work:
    """A call a line: lower-casing, splitting at punctuation and the longest match."""
    return a_call_each(loaded(library, BERT), lines_of("prose", 2 * MB))


@case(cache="warm", reads=(BERT, PROSE), needs=NEEDS, threads=ALL_CORES)
def time_encode_batch(library: Library) -> Work:
    """The same lines, 1,000 a call."""
    return in_batches(loaded(library, BERT), lines_of("prose", 2 * MB))


@case(cache="none", reads=(BERT, PROSE), needs=NEEDS)
def time_decode(library: Library) -> Work:
    """A call a line: joining `##` pieces and cleaning up spaces."""
    return decoding_lines(loaded(library, BERT), lines_of("prose", 3 * MB))
