"""The fast path: cut text where no token can span the cut, and look each chunk up in the cache.

Only a chunk that is new goes through the steps that follow, so this one loop speeds up every kind of model.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokcore._kernels.cache import (
    expect_chunks,
    list_new_chunks,
    recall_chunks,
    worth_caching,
)
from cython.cimports.tokcore._kernels.primitives import bytes_between, lowest_bit
from cython.cimports.tokcore._kernels.steps import Step, Worker
from cython.cimports.tokcore._kernels.structs import (
    CHUNK,
    INLINE_VALUES,
    LEARNED_AT_ONCE,
    U8,
    U32,
    U64,
    Origins,
    Size,
    Span,
    Text,
    U32s,
)

from tokcore.cuts import Cut

WINDOW = cython.declare(Size, 33 * 61)
# Enough of the window before to hold a short chunk that began there.
MARGIN = cython.declare(Size, 16)
STRIDE = cython.declare(Size, 61)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def positions_of(block: Text, byte: U8) -> U64:
    return bytes_between(block, byte, byte, 0)


@cython.final
@cython.cclass
class ChunkCache(Step):
    # Each kind of cut is a mask of all ones or all zeros, so that choosing costs no branch.
    before_space: U64
    around_newline: U64
    before_last_newline: U64
    after_last_newline: U64
    after_letter: U64
    after_marks: U64

    def __init__(self, cuts: int, learns: bool) -> None:
        self.learns = learns
        self.before_space = 2**64 - 1 if cuts & Cut.BEFORE_SPACE else 0
        self.around_newline = 2**64 - 1 if cuts & Cut.AROUND_NEWLINE else 0
        self.before_last_newline = 2**64 - 1 if cuts & Cut.BEFORE_LAST_NEWLINE else 0
        self.after_last_newline = 2**64 - 1 if cuts & Cut.AFTER_LAST_NEWLINE else 0
        self.after_letter = 2**64 - 1 if cuts & Cut.AFTER_LETTER else 0
        self.after_marks = 2**64 - 1 if cuts & Cut.AFTER_MARKS else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cuts_in(self, block: Text) -> U64:
        """Return a bit for each of the STRIDE bytes that starts a chunk. Reads two bytes before them, and one after."""
        block -= 2
        letters: U64 = bytes_between(block, ord("a"), ord("z"), 0x20)
        newlines: U64 = positions_of(block, ord("\n"))
        spaces: U64 = positions_of(block, ord(" "))
        visible: U64 = bytes_between(block, ord("!"), ord("~"), 0)
        marks: U64 = visible & ~(letters | bytes_between(block, ord("0"), ord("9"), 0) | positions_of(block, ord("'")))
        # All white space beyond ASCII starts with the byte C2, E1, E2 or E3.
        solid: U64 = visible | bytes_between(block, 0xC3, 0xE0, 0) | bytes_between(block, 0xE4, 0xFF, 0)
        opens_marks: U64 = marks & ~positions_of(block, ord("/")) | spaces
        cuts: U64 = (
            self.before_space & spaces & solid >> 1
            | self.around_newline & (newlines | newlines << 1)
            | self.before_last_newline & newlines & solid >> 1
            | self.after_last_newline & newlines << 1 & letters
            | self.after_letter & letters << 1 & (marks | newlines | positions_of(block, ord("\r")))
            | self.after_marks & opens_marks << 2 & marks << 1 & letters
        )
        return cuts << 1 >> 3

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_cuts(self, text: Text, start: Size, end: Size, cuts: U32s) -> Size:
        """Write the cuts from `start` up to `end`, but none at 0, and return their count. Writes up to 16 more."""
        count: Size = 0
        while start < end:
            bits: U64 = self.cuts_in(text + start) >> (start == 0) << (start == 0)
            if end - start < STRIDE:
                bits &= (cython.cast(U64, 1) << (end - start)) - 1
            while bits:
                # A fixed number at a time, since a loop that ends on the last bit is mispredicted.
                for _ in range(10):
                    cuts[count] = start + lowest_bit(bits)
                    count += bits != 0
                    bits &= bits - 1
            start += STRIDE
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute(self, worker: Worker, kind: cython.int, text: Text, length: Size) -> cython.void:
        worker.in_chunk = worth_caching(text, length)  # then its words need no entries of their own
        self.following.run(worker, text, length, cython.NULL)
        worker.in_chunk = False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        if worker.tracing:
            self.following.run(worker, text, length, origins)
            return
        # Vector loads read past the end of a text, so they read a copy with room around it.
        window = cython.declare(U8[16 + 2048 + 80])
        cuts = cython.declare(U32[2048 + 32])
        keys = cython.declare(U64[2 * 2048 + 2])
        new = cython.declare(Span[LEARNED_AT_ONCE])
        window[MARGIN - 2] = window[MARGIN - 1] = 0
        cuts[0] = 0
        start: Size = 0
        while start < length and not worker.failed:
            end: Size = min(start + WINDOW, length)
            lead: Size = min(start, MARGIN)
            memcpy(window + MARGIN - lead, text + start - lead, lead + end - start)
            window[MARGIN + end - start] = text[end] if end < length else 0
            copy: Text = window + MARGIN - start
            count: Size = self.find_cuts(copy, start, end, cuts + 1)
            if end == length:
                count += 1
                cuts[count] = length
            else:
                worker.proceed(WINDOW)
            expect_chunks(cython.address(worker.cache), copy, cuts, count, keys)
            index: Size = 0
            learned: Size = 0 if self.learns else count
            while worker.room(cython.address(worker.out), 4 * INLINE_VALUES * (count - index)):
                index = recall_chunks(cython.address(worker.cache), keys, index, count, cython.address(worker.out))
                if index == count:
                    break
                if index < learned:
                    self.through_cache(worker, CHUNK, text + cuts[index], cuts[index + 1] - cuts[index])
                    index += 1
                else:
                    learned = index
                    found: Size = list_new_chunks(
                        cython.address(worker.cache), text, cuts, keys, cython.address(learned), count, new
                    )
                    if found:
                        self.following.learn(worker, text, new, found)
            cuts[0] = cuts[count]
            start = end
