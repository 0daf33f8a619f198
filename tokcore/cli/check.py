"""Round-trip English, Chinese, emoji and code, whole and one id at a time. Exits 1 if any of them fails."""

import argparse
import sys
from typing import NamedTuple

from tokcore import Tokenizer, decoders
from tokcore.cli import options, samples
from tokcore.cli.display import print_json, print_table
from tokcore.cli.round_trip import first_difference, intended_loss
from tokcore.cli.structure import read_structure
from tokcore.errors import TokcoreError

TEXTS = {"English": samples.ENGLISH, "Chinese": samples.CHINESE, "emoji": samples.EMOJI, "code": samples.CODE}


class Result(NamedTuple):
    text: str
    mode: str
    result: str
    exact: bool
    note: str


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    tokenizer = options.load_whole(args.source, args.pattern)
    unknown_id = read_structure(tokenizer).unknown_id
    results = [_check(tokenizer, unknown_id, name, mode) for name in TEXTS for mode in ("whole", "stream")]
    failed = list(dict.fromkeys(result.text for result in results if result.result == "FAIL"))
    if args.json:
        print_json({"source": args.source, "passed": not failed, "checks": [result._asdict() for result in results]})
    else:
        print_table(["text", "decoded", "result", "note"], ((*result[:3], result.note) for result in results))
    if failed:
        print(f"tokcore check: the round trip loses text in: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _check(tokenizer: Tokenizer, unknown_id: int | None, name: str, mode: str) -> Result:
    text = TEXTS[name]
    try:
        ids = tokenizer.encode_ids(text, add_special_tokens=False)
        if mode == "whole":
            decoded = tokenizer.decode(ids, skip_special_tokens=False)
        else:
            stream = decoders.DecodeStream(skip_special_tokens=False)
            decoded = "".join(stream.step(tokenizer, token_id) or "" for token_id in ids)
    except TokcoreError as error:
        return Result(name, mode, "FAIL", False, str(error))
    if decoded == text:
        return Result(name, mode, "PASS", True, "")
    if unknown_id is not None and unknown_id in ids:
        return Result(name, mode, "FAIL", False, f"{ids.count(unknown_id)} of {len(ids)} tokens are unknown")
    if loss := intended_loss(tokenizer, text, decoded):
        return Result(name, mode, "PASS", False, f"changed by the {loss}")
    return Result(name, mode, "FAIL", False, str(first_difference(text, decoded)))
