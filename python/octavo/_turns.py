"""Keeps threads, and callbacks, from using a model in ways that the library does not allow."""

import atexit
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_all_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
_exiting = threading.Event()
_owner: int | None = None


def claim_process() -> None:
    """A forked child has none of the engines' threads, and would wait for them for ever."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise RuntimeError(
            "this process was forked from one that had used Octavo; "
            "start it with multiprocessing.get_context('spawn')"
        )


@atexit.register
def _end_other_threads_calls() -> None:
    """Python kills a daemon thread wherever it asks for the GIL, which inside C++ aborts the process."""
    _exiting.set()
    for lock in list(_all_locks):
        lock.acquire(timeout=10)  # not for ever, since a generator may be blocked


def leave_if_exiting() -> None:
    """The library calls this between launches."""
    if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit


class Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_fitting = False
        _all_locks.add(self._lock)

    @contextmanager
    def take(self) -> Iterator[None]:
        """Waits for other threads, but not for a `fit`, which may be waiting for this one's batches."""
        claim_process()
        while not self._lock.acquire(timeout=0.05):
            if self._is_fitting:
                raise RuntimeError(
                    "another thread is fitting this model; use it from a callback, or afterwards"
                )
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def take_outside_fit(self, method: str) -> Iterator[None]:
        with self.take():
            if self._is_fitting:
                raise RuntimeError(f"{method} cannot be called while the model is being fitted")
            yield

    @contextmanager
    def take_for_fit(self) -> Iterator[None]:
        with self.take_outside_fit("fit"):
            self._is_fitting = True
            try:
                yield
            finally:
                self._is_fitting = False
