"""Keeps threads, and callbacks, from using a model in ways that the library does not allow."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_fitting = False

    @contextmanager
    def take(self) -> Iterator[None]:
        """Waits for other threads, but not for a `fit`, which may be waiting for this one's batches."""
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
