"""The fast path: cut text where no token can span the cut, and look each chunk up in the cache.

Only a chunk that is new goes through the steps that follow, so this one loop speeds up every kind of model.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokcore._kernels.cache import expect_chunks, recall_chunks, remember, worth_caching
from cython.cimports.tokcore._kernels.memory import append
from cython.cimports.tokcore._kernels.primitives import bytes_between, lowest_bit
from cython.cimports.tokcore._kernels.steps import Step, Worker
from cython.cimports.tokcore._kernels.structs import CHUNK, FIELD_BITS, LONGEST_KEY, TRACED, U8, U32, U64, Bytes, CacheRef, Origins, Size, Text, Token, U32s, U64s
from cython.cimports.tokcore._kernels.traced_chunks import pack_tokens, unpack_tokens

from tokcore.cuts import Cut

WINDOW = cython.declare(Size, 33 * 61)
STRIDE = cython.declare(Size, 61)
LAST_MARK = cython.declare(U8, 0x80)  # no text of one byte has this bit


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
    sees_input: cython.bint
    before_last_mark: cython.bint
    mark_ids: cython.int[128]  # or -1

    def __init__(self, cuts: int, mark_ids: dict[int, int], sees_input: bool) -> None:
        """`sees_input` says that no step before has rewritten the text, so that places in it are places in the input."""
        self.sees_input = sees_input
        self.before_last_mark = cuts & Cut.BEFORE_LAST_MARK != 0
        self.mark_ids[:] = [mark_ids.get(byte, -1) for byte in range(128)]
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
    def flag_last_marks(self, block: Bytes, places: U64) -> U64:
        """Return those of the marks that have an id. Their bytes are flagged, since a mark alone encodes otherwise."""
        flagged: U64 = 0
        while places:
            at: cython.int = lowest_bit(places)
            if self.mark_ids[block[at]] >= 0:
                block[at] |= LAST_MARK
                flagged |= cython.cast(U64, 1) << at
            places &= places - 1
        return flagged

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cuts_in(self, block: Bytes, size: Size, ends_text: cython.bint) -> U64:
        """Return a bit for each of `size` bytes that starts a chunk. Reads two bytes before them, and one after."""
        block -= 2
        letters: U64 = bytes_between(block, ord("a"), ord("z"), 0x20)
        newlines: U64 = positions_of(block, ord("\n"))
        spaces: U64 = positions_of(block, ord(" "))
        visible: U64 = bytes_between(block, ord("!"), ord("~"), 0)
        marks: U64 = visible & ~(letters | bytes_between(block, ord("0"), ord("9"), 0) | positions_of(block, ord("'")))
        # All white space beyond ASCII starts with the byte C2, E1, E2 or E3.
        solid: U64 = visible | bytes_between(block, 0xC3, 0xE0, 0) | bytes_between(block, 0xE4, 0xFF, 0)
        slashes: U64 = positions_of(block, ord("/"))
        opens_marks: U64 = marks & ~slashes | spaces
        cuts: U64 = (
            self.before_space & spaces & solid >> 1
            | self.around_newline & (newlines | newlines << 1)
            | self.before_last_newline & newlines & solid >> 1
            | self.after_last_newline & newlines << 1 & solid & ~slashes
            | self.after_letter & letters << 1 & (marks | newlines | positions_of(block, ord("\r")))
            | self.after_marks & opens_marks << 2 & marks << 1 & letters
        )
        end: U64 = cython.cast(U64, 4) << size
        cuts &= end - 1
        if self.before_last_mark:
            cuts |= self.flag_last_marks(block, letters << 1 & marks & (cuts | end * ends_text) >> 1 & ~3)
        return cuts >> 2

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_cuts(self, text: Bytes, start: Size, end: Size, length: Size, cuts: U32s) -> Size:
        """Write the cuts from `start` up to `end`, but none at 0, and return their count. Writes up to 16 more."""
        count: Size = 0
        while start < end:
            size: Size = min(end - start, STRIDE)
            bits: U64 = self.cuts_in(text + start, size, start + size == length) >> (start == 0) << (start == 0)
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
        if length == 1 and text[0] >= LAST_MARK:
            worker.failed |= not append(cython.address(worker.out), self.mark_ids + (text[0] - LAST_MARK), 4)
            return
        worker.chunk_length = length
        self.following.run(worker, text, length, cython.NULL)
        worker.chunk_length = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def encode_chunks(self, worker: Worker, text: Text, copy: Text, cuts: U32s, keys: U64s, count: Size) -> cython.void:
        cache: CacheRef = cython.address(worker.cache)
        index: Size = recall_chunks(cache, text, cuts, keys, 0, count, cython.address(worker.out))
        while index < count and not worker.failed:
            size: Size = cuts[index + 1] - cuts[index]
            chunk: Text = (copy if size == 1 else text) + cuts[index]
            if worth_caching(chunk, size):
                self.learn(worker, CHUNK, chunk, size)
            else:
                self.following.run(worker, chunk, size, cython.NULL)
            index = recall_chunks(cache, text, cuts, keys, index + 1, count, cython.address(worker.out))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def trace_new(self, worker: Worker, chunk: Text, size: Size, origins: Origins) -> cython.void:
        first: Size = worker.tokens.size // cython.sizeof(Token)
        word: U32 = worker.word
        cached: cython.bint = worth_caching(chunk, size)
        worker.chunk_length = size if cached else 0
        self.following.run(worker, chunk, size, origins)
        worker.chunk_length = 0
        if cached and not worker.irregular and pack_tokens(worker, first, origins[0], word):
            remember(cython.address(worker.cache), CHUNK + TRACED, chunk, size, worker.out.data, worker.out.size)
            worker.out.size = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def trace_chunks(
        self, worker: Worker, text: Text, copy: Text, cuts: U32s, keys: U64s, count: Size, origins: Origins
    ) -> cython.void:
        packed = cython.declare(U32[2])
        index: Size
        for index in range(count):
            at: Size = cuts[index]
            size: Size = cuts[index + 1] - at
            if worker.failed or worker.irregular:
                return
            if recall_chunks(cython.address(worker.cache), text, cuts, keys, index, index + 1, cython.address(worker.out)) > index:
                unpack_tokens(worker, origins[at])
            elif size == 1 and copy[at] >= LAST_MARK:
                packed[0], packed[1] = self.mark_ids[copy[at] - LAST_MARK], 1 << FIELD_BITS  # one byte, no new word
                worker.failed |= not append(cython.address(worker.out), packed, 8)
                unpack_tokens(worker, origins[at])
            else:
                self.trace_new(worker, text + at, size, origins + at)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def by_chunks(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        # Vector loads read past the end of a text, so they read a copy with room around it. Before it goes enough of
        # the last window to hold a chunk that began there.
        window = cython.declare(U8[96 + 2048 + 80])
        cuts = cython.declare(U32[2048 + 32])
        keys = cython.declare(U64[2 * 2048 + 2])
        window[LONGEST_KEY - 2] = window[LONGEST_KEY - 1] = 0
        cuts[0] = 0
        start: Size = 0
        while start < length and not worker.failed:
            end: Size = min(start + WINDOW, length)
            lead: Size = min(start, LONGEST_KEY)
            memcpy(window + LONGEST_KEY - lead, text + start - lead, lead + end - start)
            window[LONGEST_KEY + end - start] = text[end] if end < length else 0
            copy: Bytes = window + LONGEST_KEY - start
            count: Size = self.find_cuts(copy, start, end, length, cuts + 1)
            if end == length:
                count += 1
                cuts[count] = length
            else:
                worker.proceed(WINDOW)
            expect_chunks(cython.address(worker.cache), CHUNK + worker.tracing, copy, cuts, count, keys)
            if origins:
                self.trace_chunks(worker, text, copy, cuts, keys, count, origins)
            else:
                self.encode_chunks(worker, text, copy, cuts, keys, count)
            cuts[0] = cuts[count]
            start = end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        if not worker.tracing:
            self.by_chunks(worker, text, length, cython.NULL)
            return
        tokens_size: Size = worker.tokens.size
        word: U32 = worker.word
        worker.irregular = not self.sees_input
        if self.sees_input:
            self.by_chunks(worker, text, length, origins)
        if worker.irregular:
            worker.tokens.size, worker.word = tokens_size, word
            self.following.run(worker, text, length, origins)
