"""Keeps threads, and callbacks, from using a model in ways that the library does not allow."""

import atexit
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_all_turns: "weakref.WeakSet[Turns]" = weakref.WeakSet()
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
    for turns in list(_all_turns):
        turns.take_for_good(timeout=10)  # not for ever, since a generator may be blocked


def leave_if_exiting() -> None:
    """The library calls this between launches."""
    if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit


class Turns:
    """One thread at a time may do anything with a model, or any number of them may predict."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_fitting = False
        self._sharing: list[int] = []  # the threads that are in `share`
        self._sharing_changed = threading.Condition(threading.RLock())
        _all_turns.add(self)

    def _acquire(self) -> None:
        """Waits for other threads, but not for a `fit`, which may be waiting for this one's batches."""
        claim_process()
        while not self._lock.acquire(timeout=0.05):
            if self._is_fitting:
                raise RuntimeError(
                    "another thread is fitting this model; use it from a callback, or afterwards"
                )

    def _wait_for_sharers(self, timeout: float | None = None) -> None:
        own = {threading.get_ident()}  # which a signal handler may have interrupted
        with self._sharing_changed:
            self._sharing_changed.wait_for(lambda: own.issuperset(self._sharing), timeout)

    @contextmanager
    def take(self) -> Iterator[None]:
        self._acquire()
        try:
            self._wait_for_sharers()
            yield
        finally:
            self._lock.release()

    @contextmanager
    def share(self) -> Iterator[None]:
        """For a call that changes no weight and runs none of the user's code."""
        thread = threading.get_ident()
        self._acquire()
        try:
            self._sharing.append(thread)
        finally:
            self._lock.release()
        try:
            yield
        finally:
            with self._sharing_changed:
                self._sharing.remove(thread)
                self._sharing_changed.notify_all()

    def take_for_good(self, timeout: float) -> None:
        self._lock.acquire(timeout=timeout)
        self._wait_for_sharers(timeout)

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
