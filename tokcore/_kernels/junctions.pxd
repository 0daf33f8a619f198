from .structs cimport *

cdef class Junctions:
    cdef unsigned short *shapes
    cdef U64s bits
    cdef Bytes longest  # by a token's last two bytes, if they are of one character
    cdef int shift
    cdef bint byte_level
    cdef bint could_be_token(self, Text text, Size length) noexcept nogil
    cdef Size find_breaks(self, Text text, Size length, Size enough, U32s known, U32s breaks) noexcept nogil
