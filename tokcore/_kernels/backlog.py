"""New words that wait for their ids.

A new word's look-ups each wait for memory, and those of many words can wait together. So a model postpones the word,
the output goes on without it, and its ids are spliced in later. False from a function means that memory ran out.
"""

import cython
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.tokcore._kernels.cache import remember
from cython.cimports.tokcore._kernels.memory import append, reserve
from cython.cimports.tokcore._kernels.structs import (
    NO_SYMBOL,
    BacklogRef,
    BufferRef,
    CacheRef,
    Memo,
    MemoRef,
    Place,
    PlaceRef,
    Postponed,
    PostponedRef,
    Size,
    Text,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add(buffer: BufferRef, size: Size) -> cython.p_void:
    """Lengthen a buffer, and return the new part or NULL."""
    if buffer.size + size >= buffer.capacity and not reserve(buffer, size):
        return cython.NULL
    buffer.size += size
    return buffer.data + buffer.size - size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def keep_text(backlog: BacklogRef, text: Text, length: Size) -> Size:
    """Copy a text, since the step that wrote it will write over it. Return where the copy lies, or -1."""
    return backlog.texts.size - length if append(cython.address(backlog.texts), text, length) else -1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def postpone(backlog: BacklogRef, out: BufferRef, text: Text, length: Size, may_be_whole: cython.bint) -> cython.bint:
    copy: Size = keep_text(backlog, text, length)
    word: PostponedRef = cython.cast(PostponedRef, add(cython.address(backlog.words), cython.sizeof(Postponed)))
    if copy < 0 or word == cython.NULL:
        return False
    word[0] = Postponed(out.size, 0, copy, length, may_be_whole, 0, NO_SYMBOL)
    backlog.count += 1
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_memo(
    backlog: BacklogRef, out: BufferRef, start: Place, kind: cython.int, text: Text, length: Size
) -> cython.bint:
    """Have the output from `start` on remembered as the ids of `text`."""
    copy: Size = keep_text(backlog, text, length)
    memo: MemoRef = cython.cast(MemoRef, add(cython.address(backlog.memos), cython.sizeof(Memo)))
    if copy < 0 or memo == cython.NULL:
        return False
    memo[0] = Memo(start, Place(out.size, backlog.count), copy, length, kind)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_place(backlog: BacklogRef, out: BufferRef) -> cython.bint:
    """Add the end of the output to `places`, which `splice` keeps true."""
    place: PlaceRef = cython.cast(PlaceRef, add(cython.address(backlog.places), cython.sizeof(Place)))
    if place:
        place[0] = Place(out.size, backlog.count)
    return place != cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def moved(words: PostponedRef, place: Place) -> Size:
    return place.at + (words[place.waiting - 1].end if place.waiting else 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def splice(backlog: BacklogRef, out: BufferRef, base: Size, cache: CacheRef) -> cython.bint:
    """Move the postponed words' ids, which lie in `out` from `base` on, to their places."""
    backlog.ids.size = 0
    if not append(cython.address(backlog.ids), out.data + base, out.size - base):
        return False
    words: PostponedRef = cython.cast(PostponedRef, backlog.words.data)
    index: Size
    for index in range(backlog.count - 1, -1, -1):
        word: Postponed = words[index]
        start: Size = words[index - 1].end if index else 0
        memmove(out.data + word.at + word.end, out.data + word.at, base - word.at)
        memcpy(out.data + word.at + start, backlog.ids.data + start, word.end - start)
        base = word.at
    for index in range(backlog.memos.size // cython.sizeof(Memo)):
        memo: Memo = cython.cast(MemoRef, backlog.memos.data)[index]
        start = moved(words, memo.start)
        text: Text = backlog.texts.data + memo.text
        remember(cache, memo.kind, text, memo.length, out.data + start, moved(words, memo.end) - start)
    places: PlaceRef = cython.cast(PlaceRef, backlog.places.data)
    for index in range(backlog.final_places, backlog.places.size // cython.sizeof(Place)):
        places[index].at = moved(words, places[index])
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def clear_backlog(backlog: BacklogRef) -> cython.void:
    backlog.count = backlog.words.size = backlog.memos.size = backlog.texts.size = 0
    backlog.final_places = backlog.places.size // cython.sizeof(Place)
