"""The step that takes added tokens out of the text: the leftmost first, and of those the longest."""

from typing import Any

import cython
from cython.cimports.libc.string import memchr
from cython.cimports.tokcore._kernels.chars import CharTable, char_start, read_char
from cython.cimports.tokcore._kernels.lexicon import Lexicon
from cython.cimports.tokcore._kernels.memory import hash_bytes
from cython.cimports.tokcore._kernels.steps import Step, Worker
from cython.cimports.tokcore._kernels.structs import ID_BITS, U8, U32, Origins, RecordRef, Size, Text, TrieCursor
from cython.cimports.tokcore._kernels.trie import Trie

# A trie value is an id with these above it.
SINGLE_WORD = cython.declare(U32, 1 << ID_BITS)
LSTRIP = cython.declare(U32, 2 << ID_BITS)
RSTRIP = cython.declare(U32, 4 << ID_BITS)
IGNORED = cython.declare(U32, 8 << ID_BITS)


@cython.final
@cython.cclass
class AddedTokenMatcher(Step):
    trie: Trie
    word_chars: CharTable
    spaces: CharTable
    opens: U8[256]
    only_opener: cython.int  # the byte that every token starts with, or -1

    def __init__(
        self, tokens: list[tuple[str, int, Any, bool]], word_chars: CharTable | None, spaces: CharTable | None
    ) -> None:
        """Each token is (text to match, id, AddedToken, whether to leave it in the text)."""
        lexicon: Lexicon = Lexicon()
        openers = set()
        for text, id, token, ignored in tokens:
            encoded: bytes = text.encode()
            record: RecordRef = lexicon.insert(hash_bytes(encoded, len(encoded)), encoded, len(encoded))
            if record == cython.NULL:
                raise MemoryError
            record.value = id | SINGLE_WORD * token.single_word | LSTRIP * token.lstrip | RSTRIP * token.rstrip
            record.value |= IGNORED if ignored else 0
            self.opens[encoded[0]] = True
            openers.add(encoded[0])
        self.only_opener = openers.pop() if len(openers) == 1 else -1
        self.trie = Trie(lexicon)
        self.word_chars = word_chars
        self.spaces = spaces

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def next_opener(self, text: Text, at: Size, length: Size) -> Size:
        if self.only_opener >= 0:
            found: Text = cython.cast(Text, memchr(text + at, self.only_opener, length - at))
            return found - text if found else length
        while at < length and not self.opens[text[at]]:
            at += 1
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def touches_word(self, text: Text, start: Size, end: Size, length: Size) -> cython.bint:
        if start > 0 and self.word_chars.values[read_char(text + char_start(text, start)).code]:
            return True
        return end < length and self.word_chars.values[read_char(text + end).code] != 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run(self, worker: Worker, text: Text, length: Size, origins: Origins) -> cython.void:
        at: Size = self.next_opener(text, 0, length)
        if at == length:
            self.following.run(worker, text, length, origins)
            return
        done: Size = 0
        spaces_end: Size = 0  # remembered, so that tokens inside one long run of spaces do not each scan it
        token: U32 = 0
        while at < length and worker.proceed(8):
            start: Size = at
            end: Size = self.trie.longest(TrieCursor(0, 0, -1), text, start, length, cython.address(token))
            at = self.next_opener(text, max(end, start + 1), length)
            if end == start or token & IGNORED or (token & SINGLE_WORD and self.touches_word(text, start, end, length)):
                continue
            if token & LSTRIP:
                start = max(self.spaces.skip_back(text, done, start), done)
            if token & RSTRIP:
                spaces_end = end = self.spaces.skip(text, max(end, spaces_end), length, 1, True)
            self.forward(worker, text, origins, done, start)
            if start < end:
                id: U32 = token & (SINGLE_WORD - 1)
                self.accept(worker, id, text + start, end - start, origins + start if origins else cython.NULL)
            done = end
        self.forward(worker, text, origins, done, length)
