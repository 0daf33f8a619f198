from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef extern from "primitives.h" nogil:
    uint64_t load64(const void *source)
    uint32_t load32(const void *source)
    void store64(void *target, uint64_t value)
    void prefetch(const void *address)
    void prefetch_pages(void *address, size_t size)
    int lowest_bit(uint64_t bits)
    uint64_t bytes_between(const uint8_t *block, uint8_t low, uint8_t high, uint8_t set)

# Parts of the C API that Cython does not declare.
cdef extern from "Python.h":
    int PyThread_acquire_lock_timed(void *lock, long long microseconds, int interruptible) nogil
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    PyObject **PySequence_Fast_ITEMS(object items)
    void PyObject_GC_Track(object container)
    void PyObject_GC_UnTrack(object container)
