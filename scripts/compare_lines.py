"""Time `encode_ids` against tokenizers 0.23.3, a line a call, on a corpus that is new to both, and then again.

python -m scripts.compare_lines [FILE]
"""

import gc
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tokenizers

import tokcore
from benchmarks import inputs
from scripts.compare_calls import each, seconds

LINES_PER_TURN = 20_000


def race(model: str, lines: list[str]) -> Iterator[float]:
    path = str(inputs.path(f"{model}/tokenizer.json"))
    ours, theirs = tokcore.Tokenizer.from_file(path).encode_ids, tokenizers.Tokenizer.from_file(path).encode
    for _ in range(2):
        ours_s = theirs_s = 0.0
        for start in range(0, len(lines), LINES_PER_TURN):
            turn = partial(each, items=lines[start : start + LINES_PER_TURN])
            ours_s += seconds(turn(ours))
            theirs_s += seconds(turn(lambda line: theirs(line).ids))
        yield theirs_s / ours_s


if __name__ == "__main__":
    text = Path(sys.argv[1]).read_text(encoding="utf-8-sig") if sys.argv[1:] else inputs.corpus("prose")
    gc.disable()  # as under asv
    for name in ("gpt2", "llama3"):
        cold, warm = race(name, text.splitlines())
        print(f"{name}: {cold:.1f}x from an empty cache, {warm:.1f}x with a warm one")
