# cython: boundscheck=True, wraparound=True
"""An encoding spelled out as lists: what post-processors, overflow and edits work on. No method changes its object."""

from typing import Any

import cython
from cython.cimports.tokcore._kernels.primitives import PyObject_GC_UnTrack
from cython.cimports.tokcore._kernels.structs import Size

from tokcore._kernels.framing import check_stride
from tokcore.errors import FormatError

IDS, TYPE_IDS, TOKENS, WORD_IDS, OFFSETS, SPECIAL_TOKENS_MASK, ATTENTION_MASK, SEQUENCE_IDS = range(8)

COLUMN_COUNT = cython.declare(Size, SEQUENCE_IDS)  # the last is worked out from the ranges

Span = tuple[int, int]


def padding_row(pad_id: int, pad_type_id: int, pad_token: str, ranged: bool = True) -> tuple[Any, ...]:
    return pad_id, pad_type_id, pad_token, None, (0, 0), 1, 0, None if ranged else 0


def is_left(direction: str) -> bool:
    if direction not in ("left", "right"):
        raise FormatError(f'The direction must be "left" or "right", not {direction!r}.')
    return direction == "left"


@cython.cfunc
def made(lists: list, ranges: dict, overflowing: list) -> "Columns":  # type: ignore[type-arg]
    # None of these can be part of a cycle, and the collector would spend longer on many windows than we do.
    for values in lists:
        PyObject_GC_UnTrack(values)
    PyObject_GC_UnTrack(lists)
    columns: Columns = Columns.__new__(Columns)
    columns.lists, columns.ranges, columns.overflowing = lists, ranges, overflowing
    return columns


@cython.cfunc
def column_of_all(parts: list, which: Size, total: Size) -> list:  # type: ignore[type-arg]
    values: list[Any] = [None] * total
    at: Size = 0
    part: Columns
    for part in parts:
        for value in cython.cast(list, part.lists[which]):
            values[at] = value
            at += 1
    return values


@cython.cfunc
def end_to_end(parts: list) -> "Columns":  # type: ignore[type-arg]
    """Join the parts, and leave out what overflows."""
    ranges: dict[int, Span] = {}
    total: Size = 0
    part: Columns
    for part in parts:
        for sequence, (start, end) in part.ranges.items():
            ranges[sequence] = start + total, end + total
        total += len(part.lists[0])
    lists = [column_of_all(parts, which, total) for which in range(COLUMN_COUNT)]
    return made(lists, ranges, [])


@cython.final
@cython.no_gc
@cython.cclass
class Columns:
    """`ranges` says where each sequence lies. If it is empty, everything is sequence 0."""

    lists = cython.declare(list, visibility="readonly")
    ranges = cython.declare(dict, visibility="readonly")
    overflowing = cython.declare(list, visibility="readonly")

    def __init__(self, lists: list[list[Any]], ranges: dict[int, Span], overflowing: list["Columns"]) -> None:
        self.lists = lists
        self.ranges = ranges
        self.overflowing = overflowing

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (self.lists, self.ranges, self.overflowing)

    @classmethod
    def empty(cls) -> "Columns":
        return end_to_end([])

    @classmethod
    def of_text(
        cls, ids: list[int], type_id: int, tokens: list[str], words: list[Any], offsets: list[Span]
    ) -> "Columns":
        count: Size = len(ids)
        return made([ids, [type_id] * count, tokens, words, offsets, [0] * count, [1] * count], {}, [])

    @classmethod
    def of_specials(cls, ids: list[int], tokens: list[str], type_id: int) -> "Columns":
        count: Size = len(ids)
        return made(
            [ids, [type_id] * count, tokens, [None] * count, [(0, 0)] * count, [1] * count, [1] * count], {}, []
        )

    def __len__(self) -> int:
        return len(self.lists[0])

    def column(self, which: int) -> list[Any]:
        if which != SEQUENCE_IDS:
            return self.lists[which].copy()
        values: list[int | None] = [None] * len(self)
        for sequence in range(self.sequence_count()):
            start, end = self.range_of(sequence)
            values[start:end] = [sequence] * (end - start)
        return values

    def replaced(self, which: Size, values: list[Any]) -> "Columns":
        lists: list[Any] = self.lists[:]
        lists[which] = values
        return made(lists, self.ranges, self.overflowing)

    def filled(self, which: Size, value: Any) -> "Columns":
        return self.replaced(which, [value] * len(self))

    def with_overflowing(self, overflowing: list["Columns"]) -> "Columns":
        return made(self.lists, self.ranges, overflowing)

    def as_sequence(self, sequence: int) -> "Columns":
        ranges = self.ranges.copy()
        ranges[sequence] = 0, len(self)
        return made(self.lists, ranges, self.overflowing)

    def between(self, opening: "Columns", closing: "Columns", sequence: int) -> "Columns":
        """Return these tokens as one sequence between others, with none of them marked as special or as padding."""
        count: Size = len(self)
        text = made([*self.lists[:SPECIAL_TOKENS_MASK], [0] * count, [1] * count], {sequence: (0, count)}, [])
        return end_to_end([opening, text, closing])

    def truncated(self, length: int, stride: int, direction: str) -> "Columns":
        """Keep `length` tokens. The rest overflows, in windows that share `stride` tokens with the one before."""
        total, from_left = len(self), is_left(direction)
        if length >= total:
            return self
        if length == 0:
            return Columns.empty().with_overflowing([self])
        check_stride(stride, length)
        spans = [(start, min(start + length, total)) for start in range(0, total - stride, length - stride)]
        if from_left:
            spans = [(total - end, total - start) for start, end in spans]
        kept, *rest = [made([values[start:end] for values in self.lists], {}, []) for start, end in spans]
        return kept.with_overflowing(rest)

    def padded(self, length: int, direction: str, pad_id: int, pad_type_id: int, pad_token: str) -> "Columns":
        missing: Size = length - len(self)
        whole: Columns = self
        on_left = is_left(direction)
        if missing > 0:
            row = padding_row(pad_id, pad_type_id, pad_token)
            pads = made([[row[which]] * missing for which in range(COLUMN_COUNT)], {}, [])
            whole = end_to_end([pads, self] if on_left else [self, pads])
        return whole.with_overflowing(
            [part.padded(length, direction, pad_id, pad_type_id, pad_token) for part in self.overflowing]
        )

    def joined(self, other: "Columns", growing_offsets: bool = False) -> "Columns":
        """Append `other`. What overflows is every other way of taking one window from each."""
        windows = [(left, right) for left in self.overflowing for right in (other, *other.overflowing)]
        windows += [(self, right) for right in other.overflowing]
        if growing_offsets and len(self):
            shift = self.lists[OFFSETS][-1][1]
            other = other.replaced(OFFSETS, [(start + shift, end + shift) for start, end in other.lists[OFFSETS]])
        overflowing = [left.joined(right, growing_offsets) for left, right in windows]
        return end_to_end([self, other]).with_overflowing(overflowing)

    def sequence_count(self) -> int:
        return len(self.ranges) or 1

    def range_of(self, sequence: int) -> Span:
        return self.ranges.get(sequence, (0, len(self)))

    def token_to_sequence(self, token: int) -> int | None:
        if not self.ranges:
            return 0 if token <= len(self) else None
        return next((sequence for sequence, (start, end) in self.ranges.items() if start <= token < end), None)

    def of_token(self, which: int, token: int) -> Any:
        return self.lists[which][token] if token < len(self) and self.token_to_sequence(token) is not None else None

    def word_to_tokens(self, word: int, sequence: int) -> Span | None:
        found = []
        for token in range(*self.range_of(sequence)):
            if self.lists[WORD_IDS][token] == word:
                found.append(token)
            elif (self.lists[WORD_IDS][token] or 0) > word:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word: int, sequence: int) -> Span | None:
        tokens = self.word_to_tokens(word, sequence)
        return tokens and (self.lists[OFFSETS][tokens[0]][0], self.lists[OFFSETS][tokens[1] - 1][1])

    def char_to_token(self, char: int, sequence: int) -> int | None:
        first, end = self.range_of(sequence)
        for token, (start, stop) in enumerate(self.lists[OFFSETS][first:end], first):
            if start <= char < stop:
                return token
        return None


def merged(parts: list[Columns], growing_offsets: bool = False) -> Columns:
    part: Columns
    if len(parts) == 1:
        return parts[0]
    with_overflow = [index for index, part in enumerate(parts) if part.overflowing]
    if (
        growing_offsets
        or len(with_overflow) > 1
        or any(window.overflowing for at in with_overflow for window in parts[at].overflowing)
    ):
        whole: Columns = end_to_end([])
        for part in parts:
            whole = whole.joined(part, growing_offsets)
        return whole
    # The usual case, which needs no copy of each window for each part.
    windows = [
        end_to_end([*parts[:at], window, *parts[at + 1 :]]) for at in with_overflow for window in parts[at].overflowing
    ]
    return end_to_end(parts).with_overflowing(windows)
