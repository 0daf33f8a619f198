"""A trie over code points, stored as a hash table.

A node's place is a hash of the text that leads to it, so the loads of one walk do not wait for each other, and
building needs no sorting. A walk starts from TrieCursor(0, 0, -1).
"""

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.tokcore._kernels.chars import read_char
from cython.cimports.tokcore._kernels.lexicon import Lexicon, text_of
from cython.cimports.tokcore._kernels.memory import allocate_table
from cython.cimports.tokcore._kernels.primitives import prefetch
from cython.cimports.tokcore._kernels.structs import (
    ASCII_END,
    U32,
    U64,
    Char,
    RecordRef,
    Size,
    Symbol,
    SymbolRef,
    Text,
    TrieCursor,
    TrieCursorRef,
    TrieNode,
    TrieNodeRef,
    U32s,
)

KEYS_AHEAD = cython.declare(Size, 8)
MIX = cython.declare(U64, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_hash(hashed: U64, code: U32) -> U64:
    return ((hashed ^ hashed >> 32) + code + 1) * MIX


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def child_slot(trie: "Trie", cursor: TrieCursorRef, code: U32) -> U64:
    """Return the slot of the cursor's child, or the empty one where it belongs. Advances the cursor's hash."""
    cursor.hash = next_hash(cursor.hash, code)
    slot: U64 = cursor.hash >> trie.shift
    while trie.nodes[slot].code and (trie.nodes[slot].code != code + 1 or trie.nodes[slot].parent != cursor.node):
        slot = (slot + 1) << trie.shift >> trie.shift
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def char_at(text: Text) -> Char:
    return Char(text[0], 1) if text[0] < ASCII_END else read_char(text)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def expect(trie: "Trie", text: Text, length: Size) -> cython.void:
    hashed: U64 = 0
    at: Size = 0
    while at < length:
        char: Char = char_at(text + at)
        hashed = next_hash(hashed, char.code)
        prefetch(trie.nodes + (hashed >> trie.shift))
        at += char.width


@cython.final
@cython.cclass
class Trie:
    def __init__(self, lexicon: Lexicon) -> None:
        self.shift = 64 - (3 * lexicon.count + 64).bit_length()
        while True:
            self.nodes = cython.cast(TrieNodeRef, allocate_table(cython.sizeof(TrieNode) << (64 - self.shift)))
            if self.nodes == cython.NULL:
                raise MemoryError
            if self.fill(lexicon):
                return
            free(self.nodes)
            self.shift -= 1

    def __dealloc__(self) -> None:
        free(self.nodes)

    @cython.cfunc
    @cython.exceptval(check=False)
    def fill(self, lexicon: Lexicon) -> cython.bint:
        """Return False if the table is too small."""
        room: Size = cython.cast(Size, 3) << (62 - self.shift)
        record: RecordRef = lexicon.after(cython.NULL)
        ahead: RecordRef = record
        lead: Size = 0
        while record:
            while ahead and lead < KEYS_AHEAD:
                expect(self, text_of(ahead), ahead.length)
                ahead = lexicon.after(ahead)
                lead += 1
            lead -= 1
            cursor: TrieCursor = TrieCursor(0, 0, -1)
            text: Text = text_of(record)
            at: Size = 0
            while at < record.length:
                char: Char = char_at(text + at)
                slot: U64 = child_slot(self, cython.address(cursor), char.code)
                if self.nodes[slot].code == 0:
                    self.nodes[slot] = TrieNode(cursor.node, char.code + 1, -1)
                    room -= 1
                    if room == 0:
                        return False
                cursor.node = slot + 1
                at += char.width
            if cursor.node:
                self.nodes[cursor.node - 1].value = record.value
            record = lexicon.after(record)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def descend(self, cursor: TrieCursorRef, code: U32) -> cython.bint:
        slot: U64 = child_slot(self, cursor, code)
        cursor.node = slot + 1
        cursor.value = self.nodes[slot].value
        return self.nodes[slot].code != 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def longest(self, cursor: TrieCursor, text: Text, start: Size, end: Size, value: U32s) -> Size:
        """Return the end of the longest key that goes on from `cursor` with text[start:], or `start`."""
        at: Size = start
        while at < end:
            char: Char = char_at(text + at)
            if not self.descend(cython.address(cursor), char.code):
                break
            at += char.width
            if cursor.value >= 0:
                start = at
                value[0] = cursor.value
        return start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def matches(self, text: Text, start: Size, end: Size, found: SymbolRef) -> Size:
        """Write the value and end of each key at `start`, shortest first, and return their count."""
        cursor: TrieCursor = TrieCursor(0, 0, -1)
        count: Size = 0
        while start < end:
            char: Char = char_at(text + start)
            if not self.descend(cython.address(cursor), char.code):
                break
            start += char.width
            found[count] = Symbol(cursor.value, start)
            count += cursor.value >= 0
        return count
