"""Growable buffers, hashing, and the way from C arrays to Python lists."""

import os
from typing import Any

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.posix.stdlib import posix_memalign
from cython.cimports.tokcore._kernels.primitives import (
    Py_SET_REFCNT,
    PyObject_GC_Track,
    PyObject_GC_UnTrack,
    PySequence_Fast_ITEMS,
    discard_pages,
    load64,
    load_few,
    prefetch_pages,
)
from cython.cimports.tokcore._kernels.structs import SHARED_INTS, U32, U64, BufferRef, Bytes, Size, Text, U32s, ViewRef

GOLDEN_RATIO = cython.declare(U64, 0x9E3779B97F4A7C15)
# Unknown to whoever made a file, who could otherwise fill it with keys that collide.
SEED = cython.declare(U64, int.from_bytes(os.urandom(8)))
CACHE_LINE = cython.declare(Size, 64)
WORTH_DISCARDING = cython.declare(Size, 1 << 20)

# Making an int costs more than finding a token, so each small one is made once, when first needed.
shared_ints = cython.declare(cython.p_void[1 << 18])
# They are immortal, so a list can hold one without touching it. From Python 3.12 on, the low bits of this count say so.
# In 3.11 it is merely too large ever to be counted down.
IMMORTAL = cython.declare(Size, 1 << 62 | 3 << 30)
INTS_WITHOUT_GIL = cython.declare(Size, 1 << 15)
INTS_BETWEEN_SIGNAL_CHECKS = cython.declare(Size, 1 << 20)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def reserve(buffer: BufferRef, extra: Size) -> cython.bint:
    """Make room for `extra` more bytes. False means that memory ran out."""
    if buffer.size + extra < buffer.capacity:
        return True
    capacity: Size = max(buffer.size + extra, buffer.capacity + buffer.capacity // 2) + 256
    data: cython.p_void = realloc(buffer.data, capacity)
    if data == cython.NULL:
        return False
    buffer.data = cython.cast(Bytes, data)
    buffer.capacity = capacity
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def append(buffer: BufferRef, data: cython.p_const_void, size: Size) -> cython.bint:
    if not reserve(buffer, size):
        return False
    memcpy(buffer.data + buffer.size, data, size)
    buffer.size += size
    return True


@cython.cfunc
@cython.exceptval(-1, check=False)
def extend(buffer: BufferRef, data: cython.p_const_void, size: Size) -> cython.int:
    """`append`, for code that can raise."""
    if not append(buffer, data, size):
        raise MemoryError
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def shrink(buffer: BufferRef) -> cython.void:
    """Give back the room beyond `size`."""
    if buffer.capacity - buffer.size >= WORTH_DISCARDING:
        discard_pages(buffer.data + buffer.size, buffer.capacity - buffer.size)
    buffer.data = cython.cast(Bytes, realloc(buffer.data, buffer.size + 1)) or buffer.data
    buffer.capacity = buffer.size + 1 if buffer.data else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def release(buffer: BufferRef) -> cython.void:
    free(buffer.data)
    buffer.data = cython.NULL
    buffer.size = buffer.capacity = 0


@cython.final
@cython.cclass
class Memory:
    """Lends a buffer to Python, without a copy."""

    def __cinit__(self) -> None:
        extend(cython.address(self.buffer), b"", 0)

    def write(self, data: bytes) -> None:
        extend(cython.address(self.buffer), cython.cast(cython.p_char, data), len(data))

    def __dealloc__(self) -> None:
        release(cython.address(self.buffer))

    def __getbuffer__(self, view: ViewRef, flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, 0, flags)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def allocate_table(size: Size) -> cython.p_void:
    """Return zeroed memory that starts a cache line and will be read at random, or NULL."""
    table: cython.p_void = cython.NULL
    if posix_memalign(cython.address(table), CACHE_LINE, size):
        return cython.NULL
    if size > 1 << 16:
        prefetch_pages(table, size)
    memset(table, 0, size)
    return table


@cython.cfunc
def zeroed(size: Size) -> cython.p_void:
    """Return zeroed memory, which takes no room until it is written."""
    memory: cython.p_void = calloc(size + 1, 1)
    if memory == cython.NULL:
        raise MemoryError
    return memory


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def hash_seed() -> U64:
    return SEED


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def hash_bytes(data: Text, size: Size) -> U64:
    """Hash any bytes. The high bits are the best mixed."""
    mixed: U64 = size * GOLDEN_RATIO + SEED
    at: Size = 0
    while at + 8 < size:
        mixed = (mixed ^ load64(data + at)) * GOLDEN_RATIO
        mixed ^= mixed >> 29
        at += 8
    mixed = (mixed ^ (load64(data + size - 8) if size >= 8 else load_few(data, size))) * GOLDEN_RATIO
    return (mixed ^ mixed >> 29) * GOLDEN_RATIO


@cython.cfunc
def as_bytes(data: cython.p_const_void, size: Size) -> bytes:
    return PyBytes_FromStringAndSize(cython.cast(cython.p_char, data), size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def known_int(value: U32) -> cython.p_void:
    return shared_ints[value] if value < SHARED_INTS else cython.NULL


@cython.cfunc
def shared_int(value: U32) -> object:
    if known_int(value):
        return cython.cast(object, known_int(value))
    number: object = value
    if value < SHARED_INTS:
        Py_SET_REFCNT(number, IMMORTAL)
        shared_ints[value] = cython.cast(cython.p_void, number)
    return number


@cython.cfunc
@cython.inline
def new_reference(value: U32) -> cython.p_void:
    number = shared_int(value)
    Py_INCREF(number)
    return cython.cast(cython.p_void, number)


@cython.cfunc
def int_list(values: U32s, count: Size) -> list[Any]:
    """Needs that other threads leave `values` alone."""
    numbers: list[Any] = PyList_New(count)
    items: cython.pp_void = cython.cast(cython.pp_void, PySequence_Fast_ITEMS(numbers))
    index: Size
    if count < INTS_WITHOUT_GIL:
        for index in range(count):
            items[index] = known_int(values[index]) or new_reference(values[index])
        return numbers
    PyObject_GC_UnTrack(numbers)  # so that no other thread can find it half-filled
    start: Size = 0
    while start < count:
        end: Size = min(start + INTS_BETWEEN_SIGNAL_CHECKS, count)
        with cython.nogil:
            for index in range(start, end):
                items[index] = known_int(values[index])
        for index in range(start, end):
            items[index] = items[index] or new_reference(values[index])
        PyErr_CheckSignals()
        start = end
    PyObject_GC_Track(numbers)
    return numbers
