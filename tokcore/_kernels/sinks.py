"""Last steps that keep the words themselves: to show them, or to count them for a trainer."""

from typing import Any

import cython
from cython.cimports.tokcore._kernels.chars import as_str
from cython.cimports.tokcore._kernels.steps import Step, Worker
from cython.cimports.tokcore._kernels.structs import U32, Origins, RecordRef, Size, Text


@cython.final
@cython.cclass
class WordTracer(Step):
    """Keeps each word with the bytes of the input that it came from. For one thread and one traced run."""

    words = cython.declare(list, visibility="readonly")

    def __init__(self) -> None:
        self.words: list[Any] = []

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(check=False)
    def note(self, text: Text, length: Size, start: U32, end: U32) -> cython.void:
        self.words.append((as_str(text, length), start, end))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        self.note(text, length, origins[0] if origins else 0, origins[length - 1] >> 32 if origins else 0)


@cython.final
@cython.cclass
class WordTally(Step):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        record: RecordRef = worker.counts.insert(text, length)
        if record:
            record.value += 1
        else:
            worker.failed = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def accept(self, worker: Worker, id: U32, text: Text, length: Size, origins: Origins) -> cython.void:
        self.run(worker, text, length, origins)
