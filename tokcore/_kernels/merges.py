"""BPE's merge rules, and the loop that applies them to a row of symbols."""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memchr, memcmp, memmove, memset
from cython.cimports.tokcore._kernels.chars import as_str
from cython.cimports.tokcore._kernels.json_text import JsonReader, close_json, write_string
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.memory import allocate_table, extend, release
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    NO_RANK,
    NO_SYMBOL,
    PAIR_ID_BITS,
    RANK_BITS,
    U32,
    U64,
    Buffer,
    BufferRef,
    Link,
    LinkRef,
    Merge,
    MergeRef,
    RecordRef,
    Size,
    Symbol,
    SymbolRef,
    Text,
    U32s,
    U64s,
)
from cython.cimports.tokcore._kernels.vocabulary import Vocabulary

from tokcore.errors import FormatError

FIRST_MIX = cython.declare(U64, 0x9E3779B97F4A7C15)
SECOND_MIX = cython.declare(U64, 0xD6E8FEB86659FD93)
EMPTY = cython.declare(U64, 2**64 - 1)
MAX_EVICTIONS = cython.declare(Size, 500)
# Up to this length a linear scan beats the heap.
LONGEST_SCAN = cython.declare(Size, 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_of(merges: "Merges", pair: U64, mix: U64) -> U64s:
    return merges.slots + (((pair * mix) >> 32) * merges.slot_count >> 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rank_of(merges: "Merges", left: U64, right: U64) -> U64:
    """A cuckoo table: a pair lies in one of two slots, above its rank, so a look-up needs no branch."""
    pair: U64 = left << PAIR_ID_BITS | right
    first: U64 = slot_of(merges, pair, FIRST_MIX)[0] ^ pair << RANK_BITS
    second: U64 = slot_of(merges, pair, SECOND_MIX)[0] ^ pair << RANK_BITS
    return min(first, second, cython.cast(U64, NO_RANK))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def push(heap: U64s, size: Size, key: U64) -> Size:
    if key >> 32 == NO_RANK:
        return size
    at: Size = size
    while at and heap[(at - 1) >> 1] > key:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = key
    return size + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pop(heap: U64s, size: Size) -> U64:
    """Take the least key from a heap, of which `size` are then left."""
    least: U64 = heap[0]
    at: Size = 0
    while 2 * at + 1 < size:
        child: Size = 2 * at + 1 + (heap[2 * at + 2] < heap[2 * at + 1])
        if heap[child] >= heap[size]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[size]
    return least


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def random_fraction(worker: Worker) -> cython.double:
    worker.random_state = worker.random_state * SECOND_MIX + 1
    return (worker.random_state >> 11) / 9007199254740992.0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def join(merges: "Merges", links: LinkRef, keys: U64s, key: U64) -> cython.void:
    """Apply a merge. keys[i] is rank << 32 | i for the pair that starts at link i."""
    at: U32 = cython.cast(U32, key)
    product: U32 = cython.cast(U32s, merges.products.data)[key >> 32]
    before: U32 = links[at].before
    after: U32 = links[links[at].after].after
    keys[links[at].after] = EMPTY
    links[at].id = product
    links[at].after = after
    links[after].before = at
    keys[at] = rank_of(merges, product, links[after].id) << 32 | at
    keys[before] = rank_of(merges, links[before].id, product) << 32 | before


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merge_by_scan(merges: "Merges", links: LinkRef, keys: U64s, count: Size) -> cython.void:
    at: Size
    keys[count + 1] = EMPTY
    while True:
        even: U64 = EMPTY
        odd: U64 = EMPTY
        for at in range(1, count, 2):
            odd = min(odd, keys[at])
            even = min(even, keys[at + 1])
        if min(even, odd) >> 32 >= NO_RANK:
            return
        join(merges, links, keys, min(even, odd))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merge_by_heap(
    merges: "Merges", worker: Worker, links: LinkRef, keys: U64s, count: Size, dropout: cython.double, heap: U64s
) -> cython.void:
    """Needs room for 4 * count keys in the heap. Merges that dropout puts off wait at its far end."""
    size: Size = 0
    waiting: Size = 0
    at: Size
    for at in range(1, count):
        size = push(heap, size, keys[at])
    while size and worker.proceed(1):
        size -= 1
        key: U64 = pop(heap, size)
        if dropout and random_fraction(worker) < dropout:
            waiting += 1
            heap[4 * count - waiting] = key
            continue
        while waiting:
            size = push(heap, size, heap[4 * count - waiting])
            waiting -= 1
        at = cython.cast(U32, key)
        if keys[at] == key:
            join(merges, links, keys, key)
            size = push(heap, size, keys[at])
            size = push(heap, size, keys[links[at].before])


@cython.final
@cython.cclass
class Merges:
    def __init__(self, json: Any, vocabulary: Vocabulary, prefix: str, place_of: Callable[[int], str]) -> None:
        """Read a list of ["a", "b"] or of "a b". Needs valid JSON. `place_of` names a merge's place, for errors."""
        self.vocabulary = vocabulary
        if vocabulary.id_end > NO_SYMBOL:
            raise FormatError(f"a BPE model's ids must be below {NO_SYMBOL:,}, but one is {vocabulary.id_end - 1:,}")
        reader: JsonReader = JsonReader(json)
        if not reader.take(ord("[")):
            raise FormatError("the merges must be a list")
        dropped: Size = len(prefix.encode())
        index: Size = 0
        try:
            while not reader.take(ord("]")):
                middle: Size = self.read_pair(reader)
                if middle < reader.text.size or middle == 0 or memcmp(reader.text.data, b"#version", min(middle, 8)):
                    text: cython.p_uchar = reader.text.data
                    rest: Size = reader.text.size - middle
                    pair: Merge = Merge(self.id_in_merge(text, middle), self.id_in_merge(text + middle, rest))
                    if dropped:
                        rest = max(rest - dropped, 0)
                        memmove(text + middle, text + reader.text.size - rest, rest)
                    product: U32 = self.id_in_merge(text, middle + rest)
                    extend(cython.address(self.pairs), cython.address(pair), 8)
                    extend(cython.address(self.products), cython.address(product), 4)
                    self.count += 1
                index += 1
        except FormatError as error:
            raise FormatError(f"{place_of(index)}: {error}") from None
        if self.count >= NO_RANK:
            raise FormatError(f"{self.count:,} merges are over the limit of {NO_RANK - 1:,}")
        self.slot_count = 5 * self.count // 2 + 16
        while True:
            self.slots = cython.cast(U64s, allocate_table(8 * self.slot_count))
            if self.slots == cython.NULL:
                raise MemoryError
            if self.fill():
                return
            free(self.slots)
            self.slot_count += self.slot_count // 4

    def __dealloc__(self) -> None:
        free(self.slots)
        release(cython.address(self.pairs))
        release(cython.address(self.products))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read_pair(self, reader: JsonReader) -> Size:
        """Leave both tokens in the reader's text, and return the length of the first. A header is left whole."""
        reader.text.size = 0
        middle: Size
        if reader.take(ord("[")):
            middle = reader.read_string()
            reader.read_string()
            if not reader.take(ord("]")):
                raise FormatError("a merge is two tokens, not more")
            return middle
        length: Size = reader.read_string()
        text: cython.p_uchar = reader.text.data
        if length >= 8 and memcmp(text, b"#version", 8) == 0:
            return length
        space: cython.p_uchar = cython.cast(cython.p_uchar, memchr(text, ord(" "), length))
        if space == cython.NULL or memchr(space + 1, ord(" "), text + length - space - 1):
            raise FormatError(f"{as_str(text, length)!r} is not two tokens with one space between them")
        memmove(space, space + 1, text + length - space - 1)
        reader.text.size -= 1
        return space - text

    @cython.cfunc
    @cython.exceptval(0, check=True)
    def id_in_merge(self, text: Text, length: Size) -> U32:
        id: Size = self.vocabulary.id_of(text, length)
        if id < 0:
            raise FormatError(
                f"the merge uses {as_str(text, length)!r}, which is not in the vocab. "
                "Check that both come from the same model."
            )
        return id

    @cython.cfunc
    @cython.exceptval(check=False)
    def fill(self) -> cython.bint:
        """Return False if the table is too small. A pair that is listed twice has its later rank."""
        memset(self.slots, 0xFF, 8 * self.slot_count)
        pairs: MergeRef = cython.cast(MergeRef, self.pairs.data)
        rank: Size
        for rank in range(self.count):
            pair: U64 = cython.cast(U64, pairs[rank].left) << PAIR_ID_BITS | pairs[rank].right
            entry: U64 = pair << RANK_BITS | rank
            slot: U64s = slot_of(self, pair, FIRST_MIX)
            other: U64s = slot_of(self, pair, SECOND_MIX)
            if other[0] >> RANK_BITS == pair or (other[0] == EMPTY and slot[0] >> RANK_BITS != pair):
                slot = other
            entry, slot[0] = slot[0], entry
            evictions: Size = 0
            while entry != EMPTY and (evictions or entry >> RANK_BITS != pair):
                other = slot_of(self, entry >> RANK_BITS, FIRST_MIX)
                slot = slot_of(self, entry >> RANK_BITS, SECOND_MIX) if other == slot else other
                entry, slot[0] = slot[0], entry
                evictions += 1
                if evictions > MAX_EVICTIONS:
                    return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def merge(
        self, worker: Worker, symbols: SymbolRef, count: Size, dropout: cython.double, out: BufferRef, work: BufferRef
    ) -> cython.void:
        """Append to `out` the tokens that `symbols` merge to, each with the end of its last symbol. Needs count > 0."""
        work.size = 0
        keys: U64s = cython.cast(U64s, worker.room(work, (count + 2) * (8 + 32 + cython.sizeof(Link))))
        merged: SymbolRef = cython.cast(SymbolRef, worker.room(out, count * cython.sizeof(Symbol)))
        if worker.failed:
            return
        heap: U64s = keys + count + 2
        links: LinkRef = cython.cast(LinkRef, heap + 4 * count)
        # A link at either end that merges with nothing spares the loop its edge cases.
        links[0] = Link(NO_SYMBOL, 0, 1)
        links[count + 1] = Link(NO_SYMBOL, count, 0)
        at: Size
        for at in range(1, count + 1):
            links[at] = Link(symbols[at - 1].id, at - 1, at + 1)
        for at in range(1, count):
            keys[at] = rank_of(self, symbols[at - 1].id, symbols[at].id) << 32 | at
        keys[count] = EMPTY
        if count > LONGEST_SCAN or dropout:
            merge_by_heap(self, worker, links, keys, count, dropout, heap)
        else:
            merge_by_scan(self, links, keys, count)
        at = 1
        while at <= count:
            merged[0] = Symbol(links[at].id, symbols[links[at].after - 2].end)
            merged += 1
            at = links[at].after
        out.size = cython.cast(Text, merged) - out.data

    def to_json(self) -> bytes:
        out: Buffer = Buffer(cython.NULL, 0, 0)
        pairs: MergeRef = cython.cast(MergeRef, self.pairs.data)
        rank: U64
        try:
            extend(cython.address(out), b"[", 1)
            for rank in range(cython.cast(U64, self.count)):
                if rank_of(self, pairs[rank].left, pairs[rank].right) == rank:
                    left: RecordRef = self.vocabulary.record_of(pairs[rank].left)
                    right: RecordRef = self.vocabulary.record_of(pairs[rank].right)
                    extend(cython.address(out), b"[", 1)
                    write_string(cython.address(out), text_of(left), left.length, ord(","))
                    write_string(cython.address(out), text_of(right), right.length, ord("]"))
                    extend(cython.address(out), b",", 1)
            return close_json(cython.address(out), ord("]"))
        finally:
            release(cython.address(out))
