"""Answer the parent's requests until it hangs up or dies."""

import contextlib
from multiprocessing.connection import Connection

from .runner import Runner


def serve(peer: str, descriptor: int) -> None:
    runner, parent = Runner(peer), Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, arguments = parent.recv()
            try:
                result, failure = getattr(runner, method)(*arguments), None
            except BaseException as error:  # A Rust panic is no Exception.
                result, failure = None, f"{type(error).__name__}: {error}"
            parent.send((result, failure))
