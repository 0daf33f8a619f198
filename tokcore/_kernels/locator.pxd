from .structs cimport *

cdef class Locator:
    cdef list offsets
    cdef dict ranges
    cdef Size count
    cdef SpotRef spots
    cdef SizeRef last_chars, last_words  # the highest of each token's and of all before it, which can be bisected
    cdef SizeRef first_chars  # the lowest of each token's and of all after it
    cdef Span range_of(self, object sequence) except *
    cdef Size sequence_of(self, Size token) noexcept
    cdef Size word_of(self, Size token) noexcept
    cdef Size token_at(self, Size char_index, object sequence) except -2
    cdef Span tokens_of(self, Size word, object sequence) except *
