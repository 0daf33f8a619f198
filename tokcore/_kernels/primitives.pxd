from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef extern from "primitives.h" nogil:
    uint64_t load64(const void *source)
    uint32_t load32(const void *source)
    void store64(void *target, uint64_t value)
    void prefetch(const void *address)
    void prefetch_pages(void *address, size_t size)
    void discard_pages(void *address, size_t size)
    int least_of_16(const int *values)
    int lowest_bit(uint64_t bits)
    uint64_t bytes_between(const uint8_t *block, uint8_t low, uint8_t high, uint8_t set)

# Parts of the C API that Cython does not declare.
cdef extern from "Python.h":
    int PyThread_acquire_lock_timed(void *lock, long long microseconds, int interruptible) nogil
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    PyObject **PySequence_Fast_ITEMS(object items)
    void Py_SET_REFCNT(object target, Py_ssize_t count)
    void PyObject_GC_Track(object container)
    void PyObject_GC_UnTrack(object container)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

# The compiler's atomic operations.
cdef extern from * nogil:
    enum:
        IN_ORDER "__ATOMIC_SEQ_CST"
    Py_ssize_t atomic_load "__atomic_load_n"(Py_ssize_t *counter, int order)
    Py_ssize_t atomic_add "__atomic_fetch_add"(Py_ssize_t *counter, Py_ssize_t amount, int order)
