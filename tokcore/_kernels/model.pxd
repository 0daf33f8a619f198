from .steps cimport Step, Worker
from .structs cimport *
from .vocabulary cimport Vocabulary

cdef class ModelStep(Step):
    cdef readonly Vocabulary vocabulary
    cdef Size unknown
    cdef str no_unknown
    cdef Size[256] fallback_ids
    cdef public bint random, shares_chunks
    cdef void tokenize(self, Worker worker, Text text, Size length) noexcept nogil
    cdef void emit(self, Worker worker, U32 id, Size length, U32 flags) noexcept nogil
    cdef void emit_unknown(self, Worker worker, Size length, U32 flags) noexcept nogil
    cdef bint can_fall_back(self, Text text, Size length) noexcept nogil
    cdef void trace(self, Worker worker, Text text, Size length, Origins origins) noexcept nogil
