"""Each form of report, on an invented run."""

import json
import re
import shlex
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from tokwatch.records import Case, Commit, Comparison, Estimate, Machine, Outcome, Run, Verdict
from tokwatch.report import formats

BASE, CULPRIT, HEAD = (digit * 40 for digit in "abc")
SLOWER = Comparison(BASE, Verdict.REGRESSED, Estimate(1.129, 1.112, 1.146), "cpu", 0.02, base_value=0.0104)
SAME = Comparison(BASE, Verdict.UNCHANGED, Estimate(1.0, 0.99, 1.01), "value", 0.05, base_value=2.5e7)
ENCODE = Case(
    "llama3/encode",
    input_bytes=1_000_000,
    value=1 / 85,
    samples=(0.0117, 0.0119),
    verdict=Verdict.REGRESSED,
    comparison=SLOWER,
    culprit=CULPRIT,
)
RUN = Run(
    "gate",
    datetime(2027, 1, 1, tzinfo=UTC),
    Commit(HEAD, "Head"),
    Machine("ci"),
    Commit(BASE, "Base"),
    Outcome.FAIL,
    commits=(Commit(CULPRIT, "Widen cache keys"),),
    cases=(
        Case("peak", unit="bytes", value=2.5e7, samples=(2.5e7,), verdict=Verdict.UNCHANGED, comparison=SAME),
        ENCODE,
    ),
)


def test_the_terminal_leads_with_the_answer():
    lines = [" ".join(line.split()) for line in formats.terminal(RUN).splitlines()]
    assert lines[:3] == [
        "FAIL 1 of 2 cases regressed",
        "llama3/encode regressed 96.0 → 85.0 MB/s (±1.4) +12.9% CPU time (+11.2 … +14.6) "
        'since bbbbbbbb "Widen cache keys"',
        "peak unchanged 25.0 → 25.0 MB +0.0% (-1.0 … +1.0)",
    ]


def test_json_has_the_public_fields():
    case = json.loads(formats.as_json(RUN))["cases"][1]
    public = {
        "name": "llama3/encode",
        "verdict": "regressed",
        "ratio": 1.129,
        "low": 1.112,
        "high": 1.146,
        "culprit": CULPRIT,
    }
    assert public.items() <= case.items()
    assert case["mb_per_s_change"] == pytest.approx({"estimate": -10.965, "low": -12.41, "high": -9.52})


def test_bencher_lines_are_times():
    assert formats.bencher(RUN) == "test llama3/encode ... bench:  11,764,706 ns/iter (+/- 100,000)\n"


@pytest.mark.parametrize(
    "text",
    [
        "a|b",
        "<img src=x onerror=y>",
        "[a](b) ![c](d)",
        "`a` **b** _c_ ~~d~~",
        "\\",
        "&amp;",
        "it's $(x)",
        "```\n# h",
        "\x1b[2J",
    ],
)
def test_names_and_subjects_stay_text(text):
    run = replace(RUN, commits=(Commit(CULPRIT, text),), cases=(replace(ENCODE, name=text),), notes=(text,))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(formats.markdown(run))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert sum(token.type == "td_open" for token in tokens) == 5
    shown = text.replace("\n", " ").replace("\x1b", " ")
    assert shown.strip() in ["".join(child.content for child in children) for children in inline]

    terminal = formats.terminal(run)
    assert "\x1b" not in terminal
    pattern = shlex.split(re.search("Reproduce: (.*)", terminal)[1])[-1]
    assert re.search(pattern, shown)


def test_markdown_mentions_nobody_and_names_no_folder():
    report = formats.markdown(replace(RUN, notes=("@team fixes #12 in /home/ann/project/x.py",)))
    assert not re.search(r"@team|#12|ann", report)
