"""An encoding spelled out as lists: what post-processors, overflow and edits work on. No method changes its object."""

from typing import Any, Self

from tokcore._kernels.framing import check_stride
from tokcore.errors import FormatError

IDS, TYPE_IDS, TOKENS, WORD_IDS, OFFSETS, SPECIAL_TOKENS_MASK, ATTENTION_MASK, SEQUENCE_IDS = range(8)

Span = tuple[int, int]


def padding_row(pad_id: int, pad_type_id: int, pad_token: str, ranged: bool = True) -> tuple[Any, ...]:
    return pad_id, pad_type_id, pad_token, None, (0, 0), 1, 0, None if ranged else 0


def is_left(direction: str) -> bool:
    if direction not in ("left", "right"):
        raise FormatError(f'The direction must be "left" or "right", not {direction!r}.')
    return direction == "left"


class Columns:
    """`ranges` says where each sequence lies. If it is empty, everything is sequence 0."""

    __slots__ = ("lists", "overflowing", "ranges")

    def __init__(self, lists: list[list[Any]], ranges: dict[int, Span], overflowing: list["Columns"]) -> None:
        self.lists = lists
        self.ranges = ranges
        self.overflowing = overflowing

    @classmethod
    def empty(cls) -> Self:
        return cls([[] for _ in range(SEQUENCE_IDS)], {}, [])

    @classmethod
    def of_text(cls, ids: list[int], type_id: int, tokens: list[str], words: list[Any], offsets: list[Span]) -> Self:
        count = len(ids)
        return cls([ids, [type_id] * count, tokens, words, offsets, [0] * count, [1] * count], {}, [])

    @classmethod
    def of_specials(cls, ids: list[int], tokens: list[str], type_id: int) -> "Columns":
        return cls.of_text(ids, type_id, tokens, [None] * len(ids), [(0, 0)] * len(ids)).filled(SPECIAL_TOKENS_MASK, 1)

    def __len__(self) -> int:
        return len(self.lists[IDS])

    def column(self, which: int) -> list[Any]:
        if which != SEQUENCE_IDS:
            return self.lists[which].copy()
        values: list[int | None] = [None] * len(self)
        for sequence in range(self.sequence_count()):
            start, end = self.range_of(sequence)
            values[start:end] = [sequence] * (end - start)
        return values

    def replaced(self, which: int, values: list[Any]) -> "Columns":
        return Columns([*self.lists[:which], values, *self.lists[which + 1 :]], self.ranges, self.overflowing)

    def filled(self, which: int, value: Any) -> "Columns":
        return self.replaced(which, [value] * len(self))

    def with_overflowing(self, overflowing: list["Columns"]) -> "Columns":
        return Columns(self.lists, self.ranges, overflowing)

    def as_sequence(self, sequence: int) -> "Columns":
        return Columns(self.lists, self.ranges | {sequence: (0, len(self))}, self.overflowing)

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
        kept, *rest = [Columns([values[start:end] for values in self.lists], {}, []) for start, end in spans]
        return kept.with_overflowing(rest)

    def padded(self, length: int, direction: str, pad_id: int, pad_type_id: int, pad_token: str) -> "Columns":
        missing = max(length - len(self), 0)
        pads = Columns(
            [[value] * missing for value in padding_row(pad_id, pad_type_id, pad_token)[:SEQUENCE_IDS]], {}, []
        )
        bare = self.with_overflowing([])
        whole = pads.joined(bare) if is_left(direction) else bare.joined(pads)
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
        moved = {sequence: (start + len(self), end + len(self)) for sequence, (start, end) in other.ranges.items()}
        lists = [left + right for left, right in zip(self.lists, other.lists, strict=True)]
        return Columns(lists, self.ranges | moved, [left.joined(right, growing_offsets) for left, right in windows])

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
    whole = Columns.empty()
    for part in parts:
        whole = whole.joined(part, growing_offsets)
    return whole
