"""From ids back to text.

A decoder is a list of rewrites, which change each token by itself, and of passes, which see all tokens. What the
leading rewrites make of a token is worked out once for each id, so most decoders come down to copying bytes.
"""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8String
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.tokcore._kernels.chars import as_str, reveal
from cython.cimports.tokcore._kernels.lexicon import text_of
from cython.cimports.tokcore._kernels.memory import as_bytes, extend, release, reserve, zeroed
from cython.cimports.tokcore._kernels.primitives import load32, load64, prefetch, store64
from cython.cimports.tokcore._kernels.structs import (
    U8,
    U32,
    U64,
    Buffer,
    BufferRef,
    Bytes,
    Piece,
    PieceRef,
    RecordRef,
    Size,
    Text,
    U32s,
)
from cython.cimports.tokcore._kernels.vocabulary import Vocabulary, id_from

from tokcore.errors import DecodeError, InputTypeError

# A piece's state is 1 + its length, or one of these. SPECIAL is a bit on top.
UNSEEN = cython.declare(U8, 0)
LONG = cython.declare(U8, 17)
NO_TOKEN = cython.declare(U8, 18)
SPECIAL = cython.declare(U8, 0x80)
IDS_AT_ONCE = cython.declare(Size, 256)


@cython.cclass
class Rewrite:
    growth = cython.declare(cython.double, visibility="public")  # about the most by which it multiplies a length
    minds_first = cython.declare(cython.bint, visibility="public")

    def __cinit__(self) -> None:
        self.growth = 1

    @cython.ccall
    def apply(self, token: bytes, is_first: cython.bint) -> bytes:
        return token


@cython.final
@cython.cclass
class Substitute(Rewrite):
    old: bytes
    new: bytes
    new_in_first: bytes

    def __init__(self, old: str, new: str, new_in_first: str | None = None) -> None:
        self.old = old.encode()
        self.new = new.encode()
        self.growth = cython.cast(cython.double, len(self.new)) / len(self.old) if self.old else len(self.new) + 1
        self.new_in_first = self.new if new_in_first is None else new_in_first.encode()
        self.minds_first = self.new_in_first != self.new

    @cython.ccall
    def apply(self, token: bytes, is_first: cython.bint) -> bytes:
        if self.old and not memchr(
            cython.cast(Text, token), cython.cast(Text, self.old)[len(self.old) - 1], len(token)
        ):
            return token
        new = self.new_in_first if is_first else self.new
        return token.replace(self.old, new) if self.old else token.decode().replace("", new.decode()).encode()


@cython.final
@cython.cclass
class Respace(Rewrite):
    """Puts a space before each token but the first, unless it has the prefix of a subword, which it then loses."""

    prefix: bytes

    def __init__(self, prefix: str | None) -> None:
        self.prefix = None if prefix is None else prefix.encode()  # type: ignore[assignment]
        self.minds_first = True

    @cython.ccall
    def apply(self, token: bytes, is_first: cython.bint) -> bytes:
        if is_first:
            return token
        return token[len(self.prefix) :] if self.prefix is not None and token.startswith(self.prefix) else b" " + token


@cython.final
@cython.cclass
class Reveal(Rewrite):
    """Turns the byte alphabet back into bytes. A token that is not spelled in it stays as it is."""

    @cython.ccall
    def apply(self, token: bytes, is_first: cython.bint) -> bytes:
        raw: Bytes = cython.cast(Bytes, zeroed(len(token)))
        try:
            length: Size = reveal(token, len(token), raw)
            return token if length < 0 or length == len(token) else as_bytes(raw, length)
        finally:
            free(raw)


@cython.final
@cython.cclass
class Custom(Rewrite):
    function: object

    def __init__(self, function: Callable[[str], str], growth: float = 1.0) -> None:
        self.growth = growth
        self.function = function

    @cython.ccall
    def apply(self, token: bytes, is_first: cython.bint) -> bytes:
        return self.function(token.decode()).encode()  # type: ignore[operator]


def fuse(tokens: list[bytes]) -> list[bytes]:
    """Join all tokens into one, with U+FFFD for bytes that are not UTF-8."""
    return [b"".join(tokens).decode(errors="replace").encode()]


def gather_bytes(tokens: list[bytes]) -> list[bytes]:
    """Turn each run of tokens like <0xE2> into the text that it spells, or into one U+FFFD a byte."""
    gathered: list[bytes] = []
    run: bytearray = bytearray()
    token: bytes
    for token in [*tokens, b""]:
        if len(token) == 6 and token.startswith(b"<0x") and token in BYTE_TOKENS:
            run.append(BYTE_TOKENS[token])
            continue
        if run:
            valid = run.decode(errors="replace").encode() == run
            gathered += [bytes(run)] if valid else ["\ufffd".encode()] * len(run)
            run = bytearray()
        gathered.append(token)
    return gathered[: len(gathered) - 1]


BYTE_TOKENS = {
    f"<0x{high}{low}>".encode(): int(high + low, 16)
    for high in "+0123456789abcdefABCDEF"
    for low in "0123456789abcdefABCDEF"
}


def decode_tokens(stages: list[Any], tokens: Any) -> str:
    return run_decoder(stages, [PyUnicode_AsUTF8String(token) for token in tokens])


@cython.cfunc
def run_decoder(stages: list[Any], tokens: list[bytes]) -> str:
    for stage in stages:
        if isinstance(stage, Rewrite):
            tokens = [cython.cast(Rewrite, stage).apply(tokens[index], index == 0) for index in range(len(tokens))]
        else:
            tokens = stage(tokens)
    return b"".join(tokens).decode(errors="replace")


@cython.final
@cython.cclass
class Detokenizer:
    def __init__(
        self, vocabulary: Vocabulary, added: dict[int, str], specials: frozenset[str], stages: list[Any]
    ) -> None:
        self.vocabulary = vocabulary
        self.added = added
        self.specials = frozenset([token.encode() for token in specials])
        for token in self.specials:
            self.opens_special[token[0]] = True
        leading = 0
        while leading < len(stages) and isinstance(stages[leading], Rewrite):
            leading += 1
        self.rewrites = stages[:leading]
        self.passes = stages[leading:]
        self.id_end = max(vocabulary.id_end, max(added, default=-1) + 1)
        self.pieces = cython.cast(PieceRef, zeroed(2 * cython.sizeof(Piece) * self.id_end))
        minds_first: cython.bint = any([rewrite.minds_first for rewrite in self.rewrites])  # noqa: C419
        self.first_pieces = self.pieces + self.id_end * minds_first

    def __dealloc__(self) -> None:
        free(self.pieces)
        release(cython.address(self.long_pieces))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def learn(self, piece: PieceRef, id: U32, is_first: cython.bint) -> cython.int:
        record: RecordRef = self.vocabulary.record_of(id)
        token: bytes
        if id in self.added:
            token = self.added[id].encode()
        elif record:
            token = as_bytes(text_of(record), record.length)
        else:
            piece.state = NO_TOKEN
            return 0
        special: U8 = SPECIAL if self.opens_special[cython.cast(Text, token)[0]] and token in self.specials else 0
        rewrite: Rewrite
        for rewrite in self.rewrites:
            token = rewrite.apply(token, is_first)
        length: U32 = len(token)
        if length <= 15:
            memcpy(piece.data, cython.cast(cython.p_char, token), length)
        else:
            store64(piece.data, self.long_pieces.size)
            memcpy(piece.data + 8, cython.address(length), 4)
            extend(cython.address(self.long_pieces), cython.cast(cython.p_char, token), length)
        piece.state = special | (length + 1 if length <= 15 else LONG)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read_ids(self, numbers: list, start: Size, ids: U32s) -> Size:  # type: ignore[type-arg]
        """Convert some of the numbers, return how many, and start loading what their pieces need."""
        count: Size = 0
        while count < IDS_AT_ONCE and start + count < len(numbers):
            number = numbers[start + count]
            overflow: cython.int = 0
            id: U64 = PyLong_AsLongAndOverflow(number, cython.address(overflow)) if type(number) is int else -1
            ids[count] = id if id >> 32 == 0 else id_from(number)
            prefetch(self.pieces + ids[count])
            count += 1
        return count

    @cython.cfunc
    def spell(self, numbers: list, skip_special: cython.bint, out: BufferRef) -> str:  # type: ignore[type-arg]
        tokens: list[bytes] | None = [] if self.passes else None
        table: PieceRef = self.first_pieces
        ids = cython.declare(U32[256])
        done: Size = 0
        at: Size = 0
        count: Size = 0
        while at < count or done < len(numbers):
            if at == count:
                if done & 0xFFFF == 0xFF00:
                    PyErr_CheckSignals()
                at, count = 0, self.read_ids(numbers, done, ids)
                done += count
                continue
            id: U32 = ids[at]
            at += 1
            if id >= self.id_end:
                continue
            piece: PieceRef = table + id
            if piece.state == UNSEEN:
                self.learn(piece, id, table != self.pieces)
            state: U8 = piece.state
            if state >= LONG:
                if state == NO_TOKEN or (state & SPECIAL and skip_special):
                    continue
                state &= ~SPECIAL
            if out.size + 16 >= out.capacity and not reserve(out, 16 + 4 * len(numbers)):
                raise MemoryError
            if state == LONG:
                extend(out, self.long_pieces.data + cython.cast(U64, load64(piece.data)), load32(piece.data + 8))
            else:
                memcpy(out.data + out.size, piece, 16)
                out.size += state - 1
            table = self.pieces
            if tokens is not None:
                tokens.append(as_bytes(out.data, out.size))
                out.size = 0
        return as_str(cython.cast(Text, out.data), out.size) if tokens is None else run_decoder(self.passes, tokens)

    @cython.cfunc
    def decode(self, ids: object, skip_special: cython.bint) -> str:
        if type(ids) is not list:
            if isinstance(ids, str):
                raise InputTypeError("decode takes a list of ids, not a str.")
            ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)  # type: ignore[call-overload]
        # The buffer is lent out, since a rewrite may let another thread in.
        out: Buffer = spare[0]
        spare[0] = Buffer(cython.NULL, 0, 0)
        try:
            return self.spell(ids, skip_special, cython.address(out))
        finally:
            if spare[0].data or out.capacity > 1 << 22:
                release(cython.address(out))
            else:
                spare[0] = Buffer(out.data, 0, out.capacity)


spare = cython.declare(Buffer[1])


@cython.final
@cython.cclass
class DecodeStream:
    """Decodes ids as they come. `step` gives the new text, or None while a character is incomplete."""

    ids: list  # type: ignore[type-arg]
    skip_special_tokens: cython.bint
    context: str  # the text of the first `context_ids` ids, which has been given out already
    context_ids: Size

    def __init__(self, ids: Any = None, skip_special_tokens: bool | None = False) -> None:
        self.ids = [] if ids is None else list(ids)
        self.skip_special_tokens = bool(skip_special_tokens)
        self.context = ""

    def __copy__(self) -> "DecodeStream":
        copy: DecodeStream = DecodeStream(self.ids, self.skip_special_tokens)
        copy.context, copy.context_ids = self.context, self.context_ids
        return copy

    def __deepcopy__(self, memo: Any) -> "DecodeStream":
        return self.__copy__()

    def step(self, tokenizer: Any, id: Any) -> str | None:
        decoder: Detokenizer = tokenizer._get_detokenizer()
        if not self.context and self.ids:
            context = decoder.decode(self.ids, self.skip_special_tokens)
            if not context.endswith("\ufffd"):
                self.context, self.context_ids = context, len(self.ids)
        ids: list[int] = self.ids + ([id] if type(id) is int or not hasattr(id, "__len__") else list(id))
        text = decoder.decode(ids, self.skip_special_tokens)
        self.ids = ids
        continues = text.startswith(self.context)
        grew = len(text) > len(self.context) if continues else len(text.encode()) > len(self.context.encode())
        if not grew or text.endswith("\ufffd"):
            return None
        if not continues:
            raise DecodeError(f"The id {id} changed text that was already given out: {self.context!r} became {text!r}.")
        fresh = text[len(self.context) :]
        self.ids = ids[self.context_ids :]
        self.context, self.context_ids = decoder.decode(self.ids, self.skip_special_tokens), len(self.ids)
        return fresh
