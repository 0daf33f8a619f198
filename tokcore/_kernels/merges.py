"""The table of BPE's merge rules, and the loop that applies them to a row of symbols."""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.tokcore._kernels.memory import zeroed
from cython.cimports.tokcore._kernels.merge_list import MergeList
from cython.cimports.tokcore._kernels.primitives import prefetch, prefetch_pages
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    NO_RANK,
    NO_SYMBOL,
    PAIR_ID_BITS,
    RANK_BITS,
    U32,
    U64,
    BufferRef,
    Link,
    LinkRef,
    Merge,
    MergeRef,
    MergeWork,
    MergeWorkRef,
    Rule,
    RuleRef,
    Size,
    SpanRef,
    Symbol,
    SymbolRef,
    Text,
    U32s,
    U64s,
)
from cython.cimports.tokcore._kernels.vocabulary import Vocabulary

FIRST_MIX = cython.declare(U64, 0x9E3779B97F4A7C15)
SECOND_MIX = cython.declare(U64, 0xD6E8FEB86659FD93)
EMPTY = cython.declare(U64, 2**64 - 1)
RULES_AHEAD = cython.declare(Size, 32)
# Up to this length a linear scan beats the heap.
LONGEST_SCAN = cython.declare(Size, 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def filter_bits(hashed: U64) -> U64:
    one: U64 = 1
    return one << (hashed >> 14 & 63) | one << (hashed >> 20 & 63) | one << (hashed >> 26 & 63)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_of(left: U64, right: U64) -> U64:
    hashed: U64 = (left << PAIR_ID_BITS | right) * FIRST_MIX
    return hashed ^ hashed >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home_of(merges: "Merges", hashed: U64) -> RuleRef:
    return merges.rules + ((hashed >> 32) * merges.slot_count >> 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_for(merges: "Merges", left: U32, right: U32) -> RuleRef:
    """Return the pair's rule, or the empty slot where it belongs."""
    pair: U64 = cython.cast(U64, left) << PAIR_ID_BITS | right
    rule: RuleRef = home_of(merges, hash_of(left, right))
    while rule.key and rule.key >> RANK_BITS != pair:
        rule = rule + 1 if rule + 1 < merges.rules + merges.slot_count else merges.rules
    return rule


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ask(merges: "Merges", work: MergeWorkRef, at: U32) -> cython.void:
    """Start to look up the pair at a link. Most pairs have no rule, which a small Bloom filter tells at once."""
    hashed: U64 = hash_of(work.links[at].id, work.links[work.links[at].after].id)
    likely: U64 = ~merges.filter[hashed >> merges.filter_shift] & filter_bits(hashed) == 0
    prefetch(home_of(merges, hashed * likely))
    work.keys[at] = EMPTY
    work.asked[work.asked_count] = at
    work.asked_count += likely


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def answer(merges: "Merges", work: MergeWorkRef) -> cython.void:
    """Finish all look-ups. Their trips to memory have overlapped, which is the point of asking first."""
    index: Size
    for index in range(work.asked_count):
        at: U32 = work.asked[index]
        rule: RuleRef = slot_for(merges, work.links[at].id, work.links[work.links[at].after].id)
        work.links[at].product = rule.product
        work.keys[at] = ((rule.key & NO_RANK) - 1) << 32 | at if rule.key else EMPTY
    work.asked_count = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def push(heap: U64s, size: Size, key: U64) -> Size:
    if key == EMPTY:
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
def join(merges: "Merges", work: MergeWorkRef, at: U32) -> cython.void:
    links: LinkRef = work.links
    work.keys[links[at].after] = EMPTY
    links[at].id = links[at].product
    links[at].after = links[links[at].after].after
    links[links[at].after].before = at
    ask(merges, work, at)
    ask(merges, work, links[at].before)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merge_by_scan(merges: "Merges", work: MergeWorkRef, words: SpanRef, count: Size) -> cython.void:
    """Merge several words in step, one merge of each at a time."""
    index: Size
    at: Size
    while count:
        unfinished: Size = 0
        for index in range(count):
            even: U64 = EMPTY
            odd: U64 = EMPTY
            for at in range(words[index].start, words[index].end - 1, 2):
                odd = min(odd, work.keys[at])
                even = min(even, work.keys[at + 1])
            if min(even, odd) != EMPTY:
                join(merges, work, cython.cast(U32, min(even, odd)))
                words[unfinished] = words[index]
                unfinished += 1
        answer(merges, work)
        count = unfinished


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merge_by_heap(
    merges: "Merges", worker: Worker, work: MergeWorkRef, count: Size, dropout: cython.double, heap: U64s
) -> cython.void:
    """Needs room for 4 * count keys in the heap. Merges that dropout puts off wait at its far end."""
    keys: U64s = work.keys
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
            join(merges, work, at)
            answer(merges, work)
            size = push(heap, size, keys[at])
            size = push(heap, size, keys[work.links[at].before])


@cython.final
@cython.cclass
class Merges(MergeList):
    def __init__(self, json: Any, vocabulary: Vocabulary, prefix: str, place_of: Callable[[int], str]) -> None:
        super().__init__(json, vocabulary, prefix, place_of)
        self.junctions = {}  # type: dict[bool, Any]
        self.slot_count = 3 * self.count // 2 + 16
        self.rules = cython.cast(RuleRef, zeroed(self.slot_count * cython.sizeof(Rule)))
        prefetch_pages(self.rules, self.slot_count * cython.sizeof(Rule))
        self.filter_shift = 64 - (self.count // 10 + 2).bit_length()
        self.filter = cython.cast(U64s, zeroed(8 << (64 - self.filter_shift)))
        self.fill()

    def __dealloc__(self) -> None:
        free(self.rules)
        free(self.filter)

    @cython.cfunc
    @cython.exceptval(check=False)
    def fill(self) -> cython.void:
        """A pair that is listed twice has its later rank."""
        pairs: MergeRef = cython.cast(MergeRef, self.pairs.data)
        rank: Size
        for rank in range(self.count):
            ahead: Merge = pairs[min(rank + RULES_AHEAD, self.count - 1)]
            prefetch(home_of(self, hash_of(ahead.left, ahead.right)))
            pair: Merge = pairs[rank]
            hashed: U64 = hash_of(pair.left, pair.right)
            self.filter[hashed >> self.filter_shift] |= filter_bits(hashed)
            rule: RuleRef = slot_for(self, pair.left, pair.right)
            if rule.key:
                pairs[(rule.key & NO_RANK) - 1].product = NO_SYMBOL
            rule.key = (cython.cast(U64, pair.left) << PAIR_ID_BITS | pair.right) << RANK_BITS | (rank + 1)
            rule.product = pair.product

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def merge(
        self,
        worker: Worker,
        symbols: SymbolRef,
        count: Size,
        dropout: cython.double,
        out: BufferRef,
        scratch: BufferRef,
    ) -> cython.void:
        """Append to `out` the tokens that `symbols` merge to, each with the end of its last symbol. Needs count > 0.

        NO_SYMBOL parts one word from the next, and comes out as it is.
        """
        scratch.size = 0
        keys: U64s = cython.cast(U64s, worker.room(scratch, (count + 2) * (8 + 32 + cython.sizeof(Link) + 8)))
        merged: SymbolRef = cython.cast(SymbolRef, worker.room(out, count * cython.sizeof(Symbol)))
        if worker.failed:
            return
        heap: U64s = keys + count + 2
        links: LinkRef = cython.cast(LinkRef, heap + 4 * count)
        work: MergeWork = MergeWork(links, keys, cython.cast(U32s, links + count + 2), 0)
        words: SpanRef = cython.cast(SpanRef, heap)
        words[0].start = 1
        last: Size = 0
        # A link at either end that merges with nothing spares the loop its edge cases.
        links[0] = Link(NO_SYMBOL, 0, 0, 1)
        links[count + 1] = Link(NO_SYMBOL, 0, count, 0)
        at: Size
        for at in range(1, count + 1):
            links[at] = Link(symbols[at - 1].id, 0, at - 1, at + 1)
            words[last].end = at
            words[last + 1].start = at + 1
            last += symbols[at - 1].id == NO_SYMBOL
        words[last].end = count + 1
        for at in range(1, count + 1):
            ask(self, cython.address(work), at)
        answer(self, cython.address(work))
        if dropout or (count > LONGEST_SCAN and last == 0):
            merge_by_heap(self, worker, cython.address(work), count, dropout, heap)
        else:
            merge_by_scan(self, cython.address(work), words, last + 1)
        at = 1
        while at <= count:
            merged[0] = Symbol(links[at].id, symbols[links[at].after - 2].end)
            merged += 1
            at = links[at].after
        out.size = cython.cast(Text, merged) - out.data
