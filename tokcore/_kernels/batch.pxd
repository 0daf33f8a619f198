from cpython.pythread cimport PyThread_type_lock

from .pipeline cimport Pipeline
from .steps cimport Worker
from .structs cimport *

cdef class Batch:
    cdef Pipeline pipeline
    cdef tuple texts
    cdef Worker worker
    cdef list helpers
    cdef Buffer parts, tasks
    cdef Size total_bytes, task_count, claimed, next_part, next_task, next_text, read
    cdef PyThread_type_lock lock, progress
    cdef int divide(self) except -1
    cdef int await_task(self, Size index) except -1
    cdef int append_row(self, BufferRef row) except -1
    cdef void close(self) noexcept
