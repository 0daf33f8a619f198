"""Count the words of a corpus as a tokenizer's model would see them."""

from io import StringIO

from tokcore._kernels.batch import process_all
from tokcore._kernels.lexicon import Lexicon
from tokcore._kernels.sinks import WordTally
from tokcore.planning import Step, plan


class WordCounter:
    def __init__(self, steps: list[Step]) -> None:
        self._pipeline = plan([*steps, WordTally()])

    def add(self, texts: list[str]) -> None:
        process_all(self._pipeline, tuple(texts))

    def add_lines(self, block: bytes) -> None:
        """Count each line, with its line feed, as a text."""
        self.add(StringIO(block.decode(), newline="\n").readlines())

    def counts(self) -> dict[str, int]:
        total = Lexicon()
        for worker in self._pipeline.workers:
            total.add_counts(worker.counts)
        return total.to_dict()
