from .json_text cimport JsonReader
from .structs cimport *
from .vocabulary cimport Vocabulary

cdef class MergeList:
    cdef Vocabulary vocabulary
    cdef Buffer pairs
    cdef Size count, place
    cdef RecordRef product
    cdef bint read_some(self, JsonReader reader, Size prefix_length) except -1
    cdef U32 product_id(self, Text text, Size length) except? 0
    cdef Size read_next(self, JsonReader reader, SizeRef ends, Size most) except -1
