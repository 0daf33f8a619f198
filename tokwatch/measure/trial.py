"""One case's comparison, from its first pair to its entry in the record."""

import statistics
import time
from dataclasses import replace

from tokwatch.intervals import estimate, scores_of
from tokwatch.judge import Judgement, Policy, judge
from tokwatch.measure.pairs import Sampler, SideError
from tokwatch.records import Case, Comparison, Pair, Verdict


class Trial:
    def __init__(self, sampler: Sampler, policy: Policy, base: str, at_head: bool, fixed_pairs: int = 0) -> None:
        self.sampler, self._policy, self._base, self._at_head = sampler, policy, base, at_head
        self._fixed_pairs = fixed_pairs  # Calibration takes this many pairs, whatever they show.
        self.pairs_taken = 0
        self.judgement = judge({}, policy)
        self._pairs: list[Pair] = []
        self._elapsed_s = 0.0
        self._failure = ""
        self._skipped = False
        self._without_base = Judgement(Verdict.NEW)

    def advance(self) -> None:
        """Take one more pair, and judge again."""
        started = time.monotonic()
        try:
            if not self._at_head:
                self._head_skips()
            else:
                self._pairs += self.sampler.take(self.judgement.wanted)
                self.judgement = self._judge()
        except SideError as error:
            if error.role == "base":
                self._base_fails(error)
                self.advance()
                return
            if error.kind == "skipped":
                self._head_skips()
            else:
                self._failure = error.message
                verdict = Verdict.OUTPUT_CHANGED if error.kind == "output" else Verdict.BROKEN
                self.judgement = Judgement(verdict, cause=error.message)
        self.pairs_taken += 1
        self._elapsed_s += time.monotonic() - started

    def _judge(self) -> Judgement:
        digests, attributes = self.sampler.digests, self.sampler.attributes
        # A stored digest says which side is right, so a commit that mends the output passes.
        if attributes.expected_digest is not None and digests["head"] is not None:
            if digests["head"] != attributes.expected_digest:
                return Judgement(Verdict.OUTPUT_CHANGED, cause="its output is not the expected one")
        elif digests.get("base", digests["head"]) != digests["head"]:
            return Judgement(Verdict.OUTPUT_CHANGED, cause="its output differs from base's")
        if "base" not in self.sampler.sides:
            return self._without_base
        scores = scores_of(self._pairs)
        judgement = judge(scores, replace(self._policy, higher_is_better=attributes.higher_is_better))
        if self._fixed_pairs:
            return replace(judgement, wanted=tuple(scores) * (self.pairs_taken + 1 < self._fixed_pairs), suspicion=0)
        return judgement

    def _base_fails(self, error: SideError) -> None:
        """Go on with head alone. A base that lacks the feature makes the case new; any other failure is no pass."""
        if error.kind not in ("skipped", "import") or self.pairs_taken:
            self._without_base = Judgement(Verdict.BROKEN, cause=f"at {self._base[:8]}, {error.message}")
        self.sampler = replace(self.sampler, sides={"head": self.sampler.sides["head"]}, plan=None, digests={})
        self.judgement = judge({}, self._policy)

    def _head_skips(self) -> None:
        """Find out whether base runs the case, by letting it play head's part."""
        self._skipped = "base" not in self.sampler.sides
        if not self._skipped:
            try:
                replace(self.sampler, sides={"head": self.sampler.sides["base"]}, plan=None).take(())
            except SideError:
                self._skipped = not self._pairs
        self.judgement = Judgement(Verdict.REMOVED, cause=f"it ran at {self._base[:8]}, and is skipped or gone at head")

    def result(self) -> Case:
        spec, attributes, judgement = self.sampler.spec, self.sampler.attributes, self.judgement
        in_turns = [pair for pair in self._pairs if pair.instrument != "cpu" and not self._failure]
        base_samples = [sample for pair in in_turns for sample in pair.base]
        samples = tuple(sample for pair in in_turns for sample in pair.head)
        estimates = {instrument: estimate(scores) for instrument, scores in scores_of(self._pairs).items()}
        instrument = judgement.instrument
        comparison = Comparison(
            base=self._base,
            verdict=judgement.verdict,
            estimate=estimates[instrument] if instrument else None,
            instrument=instrument,
            threshold=self._policy.thresholds[instrument] if instrument else None,
            estimates=estimates,
            base_value=statistics.median(base_samples) if base_samples else None,
            pairs=tuple(pair for pair in self._pairs if pair.base),
            cause=judgement.cause,
            elapsed_s=round(self._elapsed_s, 2),
        )
        return Case(
            name=spec.name,
            benchmark=spec.benchmark,
            params=spec.params,
            unit=spec.entry["unit"],
            version=spec.entry["version"],
            input_bytes=attributes.input_bytes,
            input_hashes=attributes.input_hashes,
            higher_is_better=attributes.higher_is_better,
            value=statistics.median(samples) if samples else None,
            samples=samples,
            failure=self._failure or ("" if samples or judgement.verdict is Verdict.REMOVED else judgement.cause),
            verdict=None if self._skipped else judgement.verdict,
            comparison=None if self._skipped else comparison,
        )
