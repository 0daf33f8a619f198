"""All that follows the model: truncation, the post-processor and padding."""

from typing import Annotated, Literal

import msgspec

from tokcore._kernels.columns import IDS, OFFSETS, SEQUENCE_IDS, Columns, merged
from tokcore._kernels.framing import Padding, Template, Truncation
from tokcore.component import Id, Json, camel_case, checked, snake_case
from tokcore.processors import PostProcessor, Trim, trim_offsets

Direction = Literal["left", "right"]
Strategy = Literal["longest_first", "only_first", "only_second"]
Length = Annotated[int, msgspec.Meta(ge=0)]
MAX_PADDING = 1 << 26
PaddedLength = Annotated[int, msgspec.Meta(ge=0, le=MAX_PADDING)]


class TruncationSettings(msgspec.Struct, frozen=True):
    max_length: Length
    stride: Length = 0
    strategy: Strategy = "longest_first"
    direction: Direction = "right"

    def to_json(self) -> Json:
        direction, strategy = camel_case(self.direction), camel_case(self.strategy)
        return {"direction": direction, "max_length": self.max_length, "strategy": strategy, "stride": self.stride}

    @staticmethod
    def from_json(data: Json) -> "TruncationSettings":
        return msgspec.convert({key: snake_case(value) for key, value in data.items()}, TruncationSettings)


class PaddingSettings(msgspec.Struct, frozen=True):
    length: PaddedLength | None = None
    pad_to_multiple_of: PaddedLength | None = None
    pad_id: Id = 0
    pad_type_id: Id = 0
    pad_token: str = "[PAD]"
    direction: Direction = "right"

    def to_json(self) -> Json:
        strategy = "BatchLongest" if self.length is None else {"Fixed": self.length}
        rest = {key: getattr(self, key) for key in ("pad_to_multiple_of", "pad_id", "pad_type_id", "pad_token")}
        return {"strategy": strategy, "direction": camel_case(self.direction), **rest}

    @staticmethod
    def from_json(data: Json) -> "PaddingSettings":
        strategy = checked(data.get("strategy"), Literal["BatchLongest"] | dict[Literal["Fixed"], int], "strategy")
        length = strategy.get("Fixed") if isinstance(strategy, dict) else None
        return msgspec.convert(
            data | {"length": length, "direction": snake_case(data.get("direction"))}, PaddingSettings
        )


def _note_trim(part: Columns, add_prefix_space: bool) -> Columns:
    """In place of trimming a stand-in's offsets, write after them how they would have been trimmed."""
    rows = enumerate(zip(part.lists[IDS], part.lists[OFFSETS], strict=True))
    noted = [(*span, (add_prefix_space, index == 0)) if id < 0 else span for index, (id, span) in rows]
    return part.replaced(OFFSETS, noted)


class Finisher:
    """Needs a processor that nobody will change, since an encoding may call this long after it was made."""

    def __init__(
        self,
        processor: PostProcessor | None,
        truncation: TruncationSettings | None,
        padding: PaddingSettings | None,
        add_special_tokens: bool,
    ) -> None:
        self.processor = processor
        self.add_special_tokens = add_special_tokens
        self.truncation = Truncation(*msgspec.structs.astuple(truncation)) if truncation else None
        self.padding = Padding(*msgspec.structs.astuple(padding)) if padding else None

    def __call__(self, sides: list[Columns], padded_length: int | None = None) -> Columns:
        if cut := self.truncation:
            kept = cut.kept(len(sides[0]), len(sides[1]) if sides[1:] else None, self.reserved(len(sides) == 2))
            sides = [
                side.truncated(length, cut.stride, cut.direction) for side, length in zip(sides, kept, strict=False)
            ]
        whole = self.processed(sides, trim_offsets)
        if pad := self.padding:
            for length in {pad.target(len(whole)), pad.target(padded_length or 0)}:
                whole = whole.padded(length, pad.direction, pad.pad_id, pad.pad_type_id, pad.pad_token)
        return whole

    def reserved(self, is_pair: bool) -> int:
        return self.processor.num_special_tokens_to_add(is_pair) if self.processor and self.add_special_tokens else 0

    def processed(self, sides: list[Columns], trim: Trim) -> Columns:
        if self.processor:
            return self.processor._finish(sides, self.add_special_tokens, trim)
        return merged([side.as_sequence(index) for index, side in enumerate(sides)]) if sides[1:] else sides[0]

    def template(self, is_pair: bool) -> Template:
        """Find the template by running the processor on one stand-in token for each text."""
        sides = [Columns.of_text([-1 - side], side, [""], [0], [(0, 0)]) for side in range(1 + is_pair)]
        whole = self.processed(sides, _note_trim)
        columns = tuple(whole.column(which) for which in range(SEQUENCE_IDS + 1))
        noted = dict(zip(columns[IDS], columns[OFFSETS], strict=True))
        trimming = tuple(noted.get(-1 - side, ())[2:] for side in range(2))
        return Template(columns[IDS], columns, trimming, whole.ranges, self.reserved(is_pair), is_pair)
