"""The Unigram model: the split of a word whose tokens' scores have the highest sum."""

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memset
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.model import ModelStep
from cython.cimports.tokcore._kernels.primitives import prefetch, prefetch_pages
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    OWN_SPELLING,
    SAME_SPAN,
    U32,
    BufferRef,
    Match,
    MatchRef,
    Path,
    PathRef,
    Postponed,
    PostponedRef,
    RecordRef,
    Size,
    Text,
    Walk,
    WalkRef,
)
from cython.cimports.tokcore._kernels.trie import Trie
from cython.cimports.tokcore._kernels.vocabulary import Vocabulary

# The paths of a huge word are fresh memory, whose page faults would cost as much as the search.
PATHS_PER_BLOCK = cython.declare(Size, 1 << 20)
WALKS_AT_ONCE = cython.declare(Size, 256)
UNKNOWN_PENALTY = cython.declare(cython.double, 10)
# Beyond this, the sentencepiece library shifts its 32-bit sums back to zero.
RECENTRE_BEYOND = cython.declare(cython.double, 100_000)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sort_by_walk(matches: MatchRef, count: Size, walk_count: Size, target: MatchRef) -> cython.void:
    starts = cython.declare(U32[257])
    index: Size
    for index in range(walk_count + 1):
        starts[index] = 0
    for index in range(count):
        starts[matches[index].walk + 1] += 1
    for index in range(walk_count):
        starts[index + 1] += starts[index]
    for index in range(count):
        target[starts[matches[index].walk]] = matches[index]
        starts[matches[index].walk] += 1


def lone_marks(vocabulary: Vocabulary) -> dict[int, int]:
    """Return the id of each ASCII character that is a token, and ends no other token after a letter."""
    follows_letter = cython.declare(cython.bint[256])
    follows_letter[:] = [False] * 256
    record: RecordRef = vocabulary.lexicon.after(cython.NULL)
    while record:
        end: Text = text_of(record) + record.length
        if record.length > 1 and ord("a") <= end[-2] | 0x20 <= ord("z"):
            follows_letter[end[-1]] = True
        record = vocabulary.lexicon.after(record)
    ids = {byte: vocabulary.token_to_id(chr(byte)) for byte in range(128) if not follows_letter[byte]}
    return {byte: id for byte, id in ids.items() if id is not None}


def lowest_score(vocabulary: Vocabulary) -> float:
    lowest: cython.double = INFINITY
    id: Size
    for id in range(vocabulary.id_end):
        lowest = min(lowest, cython.cast(cython.p_double, vocabulary.scores.data)[id])
    return lowest


@cython.final
@cython.cclass
class UnigramStep(ModelStep):
    trie: Trie
    scores: cython.p_double
    unknown_score: cython.double
    float32: cython.bint
    reserved: bytes | None
    reserved_flags: Text

    def configure(self, trie: Trie, lowest: float, float32: bool, reserved: bytes | None) -> None:
        """`reserved` has a flag for each id that text must not match."""
        self.float32 = float32
        self.reserved = reserved
        if reserved is not None:
            self.reserved_flags = reserved
        self.trie = trie
        self.scores = cython.cast(cython.p_double, self.vocabulary.scores.data)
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
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def extend_paths(self, worker: Worker, walks: WalkRef, starts: cython.pointer[PathRef], count: Size) -> cython.void:
        """Offer every token that a walk finds to the path where it ends. `starts` has the path that each sets out from."""
        spare = cython.declare(Path)
        remaining = cython.declare(U32[256])
        index: Size
        for index in range(count if self.float32 else 0):
            remaining[index] = walks[index].end - walks[index].next
        found: BufferRef = cython.address(worker.drafts[self.index].text)
        found.size = 0
        worker.failed |= not self.trie.find_all(walks, count, found)
        matches: MatchRef = cython.cast(MatchRef, worker.room(found, found.size))
        if not worker.proceed(found.size // 4):
            return
        sort_by_walk(cython.cast(MatchRef, found.data), found.size // cython.sizeof(Match), count, matches)
        for index in range(found.size // cython.sizeof(Match)):
            prefetch(self.scores + matches[index].value)
        for index in range(found.size // cython.sizeof(Match)):
            match: Match = matches[index]
            start: PathRef = starts[match.walk]
            if self.float32 and abs(start.score) > RECENTRE_BEYOND:
                self.recentre(start, remaining[match.walk])
            known: cython.bint = match.value >= 0 and not (self.reserved_flags and self.reserved_flags[match.value])
            if not known and index and matches[index - 1].walk == match.walk:
                continue  # only a single character can be unknown
            end: PathRef = start + match.length
            score: cython.double = self.plus(self.scores[match.value] if known else self.unknown_score, start.score)
            better: cython.bint = (end.length == 0) | (score > end.score)
            if not known and better and self.unknown < 0:
                worker.refuse(self.no_unknown)
            # Written either way, since a branch on `better` would be mispredicted.
            end = end if better else cython.address(spare)
            end[0] = Path(score, match.value if known else self.unknown, match.length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def fresh_paths(self, worker: Worker, count: Size) -> PathRef:
        paths: PathRef = cython.cast(
            PathRef, worker.room(cython.address(self.begin(worker).work), count * cython.sizeof(Path))
        )
        cleared: Size = 0
        while cleared < count and worker.proceed(1 + cleared):
            size: Size = min(PATHS_PER_BLOCK, count - cleared) * cython.sizeof(Path)
            if cleared:
                prefetch_pages(paths + cleared, size)
            memset(paths + cleared, 0, size)
            cleared += PATHS_PER_BLOCK
        return paths

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def search(self, worker: Worker, words: PostponedRef, count: Size, texts: Text, paths: PathRef) -> cython.void:
        """Find the best path to each byte of each word. A word has one path more than it has bytes."""
        walks = cython.declare(Walk[256])
        starts = cython.declare(PathRef[256])
        walk_count: Size = 0
        index: Size
        at: Size
        for index in range(count):
            text: Text = texts + words[index].text
            length: Size = words[index].length
            for at in range(length):
                walks[walk_count] = Walk(0, text + at, text + length, 0, 0, walk_count, 0)
                starts[walk_count] = paths + at
                walk_count += text[at] & 0xC0 != 0x80
                if walk_count == WALKS_AT_ONCE:
                    self.extend_paths(worker, walks, starts, walk_count)
                    walk_count = 0
                    if worker.failed:
                        return
            paths += length + 1
        self.extend_paths(worker, walks, starts, walk_count)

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
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def emit_path(self, worker: Worker, text: Text, length: Size, paths: PathRef) -> cython.void:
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

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def tokenize_all(self, worker: Worker, words: PostponedRef, count: Size, texts: Text) -> cython.void:
        base: Size = worker.out.size
        size: Size = count
        index: Size
        for index in range(count):
            size += words[index].length
        paths: PathRef = self.fresh_paths(worker, size)
        if not worker.failed:
            self.search(worker, words, count, texts, paths)
        for index in range(0 if worker.failed else count):
            self.emit_path(worker, texts + words[index].text, words[index].length, paths)
            words[index].end = worker.out.size - base
            paths += words[index].length + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def tokenize(self, worker: Worker, text: Text, length: Size) -> cython.void:
        word: Postponed = Postponed(0, 0, 0, length, False, 0, 0)
        self.tokenize_all(worker, cython.address(word), 1, text)
