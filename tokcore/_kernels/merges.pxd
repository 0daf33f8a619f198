from .json_text cimport JsonReader
from .steps cimport Worker
from .structs cimport *
from .vocabulary cimport Vocabulary

cdef class Merges:
    cdef Vocabulary vocabulary
    cdef dict junctions  # for BpeStep, which finds them once
    cdef Buffer pairs
    cdef Size count, place
    cdef bint repeats
    cdef RuleRef rules
    cdef U64 slot_count
    cdef U64s filter
    cdef int filter_shift
    cdef int read_some(self, JsonReader reader, Size prefix_length) except -1
    cdef U32 product_id(self, Text text, Size length) except? 0
    cdef Size read_pair(self, JsonReader reader) except -1
    cdef U32 id_in_merge(self, Text text, Size length) except? 0
    cdef void fill(self) noexcept
    cdef void merge(self, Worker worker, SymbolRef symbols, Size count, double dropout, BufferRef out, BufferRef scratch) noexcept nogil
