"""The tokenizer.json format."""

from codecs import BOM_UTF8
from typing import Any, Literal

import msgspec

from tokcore.added_tokens import AddedVocabulary, Entry
from tokcore.component import Json, dumped, reading
from tokcore.decoders import Decoder
from tokcore.files import check_size
from tokcore.finishing import PaddingSettings, TruncationSettings
from tokcore.models import Model, model_json
from tokcore.normalizers import Normalizer
from tokcore.pre_tokenizers import PreTokenizer
from tokcore.processors import PostProcessor


class Parts(msgspec.Struct, frozen=True):
    """All that a file says of a tokenizer."""

    model: Model
    added: AddedVocabulary
    truncation: TruncationSettings | None = None
    padding: PaddingSettings | None = None
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: PostProcessor | None = None
    decoder: Decoder | None = None


FAMILIES: dict[str, Any] = {
    "normalizer": Normalizer,
    "pre_tokenizer": PreTokenizer,
    "post_processor": PostProcessor,
    "decoder": Decoder,
}
_READERS = {"truncation": TruncationSettings.from_json, "padding": PaddingSettings.from_json} | {
    key: family._parse for key, family in FAMILIES.items()
}


class _File(msgspec.Struct):
    model: dict[str, msgspec.Raw]
    version: Literal["1.0"] = "1.0"
    added_tokens: list[Entry] = []
    truncation: Json | None = None
    padding: Json | None = None
    normalizer: Json | None = None
    pre_tokenizer: Json | None = None
    post_processor: Json | None = None
    decoder: Json | None = None


def parse(content: bytes) -> Parts:
    check_size(len(content))
    file = msgspec.json.decode(content.removeprefix(BOM_UTF8), type=_File)
    parts: dict[str, Any] = {}
    for key, read in _READERS.items():
        with reading(key):
            parts[key] = None if getattr(file, key) is None else read(getattr(file, key))
    with reading("model"):
        model = Model._parse(model_json(file.model))
    # As in tokenizers, the ids that the file gives its added tokens are not read but dealt out again.
    added, _ = AddedVocabulary().extended(file.added_tokens, model._vocabulary)
    with reading("added_tokens"):
        added.spellings(parts["normalizer"])  # a normalizer that fails on them would fail almost every call
    return Parts(model, added, **parts)


def serialize(parts: Parts, pretty: bool) -> memoryview:
    return dumped(
        {
            "version": "1.0",
            "truncation": parts.truncation and parts.truncation.to_json(),
            "padding": parts.padding and parts.padding.to_json(),
            "added_tokens": [
                {"id": id, **msgspec.structs.asdict(entry)} for id, entry in sorted(parts.added.by_id.items())
            ],
            **{key: getattr(parts, key) and getattr(parts, key)._to_json() for key in (*FAMILIES, "model")},
        },
        pretty,
    )
