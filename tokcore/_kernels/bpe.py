"""The BPE model: a word becomes symbols, and the symbols are merged."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokcore._kernels.cache import remember
from cython.cimports.tokcore._kernels.chars import CharTable, char_start, count_chars, disguise, read_char
from cython.cimports.tokcore._kernels.junctions import Junctions
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.merges import Merges
from cython.cimports.tokcore._kernels.model import ModelStep
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    ASCII_END,
    CHUNK,
    EXTENT_FLAG_BITS,
    LEARNED_SPELLING,
    LEARNED_SYMBOLS,
    LONGEST_LEARNED,
    NO_SYMBOL,
    SEGMENT,
    U8,
    U32,
    BufferRef,
    Bytes,
    Char,
    DraftRef,
    Origins,
    RecordRef,
    Size,
    Span,
    SpanRef,
    Symbol,
    SymbolRef,
    Text,
    U32s,
)

BLOCK = cython.declare(Size, 40)
# Shorter words of Latin letters have hardly any place to fall apart.
LONG_WORD = cython.declare(Size, 24)


@cython.final
@cython.cclass
class BpeStep(ModelStep):
    merges: Merges
    junctions: Junctions
    alphabet: CharTable  # 1 + the id of each character that is a token
    byte_ids: U32[256]
    byte_level: cython.bint
    affixes: bytes
    prefix: Text
    prefix_length: Size
    suffix: Text
    suffix_length: Size
    has_unknown: cython.bint
    fuse_unknown: cython.bint
    ignore_merges: cython.bint
    dropout: cython.double
    reserved: bytes | None  # a flag for each id that a whole word must not match
    reserved_flags: Text

    def configure(
        self,
        merges: Merges,
        byte_ids: list[int] | None,
        prefix: str,
        suffix: str,
        has_unknown: bool,
        fuse_unknown: bool,
        ignore_merges: bool,
        dropout: float,
        reserved: bytes | None,
    ) -> None:
        """With `byte_ids`, the id of each byte's stand-in, the step takes raw text and spares a ByteMap."""
        self.merges = merges
        self.affixes = (prefix + suffix).encode()
        self.prefix = self.affixes
        self.prefix_length = len(prefix.encode())
        self.suffix = self.prefix + self.prefix_length
        self.suffix_length = len(self.affixes) - self.prefix_length
        self.has_unknown = has_unknown
        self.fuse_unknown = fuse_unknown
        self.ignore_merges = ignore_merges and not dropout
        self.dropout = dropout
        self.reserved = reserved
        if reserved is not None:
            self.reserved_flags = reserved
        self.random = dropout > 0
        self.byte_level = byte_ids is not None
        # Junctions go by a merge's spelling, which affixes and shared ids set apart from the text that it joins.
        if not (self.affixes or self.vocabulary.shares_ids):
            if self.byte_level not in merges.junctions:
                merges.junctions[self.byte_level] = Junctions(merges, self.byte_level)
            self.junctions = merges.junctions[self.byte_level]
        self.learns = self.byte_level and not self.vocabulary.shares_ids
        if byte_ids is not None:
            self.byte_ids[:] = byte_ids
            return
        self.alphabet = CharTable()
        record: RecordRef = self.vocabulary.lexicon.after(cython.NULL)
        while record:
            if record.length and read_char(text_of(record)).width == record.length:
                self.alphabet.values[read_char(text_of(record)).code] = record.value + 1
            record = self.vocabulary.lexicon.after(record)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_symbol(self, worker: Worker, symbols: BufferRef, id: U32, length: Size) -> cython.void:
        symbol: SymbolRef = cython.cast(SymbolRef, worker.room(symbols, cython.sizeof(Symbol)))
        if symbol:
            symbol[0] = Symbol(id, length + (symbol[-1].end if symbols.size else 0))
            symbols.size += cython.sizeof(Symbol)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def spell_chars(self, worker: Worker, text: Text, length: Size, draft: DraftRef) -> cython.void:
        """An unknown token is held back until the next known character, even past bytes that fell back."""
        symbols: BufferRef = cython.address(draft.text)
        spelled: Bytes = cython.cast(
            Bytes, worker.room(cython.address(draft.work), self.prefix_length + self.suffix_length + 4)
        )
        unknown_bytes: Size = 0
        at: Size = 0
        index: Size
        while at < length and worker.proceed(1):
            char: Char = read_char(text + at)
            before: Size = self.prefix_length if at else 0
            after: Size = self.suffix_length if at + char.width == length else 0
            size: Size = before + char.width + after
            id: Size = cython.cast(Size, self.alphabet.values[char.code]) - 1
            if id < 0 or size > char.width:
                memcpy(spelled, self.prefix, before)
                memcpy(spelled + before, text + at, char.width)
                memcpy(spelled + before + char.width, self.suffix, after)
                id = self.vocabulary.id_of(spelled, size)
            at += char.width
            if id < 0 and self.can_fall_back(spelled, size):
                for index in range(size):
                    self.add_symbol(worker, symbols, self.fallback_ids[spelled[index]], 1)
                continue
            if unknown_bytes and (id >= 0 or not self.fuse_unknown):
                self.add_symbol(worker, symbols, self.unknown, unknown_bytes)
                unknown_bytes = 0
            if id >= 0:
                self.add_symbol(worker, symbols, id, char.width)
            elif self.has_unknown and self.unknown < 0:
                worker.refuse(self.no_unknown)
            elif self.has_unknown:
                unknown_bytes += char.width
        if unknown_bytes:
            self.add_symbol(worker, symbols, self.unknown, unknown_bytes)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def merge_in_blocks(self, worker: Worker, symbols: SymbolRef, count: Size, draft: DraftRef) -> cython.void:
        """Merge a long row a block at a time, in linear time and within the processor's cache.

        A row of tokens is what BPE gives exactly if each two neighbours are what it gives for their text alone. So a
        block is merged together with the last tokens before it, and if the first of those comes out unchanged, all
        that precedes it still stands. If not, twice as many are taken back.
        """
        merged: BufferRef = cython.address(draft.origins)
        start: Size = 0
        end: Size = 0
        back: Size = 0
        while (start < end or end < count) and worker.proceed(BLOCK):
            tokens: SymbolRef = cython.cast(SymbolRef, merged.data)
            kept: Size = merged.size // cython.sizeof(Symbol)
            kept = max(kept - back, 0)
            anchor: Symbol = tokens[kept] if kept else Symbol(0, 0)
            while start and (kept == 0 or symbols[start - 1].end > tokens[kept - 1].end):
                start -= 1
            end = min(end + max(BLOCK, end - start), count)
            merged.size = kept * cython.sizeof(Symbol)
            self.merges.merge(worker, symbols + start, end - start, 0, merged, cython.address(draft.work))
            tokens = cython.cast(SymbolRef, merged.data)
            if worker.failed or kept == 0 or (tokens[kept].end == anchor.end and tokens[kept].id == anchor.id):
                start = end
                back = 1
            else:
                merged.size = kept * cython.sizeof(Symbol)
                back *= 2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def merge_word(self, worker: Worker, text: Text, length: Size) -> cython.void:
        draft: DraftRef = self.begin(worker)
        at: Size
        if not self.byte_level:
            self.spell_chars(worker, text, length, draft)
        elif worker.room(cython.address(draft.text), length * cython.sizeof(Symbol)):
            for at in range(length):
                cython.cast(SymbolRef, draft.text.data)[at] = Symbol(self.byte_ids[text[at]], at + 1)
            draft.text.size = length * cython.sizeof(Symbol)
        symbols: SymbolRef = cython.cast(SymbolRef, draft.text.data)
        count: Size = draft.text.size // cython.sizeof(Symbol)
        merged: BufferRef = cython.address(draft.origins)
        if count > BLOCK and not self.random:
            self.merge_in_blocks(worker, symbols, count, draft)
        elif count:
            self.merges.merge(worker, symbols, count, self.dropout, merged, cython.address(draft.work))
        tokens: SymbolRef = cython.cast(SymbolRef, merged.data)
        for at in range(merged.size // cython.sizeof(Symbol)):
            self.emit(worker, tokens[at].id, tokens[at].end - (tokens[at - 1].end if at else 0), 0)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def whole_word_id(self, worker: Worker, text: Text, length: Size) -> Size:
        if self.byte_level and length <= self.vocabulary.longest:
            spelled: Bytes = cython.cast(Bytes, worker.room(cython.address(self.begin(worker).text), 2 * length))
            if spelled == cython.NULL:
                return -1
            text, length = spelled, disguise(text, length, spelled)
        id: Size = self.vocabulary.id_of(text, length)
        return -1 if id >= 0 and self.reserved_flags and self.reserved_flags[id] else id

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def learn_whole_words(self, worker: Worker, text: Text, chunks: SpanRef, count: Size) -> Size:
        """Remember the chunks that are tokens as they stand. Keep the others in `chunks`, and return their count."""
        spelled = cython.declare(U8[LEARNED_SPELLING])
        others: Size = 0
        index: Size
        for stage in range(2):
            for index in range(count):
                length: Size = disguise(text + chunks[index].start, chunks[index].end - chunks[index].start, spelled)
                self.vocabulary.lexicon.expect(spelled, length, stage)
        for index in range(count):
            chunk: Span = chunks[index]
            id: Size = self.whole_word_id(worker, text + chunk.start, chunk.end - chunk.start)
            if id < 0:
                chunks[others] = chunk
                others += 1
            else:
                remember(
                    cython.address(worker.cache),
                    CHUNK,
                    text + chunk.start,
                    chunk.end - chunk.start,
                    cython.cast(Text, cython.address(id)),
                    4,
                )
        return others

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def learn(self, worker: Worker, text: Text, chunks: SpanRef, count: Size) -> cython.void:
        if self.ignore_merges:
            count = self.learn_whole_words(worker, text, chunks, count)
        symbols = cython.declare(Symbol[LEARNED_SYMBOLS])
        ids = cython.declare(U32[LONGEST_LEARNED])
        size: Size = 0
        index: Size
        at: Size
        for index in range(count):
            for at in range(chunks[index].start, chunks[index].end):
                symbols[size] = Symbol(self.byte_ids[text[at]], 0)
                size += 1
            symbols[size] = Symbol(NO_SYMBOL, 0)
            size += 1
        draft: DraftRef = self.begin(worker)
        if count:
            self.merges.merge(worker, symbols, size, 0, cython.address(draft.origins), cython.address(draft.work))
        token: SymbolRef = cython.cast(SymbolRef, draft.origins.data)
        for index in range(0 if worker.failed else count):
            size = 0
            while token[size].id != NO_SYMBOL:
                ids[size] = token[size].id
                size += 1
            token += size + 1
            chunk: Span = chunks[index]
            remember(
                cython.address(worker.cache),
                CHUNK,
                text + chunk.start,
                chunk.end - chunk.start,
                cython.cast(Text, ids),
                4 * size,
            )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def segment_end(self, text: Text, at: Size, length: Size) -> Size:
        while True:
            at = self.junctions.next_break(text, at, length)
            if at == length or self.byte_level:
                return at
            # A character outside the alphabet turns into other symbols, or into none.
            known_before: U32 = self.alphabet.values[read_char(text + char_start(text, at)).code]
            if known_before and self.alphabet.values[read_char(text + at).code]:
                return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute(self, worker: Worker, kind: cython.int, text: Text, length: Size) -> cython.void:
        if kind >= SEGMENT:
            self.merge_word(worker, text, length)
        else:
            self.tokenize(worker, text, length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_extents(self, worker: Worker, length: Size) -> cython.void:
        """Give each of a word's ids its extent. A byte-level token has as many bytes as its spelling has characters."""
        index: Size = worker.out.size // 4
        if not worker.room(cython.address(worker.out), worker.out.size):
            return
        values: U32s = cython.cast(U32s, worker.out.data)
        worker.out.size *= 2
        while index:
            index -= 1
            size: Size = length
            if index:
                record: RecordRef = self.vocabulary.record_of(values[index])
                size = count_chars(text_of(record), record.length)
            values[2 * index], values[2 * index + 1] = values[index], size << EXTENT_FLAG_BITS
            length -= size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        """Where chunks only pass a splitter on their way here, a word is a chunk too, and traced runs need no more."""
        if not self.shares_chunks:
            ModelStep.run(self, worker, text, length, origins)
        elif worker.tracing:
            worker.tracing = False
            self.through_cache(worker, CHUNK, text, length)
            worker.tracing = True
            self.add_extents(worker, length)
            self.trace(worker, text, length, origins)
        else:
            self.through_cache(worker, CHUNK, text, length)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def tokenize(self, worker: Worker, text: Text, length: Size) -> cython.void:
        id: Size = self.whole_word_id(worker, text, length) if self.ignore_merges else -1
        if id >= 0:
            self.emit(worker, id, length, 0)
            return
        latin: cython.bint = length < LONG_WORD and text[length - 1] < ASCII_END
        if latin or self.junctions is None or worker.cache.slots == 0:
            self.merge_word(worker, text, length)
            return
        at: Size = 0
        while at < length:
            end: Size = self.segment_end(text, at, length)
            if not worker.proceed(end - at):
                return
            self.through_cache(worker, SEGMENT + worker.tracing, text + at, end - at)
            at = end
