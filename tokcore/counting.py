"""Count the words of a corpus as a tokenizer's model would see them."""

from tokcore._kernels.batch import process_all
from tokcore._kernels.lexicon import Lexicon
from tokcore._kernels.sinks import LineSplitter, WordTally, total_counts
from tokcore.cuts import CHARWISE
from tokcore.planning import Step, cutting, plan

# Lines go to the threads in bundles of this size, which spares making a string for each.
BUNDLE_CHARS = 1 << 14


class WordCounter:
    def __init__(self, steps: list[Step]) -> None:
        self._splitter = cutting(LineSplitter(), preserves=CHARWISE)
        self._pipeline = plan([self._splitter, *steps, WordTally()])

    def add(self, texts: list[str]) -> None:
        self._splitter.enabled = False
        process_all(self._pipeline, tuple(texts))

    def add_lines(self, block: str) -> None:
        """Count each line, with its line feed, as a text."""
        bundles = []
        start = 0
        while start < len(block):
            end = block.find("\n", start + BUNDLE_CHARS) + 1 or len(block)
            bundles.append(block[start:end])
            start = end
        self._splitter.enabled = True
        process_all(self._pipeline, tuple(bundles))

    def counts(self) -> Lexicon:
        totals: Lexicon = total_counts(self._pipeline.workers)
        return totals
