from .structs cimport *

cdef object shared_int(U32 value)
cdef list int_list(U32s values, Size count)
