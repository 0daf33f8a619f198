from .structs cimport *

cdef class JsonReader:
    cdef object source
    cdef Py_buffer view
    cdef Text at, end
    cdef Buffer text
    cdef int peek(self) noexcept
    cdef bint take(self, int byte) noexcept
    cdef Size read_string(self) except -1
    cdef int read_escape(self) except -1
    cdef Size read_word(self) except -1

cdef int write_string(BufferRef out, Text text, Size length, int then) except -1
cdef int write_number(BufferRef out, U64 number, int then) except -1
cdef int close_json(BufferRef out, int closer) except -1
