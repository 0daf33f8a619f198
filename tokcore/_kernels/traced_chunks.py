"""How the tokens of a traced chunk lie in the cache: each as its id, and its place relative to the chunk."""

import cython
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import FIELD_BITS, U32, Size, Token, TokenRef, U32s

FIELD_MASK = cython.declare(U32, (1 << FIELD_BITS) - 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def pack_tokens(worker: Worker, first: Size, start: U32, first_word: U32) -> cython.bint:
    """Write the worker's tokens from `first` on to its `out`, unless they have something that is not kept there.

    A place is a start, an end, and how many words on from the last token's the token is.
    """
    tokens: TokenRef = cython.cast(TokenRef, worker.tokens.data) + first
    count: Size = worker.tokens.size // cython.sizeof(Token) - first
    values: U32s = cython.cast(U32s, worker.room(cython.address(worker.out), 8 * count))
    words: U32 = first_word
    index: Size
    for index in range(count if values else 0):
        token: Token = tokens[index]
        step: U32 = token.word + 1 - words
        if token.surface_length or (token.start - start | token.end - start | step) > FIELD_MASK:
            return False
        values[2 * index] = token.id
        values[2 * index + 1] = (step << FIELD_BITS | token.end - start) << FIELD_BITS | token.start - start
        words += step
    if worker.failed or words != worker.word:
        return False
    worker.out.size = 8 * count
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def unpack_tokens(worker: Worker, start: U32) -> cython.void:
    """Move packed tokens out of the worker's `out`, to a chunk at `start` in the input."""
    count: Size = worker.out.size // 8
    tokens: TokenRef = cython.cast(TokenRef, worker.room(cython.address(worker.tokens), count * cython.sizeof(Token)))
    count = count if tokens else 0
    values: U32s = cython.cast(U32s, worker.out.data)
    word: U32 = worker.word
    index: Size
    for index in range(count):
        place: U32 = values[2 * index + 1]
        word += place >> 2 * FIELD_BITS
        end: U32 = start + (place >> FIELD_BITS & FIELD_MASK)
        tokens[index] = Token(values[2 * index], start + (place & FIELD_MASK), end, word - 1, 0, 0)
    worker.word = word
    worker.tokens.size += count * cython.sizeof(Token)
    worker.out.size = 0
