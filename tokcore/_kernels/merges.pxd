from .json_text cimport JsonReader
from .steps cimport Worker
from .structs cimport *
from .vocabulary cimport Vocabulary

cdef class Merges:
    cdef Vocabulary vocabulary
    cdef Buffer pairs
    cdef Buffer products
    cdef Size count
    cdef U64s slots
    cdef U64 slot_count
    cdef Size read_pair(self, JsonReader reader) except -1
    cdef U32 id_in_merge(self, Text text, Size length) except? 0
    cdef bint fill(self) noexcept
    cdef void merge(self, Worker worker, SymbolRef symbols, Size count, double dropout, BufferRef out, BufferRef work) noexcept nogil
