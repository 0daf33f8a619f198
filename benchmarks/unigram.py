"""Unigram models, with SentencePiece's precompiled normalizer and Metaspace."""

from .case import Library, Work, case
from .workloads import MB, PROSE, a_call_each, decoding_lines, documents_of, lines_of, loaded

ALBERT = "albert/tokenizer.json"
XLMR = "xlmr/tokenizer.json"
NEEDS = ["models.Unigram"]


@case(cache="warm", reads=(ALBERT, PROSE), needs=NEEDS)
def time_encode(library: Library) -> Work:
    """ALBERT, a call a line: a chain of six normalizers before the model."""
    return a_call_each(loaded(library, ALBERT), lines_of("prose", 2 * MB))


@case(cache="cold", reads=(XLMR, "multilingual.txt"), needs=NEEDS)
def time_encode_multilingual(library: Library) -> Work:
    """XLM-R on documents in many languages: the Viterbi search over 250,002 pieces."""
    return a_call_each(loaded(library, XLMR), documents_of(lines_of("multilingual"))[::4])


@case(cache="none", reads=(ALBERT, PROSE), needs=NEEDS)
def time_decode(library: Library) -> Work:
    """ALBERT, a call a line: the Metaspace decoder."""
    return decoding_lines(loaded(library, ALBERT), lines_of("prose", 3 * MB))
