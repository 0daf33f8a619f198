"""Where a long word falls apart: the places between two characters that no merge could join.

Chinese clauses, and whole texts under models that do not pre-tokenize, break into short segments that recur and can be
cached. A byte-level token may end or start inside a character, so each merge is noted by as much of the two characters
at its junction as its tokens hold. The answer errs only towards "could be joined".
"""

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.tokcore._kernels.chars import char_start, read_char, reveal
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.memory import zeroed
from cython.cimports.tokcore._kernels.merges import Merges
from cython.cimports.tokcore._kernels.primitives import load_few, lowest_bit, swap_bytes
from cython.cimports.tokcore._kernels.structs import (
    ASCII_END,
    U8,
    U32,
    U64,
    Bytes,
    Edges,
    EdgesRef,
    MergeRef,
    RecordRef,
    Size,
    Text,
    U32s,
    U64s,
)

MIX = cython.declare(U64, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def width_of(lead: U8) -> Size:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def tail_of(text: Text, width: Size) -> U32:
    return swap_bytes(load_few(text, width)) >> 8 * (4 - width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def edges_of(record: RecordRef, byte_level: cython.bint) -> Edges:
    first: Text = text_of(record)
    first_length: Size = record.length
    last: Text = first
    last_length: Size = first_length
    raw = cython.declare(U8[24])
    if byte_level:
        # Eight bytes of the byte alphabet are at least four raw ones.
        skipped: Size = char_start(first, first_length - 7) if first_length > 8 else 0
        last_length = reveal(first + skipped, first_length - skipped, raw + 12)
        first_length = reveal(first, char_start(first, 10) if first_length > 9 else first_length, raw)
        first, last = raw, raw + 12
    if first_length <= 0 or last_length <= 0:
        return Edges(0, 0, 0, 0)
    head_width: Size = 0 if first[0] & 0xC0 == 0x80 else min(width_of(first[0]), first_length)
    tail_width: Size = min(last_length - char_start(last, last_length), 4)
    return Edges(
        load_few(first, head_width), tail_of(last + last_length - tail_width, tail_width), head_width, tail_width
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bit_of(junctions: "Junctions", tail: U64, head: U64) -> U64:
    return ((tail << 32 | head) * MIX) >> junctions.shift


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def could_join(junctions: "Junctions", tail: U32, head: U32) -> cython.bint:
    shapes: U64 = junctions.shapes[(tail & 0xFF) << 8 | head & 0xFF]
    found: U64 = 0
    while shapes:
        shape: cython.int = lowest_bit(shapes)
        tail_mask: U64 = (cython.cast(U64, 256) << 8 * (shape >> 2)) - 1
        head_mask: U64 = (cython.cast(U64, 256) << 8 * (shape & 3)) - 1
        bit: U64 = bit_of(junctions, tail & tail_mask, head & head_mask)
        found |= junctions.bits[bit >> 6] >> (bit & 63)
        shapes &= shapes - 1
    return found & 1


@cython.final
@cython.cclass
class Junctions:
    """`shapes` has, for the two bytes at a junction, a bit for each pair of widths noted. `bits` is a hashed set."""

    def __init__(self, merges: Merges, byte_level: bool) -> None:
        self.shift = 64 - min((4 * merges.count + 64).bit_length(), 20)
        self.shapes = cython.cast(cython.p_ushort, zeroed(2 << 16))
        self.bits = cython.cast(U64s, zeroed(1 << (61 - self.shift)))
        self.longest = cython.cast(Bytes, zeroed(1 << 16))
        self.byte_level = byte_level
        edges: EdgesRef = cython.cast(EdgesRef, zeroed(merges.vocabulary.id_end * cython.sizeof(Edges)))
        is_raw: cython.bint = byte_level
        record: RecordRef = merges.vocabulary.lexicon.after(cython.NULL)
        while record:
            edge: Edges = edges_of(record, is_raw)
            edges[record.value] = edge
            if edge.tail_width > 1:
                self.longest[edge.tail & 0xFFFF] = max(self.longest[edge.tail & 0xFFFF], min(record.length, 255))
            record = merges.vocabulary.lexicon.after(record)
        pairs: MergeRef = cython.cast(MergeRef, merges.pairs.data)
        rank: Size
        for rank in range(merges.count):
            left: Edges = edges[pairs[rank].left]
            right: Edges = edges[pairs[rank].right]
            if left.tail_width and right.head_width:
                self.shapes[(left.tail & 0xFF) << 8 | right.head & 0xFF] |= 1 << (
                    4 * left.tail_width + right.head_width - 5
                )
                bit: U64 = bit_of(self, left.tail, right.head)
                self.bits[bit >> 6] |= cython.cast(U64, 1) << (bit & 63)
        free(edges)

    def __dealloc__(self) -> None:
        free(self.shapes)
        free(self.bits)
        free(self.longest)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def could_be_token(self, text: Text, length: Size) -> cython.bint:
        """False for most clauses of Chinese, which are longer than any token that ends in the same two bytes."""
        if length < 2 or text[length - 1] < ASCII_END:
            return True
        longest: Size = self.longest[tail_of(text + length - 2, 2)]
        spelled: Size = length
        at: Size
        for at in range(length if self.byte_level and length <= longest else 0):
            spelled += text[at] >> 7
        return min(spelled, 255) <= longest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_breaks(self, text: Text, length: Size, enough: Size, known: U32s, breaks: U32s) -> Size:
        """Write the places that no merge could join, of which `length` is one, up to the first from `enough` on.

        If there is a table of `known` characters, no break holds next to another, which turns into other symbols.
        """
        at: Size = width_of(text[0])
        tail: U32 = tail_of(text, at)
        count: Size = 0
        while at < length:
            width: Size = width_of(text[at])
            apart: cython.bint = not could_join(self, tail, load_few(text + at, width))
            if known and apart:
                apart = known[read_char(text + char_start(text, at)).code] and known[read_char(text + at).code]
            breaks[count] = at
            count += apart
            if at >= enough and apart:
                return count
            tail = tail_of(text + at, width)
            at += width
        breaks[count] = length
        return count + 1
