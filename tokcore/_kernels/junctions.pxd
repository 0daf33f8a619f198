from .structs cimport *

cdef class Junctions:
    cdef unsigned short *shapes
    cdef U64s bits
    cdef int shift
    cdef Size next_break(self, Text text, Size at, Size length) noexcept nogil
