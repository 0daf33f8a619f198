"""Slowdowns of a known size. validate_gate.py copies this file into tokcore, in a scratch clone.

Each one measures what the real call took, and spins or sleeps for a share of that. The base that it is compared
with has the same wrappers with a share of zero.
"""

import os
import threading
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

LONGEST_GAP_S = 0.004  # A longer one between calls is a pause between samples.
SHORTEST_SLEEP_S = 0.001
CALLS_A_PAYMENT = 512  # Reading a clock costs more than encoding a line.


def shares_asked_for() -> list[float]:
    """Return the shares of extra work and of extra waiting."""
    return [float(share) for share in os.environ["PLANTED"].split()]


class Debt:
    def __init__(self, work: float, wait: float) -> None:
        self.work, self.wait = work, wait
        self.clock = time.perf_counter if wait else time.process_time
        self.since, self.owed_s = -1.0, 0.0

    def pay(self, longest_s: float = LONGEST_GAP_S) -> None:
        """Add the share of the time since the last payment."""
        now = self.clock()
        if now - self.since < longest_s:
            self.owed_s += (self.work + self.wait) * (now - self.since)
        if self.wait and self.owed_s > SHORTEST_SLEEP_S:
            time.sleep(self.owed_s)
        while self.work and self.clock() < now + self.owed_s:
            pass
        self.since = self.clock()
        if self.work or self.wait:
            self.owed_s = max(-SHORTEST_SLEEP_S, self.owed_s - (self.since - now))

    def around(self, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self.pay()
        result = call(*args, **options)
        self.pay(float("inf"))
        return result


class PaidWhenFreed(list[int]):
    """A third of the threaded case's time goes to freeing its lists, of which a thread's first goes last."""

    alive = 0

    def __init__(self, debt: Debt) -> None:
        self.debt = debt
        PaidWhenFreed.alive += 1

    def __del__(self) -> None:
        PaidWhenFreed.alive -= 1
        self.debt.pay(float("inf"))


class SlowedLlama:
    def __init__(self, real: Any, work: float, wait: float) -> None:
        self.real, self.debt, self.calls = real, Debt(work, wait), 0
        self.of_thread, self.lock = threading.local(), threading.Lock()

    def __getattr__(self, name: str) -> Any:
        in_thread = name == "encode" and threading.current_thread() is not threading.main_thread()
        return self.encode_in_thread if in_thread else getattr(self.real, name)

    def encode_ids(self, text: str, add_special_tokens: bool) -> Any:
        self.calls += 1
        if not self.calls % CALLS_A_PAYMENT:
            self.debt.pay()
        return self.real.encode_ids(text, add_special_tokens=add_special_tokens)

    def encode_batch(self, texts: list[str], **options: Any) -> Any:
        if len(texts) > 1000:  # That is another case's batch.
            return self.real.encode_batch(texts, **options)
        return self.debt.around(self.real.encode_batch, texts, **options)

    def encode_in_thread(self, text: str, **options: Any) -> Any:
        if self.debt.wait:  # Others would use the time that one thread slept, so here the wait is lost parallelism.
            with self.lock:
                return self.real.encode(text, **options)
        return self.real.encode(text, **options) if vars(self.of_thread) else self.first_in_thread(text, options)

    def first_in_thread(self, text: str, options: dict[str, Any]) -> Any:
        self.of_thread.has_begun = True
        if not PaidWhenFreed.alive:
            self.debt.pay(0)
        ids = PaidWhenFreed(self.debt)
        ids += self.real.encode(text, **options).ids
        return SimpleNamespace(ids=ids)


class SlowedTokenizer:
    """Stands in for the class `Tokenizer`."""

    def __init__(self, real: Any, work: float, wait: float) -> None:
        self.real, self.work, self.wait = real, work, wait

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __call__(self, model: Any) -> Any:
        return self.real(model)

    def from_file(self, path: str) -> Any:
        if "albert" in path:
            return Debt(self.work, self.wait).around(self.ready_to_encode, path)
        tokenizer = self.real.from_file(path)
        return SlowedLlama(tokenizer, self.work, self.wait) if "llama3" in path else tokenizer

    def ready_to_encode(self, path: str) -> Any:
        tokenizer = self.real.from_file(path)
        tokenizer.encode("a")
        return tokenizer
