"""A BPE model's merges in the order of their ranks, read from and written to JSON."""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.libc.string import memchr, memcmp, memmove
from cython.cimports.tokcore._kernels.chars import as_str
from cython.cimports.tokcore._kernels.json_text import JsonReader, PairLayout, write_string
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.memory import Memory, extend, hash_bytes, release
from cython.cimports.tokcore._kernels.primitives import prefetch
from cython.cimports.tokcore._kernels.structs import (
    NO_RANK,
    NO_SYMBOL,
    U32,
    U64,
    BufferRef,
    Bytes,
    Merge,
    MergeRef,
    RecordRef,
    SeparatorRef,
    Size,
    Text,
)
from cython.cimports.tokcore._kernels.vocabulary import Vocabulary

from tokcore.errors import FormatError

# So many merges are read before any is looked up, so that their trips to memory overlap.
READ_AHEAD = cython.declare(Size, 32)


class LearnedMerges(list[tuple[int, int, int]]):
    """The ids of each merge's two sides and of its product, from a trainer that has no need to spell them."""


@cython.cclass
class MergeList:
    def __init__(self, source: Any, vocabulary: Vocabulary, prefix: str, place_of: Callable[[int], str]) -> None:
        """Take LearnedMerges, or valid JSON of a list of ["a", "b"] or of "a b". `place_of` names a merge in errors."""
        self.vocabulary = vocabulary
        if vocabulary.id_end > NO_SYMBOL:
            raise FormatError(f"a BPE model's ids must be below {NO_SYMBOL:,}, but one is {vocabulary.id_end - 1:,}")
        pair = cython.declare(Merge)
        if isinstance(source, LearnedMerges):
            for pair.left, pair.right, pair.product in source:
                extend(cython.address(self.pairs), cython.address(pair), cython.sizeof(Merge))
            self.count = len(source)
        else:
            self.read(JsonReader(source), len(prefix.encode()), place_of)
        if self.count >= NO_RANK:
            raise FormatError(f"{self.count:,} merges are over the limit of {NO_RANK - 1:,}")

    def read(self, reader: JsonReader, prefix_length: Size, place_of: Callable[[int], str]) -> None:
        if not reader.take(ord("[")):
            raise FormatError("the merges must be a list")
        try:
            while reader.peek() != ord("]"):
                self.read_some(reader, prefix_length)
        except FormatError as error:
            raise FormatError(f"{place_of(self.place)}: {error}") from None

    def __dealloc__(self) -> None:
        release(cython.address(self.pairs))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read_some(self, reader: JsonReader, prefix_length: Size) -> cython.int:
        bounds = cython.declare(Size[2 * 32 + 1])
        hashes = cython.declare(U64[2 * 32])
        places = cython.declare(Size[32])
        count: Size = 0
        bounds[0] = reader.text.size = 0
        while count < READ_AHEAD and reader.peek() != ord("]"):
            middle: Size = self.read_pair(reader)
            if middle:
                places[count] = self.place
                bounds[2 * count + 1], bounds[2 * count + 2] = middle - 1, reader.text.size
                count += 1
            self.place += 1
        text: Bytes = reader.text.data
        at: Size
        for at in range(2 * count):
            hashes[at] = hash_bytes(text + bounds[at], bounds[at + 1] - bounds[at])
            self.vocabulary.lexicon.expect(hashes[at], False)
        for at in range(2 * count):
            self.vocabulary.lexicon.expect(hashes[at], True)
        next_place: Size = self.place
        for at in range(count):
            self.place = places[at]
            left: Bytes = text + bounds[2 * at]
            right: Bytes = text + bounds[2 * at + 1]
            rest: Size = bounds[2 * at + 2] - bounds[2 * at + 1]
            pair: Merge = Merge(self.id_in_merge(hashes[2 * at], left, right - left), 0, 0)
            pair.right = self.id_in_merge(hashes[2 * at + 1], right, rest)
            if prefix_length:
                memmove(right, right + min(prefix_length, rest), max(rest - prefix_length, 0))
            pair.product = self.product_id(left, right - left + max(rest - prefix_length, 0))
            extend(cython.address(self.pairs), cython.address(pair), cython.sizeof(Merge))
            self.count += 1
        self.place = next_place
        return 0

    @cython.cfunc
    @cython.exceptval(0, check=True)
    def product_id(self, text: Text, length: Size) -> U32:
        """Merges mostly make tokens in the order of their ids, which spares a look-up."""
        last: U32 = cython.cast(MergeRef, self.pairs.data)[self.count - 1].product if self.count else 0
        id: U32
        for id in range(last, last + 2):
            record: RecordRef = self.vocabulary.record_of(id)
            if record and record.length == length and memcmp(text_of(record), text, length) == 0:
                return record.value
        return self.id_in_merge(hash_bytes(text, length), text, length)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read_pair(self, reader: JsonReader) -> Size:
        """Add both tokens to the reader's text, and return 1 + where the second starts. Return 0 for a header."""
        start: Size = reader.text.size
        if reader.take(ord("[")):
            middle: Size = start + reader.read_string()
            reader.read_string()
            if not reader.take(ord("]")):
                raise FormatError("a merge is two tokens, not more")
            return 1 + middle
        length: Size = reader.read_string()
        text: Bytes = reader.text.data + start
        if length >= 8 and memcmp(text, b"#version", 8) == 0:
            reader.text.size = start
            return 0
        space: Bytes = cython.cast(Bytes, memchr(text, ord(" "), length))
        if space == cython.NULL or memchr(space + 1, ord(" "), text + length - space - 1):
            raise FormatError(f"{as_str(text, length)!r} is not two tokens with one space between them")
        memmove(space, space + 1, text + length - space - 1)
        reader.text.size -= 1
        return 1 + space - reader.text.data

    @cython.cfunc
    @cython.exceptval(0, check=True)
    def id_in_merge(self, hashed: U64, text: Text, length: Size) -> U32:
        record: RecordRef = self.vocabulary.lexicon.find(hashed, text, length)
        if record == cython.NULL:
            raise FormatError(
                f"the merge uses {as_str(text, length)!r}, which is not in the vocab. "
                "Check that both come from the same model."
            )
        return record.value

    def write(self, json: Memory, line: bytes) -> None:
        if self.count == 0:
            return json.write(b"[]")
        out: BufferRef = cython.address(json.buffer)
        layout: PairLayout = PairLayout(line)
        layout.open(out, 10 * self.count, self.count)
        pairs: MergeRef = cython.cast(MergeRef, self.pairs.data)
        records = cython.declare(RecordRef[2 * 32])
        rank: Size = 0
        at: Size
        while rank < self.count:
            count: Size = 0
            while count < 2 * READ_AHEAD and rank < self.count:
                records[count] = self.vocabulary.record_of(pairs[rank].left)
                records[count + 1] = self.vocabulary.record_of(pairs[rank].right)
                prefetch(records[count])
                prefetch(records[count + 1])
                count += 2 * (pairs[rank].product != NO_SYMBOL)  # else a later merge of the same pair overrides it
                rank += 1
            for at in range(count):
                then: SeparatorRef = cython.address(layout.between) if at & 1 else cython.address(layout.within)
                write_string(out, text_of(records[at]), records[at].length, then)
        layout.close(out)
