from .merge_list cimport MergeList
from .steps cimport Worker
from .structs cimport *

cdef class Merges(MergeList):
    cdef dict junctions  # for BpeStep, which finds them once
    cdef RuleRef rules
    cdef U64 slot_count
    cdef U64s filter
    cdef int filter_shift
    cdef void fill(self) noexcept
    cdef void merge(self, Worker worker, SymbolRef symbols, Size count, double dropout, BufferRef out, BufferRef scratch) noexcept nogil
