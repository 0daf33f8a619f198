"""The Unigram model: the split of a word whose tokens' scores have the highest sum."""

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.tokcore._kernels.chars import read_char
from cython.cimports.tokcore._kernels.model import ModelStep
from cython.cimports.tokcore._kernels.primitives import prefetch_pages
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    OWN_SPELLING,
    SAME_SPAN,
    U32,
    DraftRef,
    Path,
    PathRef,
    Size,
    Symbol,
    SymbolRef,
    Text,
)
from cython.cimports.tokcore._kernels.trie import Trie

# The paths of a huge word are fresh memory, whose page faults would cost as much as the search.
PATHS_PER_BLOCK = cython.declare(Size, 1 << 20)
UNKNOWN_PENALTY = cython.declare(cython.double, 10)
# Beyond this, the sentencepiece library shifts its 32-bit sums back to zero.
RECENTRE_BEYOND = cython.declare(cython.double, 100_000)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def offer(path: PathRef, score: cython.double, id: U32, length: U32) -> cython.bint:
    better: cython.bint = path.length == 0 or score > path.score
    if better:
        path[0] = Path(score, id, length)
    return better


@cython.final
@cython.cclass
class UnigramStep(ModelStep):
    trie: Trie
    scores: cython.p_double
    unknown_score: cython.double
    float32: cython.bint
    reserved: bytes | None
    reserved_flags: Text

    def configure(self, trie: Trie, float32: bool, reserved: bytes | None) -> None:
        """`reserved` has a flag for each id that text must not match."""
        self.float32 = float32
        self.reserved = reserved
        if reserved is not None:
            self.reserved_flags = reserved
        self.trie = trie
        self.scores = cython.cast(cython.p_double, self.vocabulary.scores.data)
        lowest: cython.double = INFINITY
        id: Size
        for id in range(self.vocabulary.id_end):
            lowest = min(lowest, self.scores[id])
        self.unknown_score = lowest - UNKNOWN_PENALTY

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def plus(self, one: cython.double, other: cython.double) -> cython.double:
        return cython.cast(cython.float, one) + cython.cast(cython.float, other) if self.float32 else one + other

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def recentre(self, paths: PathRef, remaining: Size) -> cython.void:
        shift: cython.double = -paths[0].score
        at: Size
        for at in range(min(remaining, self.vocabulary.longest) + 1):
            paths[at].score = self.plus(paths[at].score, shift)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def drop_reserved(self, found: SymbolRef, count: Size) -> Size:
        kept: Size = 0
        index: Size
        for index in range(count):
            found[kept] = found[index]
            kept += not self.reserved_flags[found[index].id]
        return kept

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def search(self, worker: Worker, text: Text, length: Size, paths: PathRef, found: SymbolRef) -> cython.void:
        at: Size
        index: Size
        cleared: Size = 0
        while cleared <= length and worker.proceed(1 + cleared):
            end: Size = min(cleared + PATHS_PER_BLOCK, length + 1)
            if cleared:
                prefetch_pages(paths + cleared, (end - cleared) * cython.sizeof(Path))
            for at in range(cleared, end):
                paths[at] = Path(0, 0, 0)
            cleared = end
        at = 0
        while at < length and worker.proceed(1):
            width: Size = read_char(text + at).width
            count: Size = self.trie.matches(text, at, length, found)
            if self.reserved_flags:
                count = self.drop_reserved(found, count)
            if self.float32 and abs(paths[at].score) > RECENTRE_BEYOND:
                self.recentre(paths + at, length - at)
            for index in range(count):
                token: Symbol = found[index]
                offer(paths + token.end, self.plus(self.scores[token.id], paths[at].score), token.id, token.end - at)
            if count == 0 or found[0].end != at + width:
                taken: cython.bint = offer(
                    paths + at + width, self.plus(self.unknown_score, paths[at].score), self.unknown, width
                )
                if taken and self.unknown < 0:
                    worker.refuse(self.no_unknown)
            at += width

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def emit_unmatched(self, worker: Worker, text: Text, length: Size) -> cython.void:
        id: Size = self.vocabulary.id_of(text, length)
        at: Size
        if id >= 0 and not (self.reserved_flags and self.reserved_flags[id]):
            self.emit(worker, id, length, 0)
        elif self.can_fall_back(text, length):
            for at in range(length):
                self.emit(worker, self.fallback_ids[text[at]], length, SAME_SPAN if at else 0)
        else:
            self.emit_unknown(worker, length, OWN_SPELLING)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def tokenize(self, worker: Worker, text: Text, length: Size) -> cython.void:
        draft: DraftRef = self.begin(worker)
        paths: PathRef = cython.cast(
            PathRef, worker.room(cython.address(draft.work), (length + 1) * cython.sizeof(Path))
        )
        found: SymbolRef = cython.cast(
            SymbolRef, worker.room(cython.address(draft.text), 8 * self.vocabulary.longest + 8)
        )
        if not worker.failed:
            self.search(worker, text, length, paths, found)
        if worker.failed:
            return
        # Turn the best path round, so that each token is noted where it starts.
        at: Size = length
        token: Path = paths[at]
        while at:
            at -= token.length
            token, paths[at] = paths[at], token
        while at < length:
            end: Size = at + paths[at].length
            if paths[at].id == self.unknown:
                while end < length and paths[end].id == self.unknown:
                    end += paths[end].length
                self.emit_unmatched(worker, text + at, end - at)
            else:
                self.emit(worker, paths[at].id, end - at, 0)
            at = end
