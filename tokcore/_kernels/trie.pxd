from .lexicon cimport Lexicon
from .structs cimport *

cdef class Trie:
    cdef TrieNodeRef nodes
    cdef int shift
    cdef bint fill(self, Lexicon lexicon) noexcept
    cdef bint descend(self, TrieCursorRef cursor, U32 code) noexcept nogil
    cdef Size longest(self, TrieCursor cursor, Text text, Size start, Size end, U32s value) noexcept nogil
    cdef Size matches(self, Text text, Size start, Size end, SymbolRef found) noexcept nogil
