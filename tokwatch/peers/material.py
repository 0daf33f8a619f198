"""The models and corpora of a race. They are the pinned inputs of the checkout's suites."""

import contextlib
import functools
import hashlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tokwatch.errors import TokwatchError
from tokwatch.peers.worker.calls import Model

FEWEST_LINES = 100


class _Split(msgspec.Struct):
    pattern: dict[str, str] = {}
    pretokenizers: list["_Split"] = []


class _Pipeline(msgspec.Struct):
    pre_tokenizer: _Split


class Material:
    def __init__(self, checkout: Path) -> None:
        if not (checkout / "benchmarks" / "inputs" / "pins.toml").is_file():
            raise TokwatchError(f"{checkout} is not a checkout of tokcore, whose pinned inputs the race needs.")
        sys.path.insert(0, str(checkout))
        self._inputs: Any = importlib.import_module("benchmarks.inputs")
        self._texts: dict[str, str] = {}
        self.model = functools.cache(self._model)

    def add_corpus(self, source: str) -> str:
        """Read a pinned corpus or a file, and return its label. A label shows no folder."""
        with self._as_our_errors():
            if source in self._inputs.CORPORA and not (source == "prose" and self._inputs.own_prose()):
                label, text = source, self._inputs.corpus(source)
            else:
                file = self._inputs.own_prose() if source == "prose" else Path(source)
                if not file.is_file():
                    raise TokwatchError(f"{source} is neither a file nor one of {', '.join(self._inputs.CORPORA)}.")
                label, text = file.name, self._inputs.read_text(file)
        if sum(1 for line in text.split("\n") if line.strip()) < FEWEST_LINES:
            raise TokwatchError(
                f"{source} has fewer than {FEWEST_LINES} lines of text: too little to cut into samples."
            )
        if self._texts.setdefault(label, text) != text:
            raise TokwatchError(f"Two corpora are called {label}. Rename one, so that the results tell them apart.")
        return label

    def text(self, label: str) -> str:
        return self._texts[label if label in self._texts else self.add_corpus(label)]

    def hashes(self, model: str | None, corpus: str) -> dict[str, str]:
        hashes = {corpus: hashlib.sha256(self.text(corpus).encode()).hexdigest()}
        return hashes | ({model: self._inputs.sha256(f"{model}/tokenizer.json")} if model else {})

    def _model(self, name: str | None) -> Model:
        if name is None:
            return {}
        if name not in self._inputs.MODELS:
            raise TokwatchError(f"There is no model called {name!r}. The models are {', '.join(self._inputs.MODELS)}.")
        with self._as_our_errors():
            paths = [self._inputs.path(file) for file in self._inputs.NAMES if file.startswith(f"{name}/")]
        model = {path.name: str(path) for path in paths}
        if "tokenizer.model" in model:  # A file of ranks does not say how to split.
            pipeline = msgspec.json.decode(Path(model["tokenizer.json"]).read_bytes(), type=_Pipeline)
            model["pattern"] = pipeline.pre_tokenizer.pretokenizers[0].pattern["Regex"]
        return model

    @contextlib.contextmanager
    def _as_our_errors(self) -> Iterator[None]:
        try:
            yield
        except self._inputs.InputError as error:
            raise TokwatchError(str(error)) from error
