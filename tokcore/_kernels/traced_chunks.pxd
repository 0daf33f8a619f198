from .steps cimport Worker
from .structs cimport *

cdef void unpack_tokens(Worker worker, U32 start) noexcept nogil
cdef bint pack_tokens(Worker worker, Size first, U32 start, U32 first_word) noexcept nogil
