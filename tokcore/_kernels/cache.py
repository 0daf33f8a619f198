"""One thread's bounded memory of what short stretches of text encode to.

An entry is half a cache line. A key of up to 15 bytes and up to four values lie in the entry itself; anything longer
is spilled to a buffer. A full cache is emptied, which costs nothing per hit and follows text that drifts.
"""

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.tokcore._kernels.memory import allocate_table, append, hash_bytes, load_few, release, reserve
from cython.cimports.tokcore._kernels.primitives import load64, lowest_bit, prefetch, store64
from cython.cimports.tokcore._kernels.structs import (
    INLINE_VALUES,
    LONGEST_KEY,
    SHORT_KEY,
    U64,
    BufferRef,
    Bytes,
    CacheEntry,
    CacheEntryRef,
    CacheRef,
    Size,
    Text,
    U32s,
    U64s,
)

MAX_SPILLED_BYTES = cython.declare(Size, 8 << 20)
QUICK_GROWTH_SLOTS = cython.declare(Size, 1 << 15)
# Text made to collide cannot slow a look-up beyond this.
MAX_PROBES = cython.declare(Size, 16)

LOW_MIX = cython.declare(U64, 0x9E3779B97F4A7C15)
HIGH_MIX = cython.declare(U64, 0xD6E8FEB86659FD93)

# The top byte of a key holds its kind and length, and the top byte of the values their count.
LONG = cython.declare(U64, 0x80 << 56)
SPILLED = cython.declare(U64, 0xFF << 56)

# For each length, the masks that keep that many of 16 bytes.
key_masks = cython.declare(U64[32])
key_masks[:] = [(1 << 8 * length) - 1 >> half & (1 << 64) - 1 for length in range(16) for half in (0, 64)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home_of(low: U64, high: U64, shift: cython.int) -> Size:
    return (low * LOW_MIX + high * HIGH_MIX) >> shift


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def keyed(kind: U64, text: Text, length: Size) -> CacheEntry:
    if length > SHORT_KEY:
        return CacheEntry(hash_bytes(text, length), LONG | kind << 60 | length, 0, 0)
    label: U64 = (kind << 4 | length) << 56
    if length < 8:
        return CacheEntry(load_few(text, length), label, 0, 0)
    return CacheEntry(load64(text), label | load64(text + length - 8) >> 8 >> 8 * (SHORT_KEY - length), 0, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def search(home: CacheEntryRef, low: U64, high: U64) -> CacheEntryRef:
    entry: CacheEntryRef = home
    while (entry.key_low ^ low) | (entry.key_high ^ high):
        if entry.key_high == 0 or entry == home + MAX_PROBES - 1:
            return cython.NULL
        entry += 1
    return entry


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def place(cache: CacheRef, entry: CacheEntry) -> cython.void:
    slot: Size = home_of(entry.key_low, entry.key_high, cache.shift)
    last: Size = slot + MAX_PROBES - 1
    entries: CacheEntryRef = cache.entries
    while slot < last and entries[slot].key_high:
        if entries[slot].key_low == entry.key_low and entries[slot].key_high == entry.key_high:
            break
        slot += 1
    cache.used += entries[slot].key_high == 0 or slot == last
    entries[slot] = entry


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_inline(entry: CacheEntryRef, target: Bytes) -> Size:
    """Write all four lanes, whatever the count, since a branch on it would be mispredicted."""
    values_high: U64 = entry.values_high
    store64(target, entry.values_low)
    store64(target + 8, values_high << 8 >> 8)
    return 4 * (values_high >> 56)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def resize_cache(cache: CacheRef, slots: Size) -> cython.bint:
    """Move the entries to a table of `slots`, a power of two."""
    entries: cython.p_void = allocate_table((slots + MAX_PROBES) * cython.sizeof(CacheEntry))
    if entries == cython.NULL:
        return False
    old: CacheEntryRef = cache.entries
    old_end: Size = cache.slots + MAX_PROBES if cache.slots else 0
    cache.entries = cython.cast(CacheEntryRef, entries)
    cache.slots = slots
    cache.shift = 64 - lowest_bit(slots)
    cache.used = 0
    slot: Size
    for slot in range(old_end):
        if old[slot].key_high:
            place(cache, old[slot])
    free(old)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def free_cache(cache: CacheRef) -> cython.void:
    free(cache.entries)
    release(cython.address(cache.spilled))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def worth_caching(text: Text, length: Size) -> cython.bint:
    # A long run of Chinese or Japanese is a clause, which will not come again.
    return length <= SHORT_KEY or (length <= LONGEST_KEY and not 0xE3 <= text[length - 3] <= 0xE9)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def recall_key(cache: CacheRef, key: CacheEntry, text: Text, length: Size, out: BufferRef) -> cython.bint:
    home: CacheEntryRef = cache.entries + home_of(key.key_low, key.key_high, cache.shift)
    entry: CacheEntryRef = search(home, key.key_low, key.key_high)
    if entry == cython.NULL:
        return False
    if entry != home:
        # What is asked for most ends up at home, where `recall_chunks` looks.
        entry[0], home[0] = home[0], entry[0]
    if home.values_high != SPILLED:
        if out.size + 16 >= out.capacity and not reserve(out, 16):
            return False
        out.size += write_inline(home, out.data + out.size)
        return True
    spilled: Text = cache.spilled.data + (home.values_low >> 32)
    size: Size = cython.cast(cython.uint, home.values_low)
    if length > SHORT_KEY and memcmp(spilled + size, text, length) != 0:
        return False
    return append(out, spilled, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def recall(cache: CacheRef, kind: cython.int, text: Text, length: Size, out: BufferRef) -> cython.bint:
    """Append the values remembered for `text` to `out`, if there are any."""
    return recall_key(cache, keyed(kind, text, length), text, length, out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def expect_text(cache: CacheRef, kind: cython.int, text: Text, length: Size) -> cython.void:
    key: CacheEntry = keyed(kind, text, min(length, LONGEST_KEY))
    prefetch(cache.entries + home_of(key.key_low, key.key_high, cache.shift))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def remember(cache: CacheRef, kind: cython.int, text: Text, length: Size, values: Text, size: Size) -> cython.void:
    """Remember `size` bytes of values. Needs each value below 2**24."""
    crowded: cython.bint = cache.used * 2 >= cache.slots
    if crowded and cache.slots < cache.max_slots:
        crowded = not resize_cache(
            cache, min(cache.slots * (4 if cache.slots < QUICK_GROWTH_SLOTS else 2), cache.max_slots)
        )
    if crowded or cache.spilled.size > MAX_SPILLED_BYTES:
        memset(cache.entries, 0, (cache.slots + MAX_PROBES) * cython.sizeof(CacheEntry))
        cache.used = cache.spilled.size = 0
    entry: CacheEntry = keyed(kind, text, length)
    if length <= SHORT_KEY and size <= 4 * INLINE_VALUES:
        entry.values_low = load_few(values, min(size, 8))
        entry.values_high = load_few(values + 8, max(size - 8, 0)) | cython.cast(U64, size // 4) << 56
    else:
        if not reserve(cython.address(cache.spilled), size + length):
            return
        entry.values_low = cython.cast(U64, cache.spilled.size) << 32 | size
        entry.values_high = SPILLED
        memcpy(cache.spilled.data + cache.spilled.size, values, size)
        memcpy(cache.spilled.data + cache.spilled.size + size, text, length)
        cache.spilled.size += size + length
    place(cache, entry)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def expect_chunks(cache: CacheRef, kind: U64, text: Text, cuts: U32s, count: Size, keys: U64s) -> cython.void:
    """Work out the keys of the chunks text[cuts[i]:cuts[i + 1]], and start loading their entries.

    Needs 16 readable bytes from each short chunk's start, and LONGEST_KEY before each long one's end.
    """
    entries: CacheEntryRef = cache.entries
    shift: cython.int = cache.shift
    index: Size
    for index in range(count):
        length: U64 = cuts[index + 1] - cuts[index]
        chunk: Text = text + cuts[index]
        key: CacheEntry = CacheEntry(0, LONG, 0, 0)  # which nothing has
        if length <= SHORT_KEY:
            key.key_low = load64(chunk) & key_masks[2 * length]
            key.key_high = load64(chunk + 8) & key_masks[2 * length + 1] | (kind << 4 | length) << 56
        elif length <= LONGEST_KEY:
            key = keyed(kind, chunk, length)
        keys[2 * index] = key.key_low
        keys[2 * index + 1] = key.key_high
        prefetch(entries + home_of(key.key_low, key.key_high, shift))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def recall_chunks(
    cache: CacheRef, text: Text, cuts: U32s, keys: U64s, index: Size, count: Size, out: BufferRef
) -> Size:
    """Append the ids of the chunks from `index` on, and return the first that is not in the cache."""
    entries: CacheEntryRef = cache.entries
    shift: cython.int = cache.shift
    while index < count:
        if out.size + 16 * (count - index) >= out.capacity and not reserve(out, 16 * (count - index)):
            break
        target: Bytes = out.data + out.size
        while index < count:
            low: U64 = keys[2 * index]
            high: U64 = keys[2 * index + 1]
            entry: CacheEntryRef = entries + home_of(low, high, shift)
            if (entry.key_low ^ low) | (entry.key_high ^ high) | entry.values_high >> 63:
                break
            target += write_inline(entry, target)
            index += 1
        out.size = target - out.data
        if index == count:
            break
        key: CacheEntry = CacheEntry(keys[2 * index], keys[2 * index + 1], 0, 0)
        if not recall_key(cache, key, text + cuts[index], cuts[index + 1] - cuts[index], out):
            break
        index += 1
    return index
