"""The peak resident memory of a whole fresh process."""

from .case import ALL_CORES, Library, Work, case
from .workloads import LLAMA3, PROBES, PROSE, lines_of, loaded, loading_file, size_of


@case(cache="none", reads=(LLAMA3, *PROBES))
def peakmem_load(library: Library) -> Work:
    """Loading Llama 3, to the end of its first encode."""
    return loading_file(library, LLAMA3)


@case(cache="cold", reads=(LLAMA3, PROSE), threads=ALL_CORES)
def peakmem_batch(library: Library) -> Work:
    """Every line of the corpus in one `encode_batch`, holding all the encodings and their ids."""
    tokenizer, lines = loaded(library, LLAMA3), lines_of("prose")
    return Work(
        lambda: [[encoding.ids for encoding in tokenizer.encode_batch(lines, add_special_tokens=False)]],
        size_of(lines),
        tokenizer,
    )
