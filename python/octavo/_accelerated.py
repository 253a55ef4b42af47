"""`fit`, `evaluate`, `predict` and `*_on_batch` of a Keras model, run by the library."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from octavo import _core
from octavo._bridge import Bridge, FitBridge, StartOver
from octavo._keras_arguments import as_keras_reads
from octavo._live_mirror import LiveMirror
from octavo._model import Model
from octavo._turns import Turns


class Accelerated:
    def __init__(self, model: Any, strategy: _core.Strategy, is_optional: bool = False):
        """If it `is_optional`, a model that the library cannot take stays on Keras."""
        self.model, self._strategy, self.is_optional = model, strategy, is_optional
        self._current: tuple[LiveMirror, Model] | None = None
        self._turns = Turns()
        self.events_told = 0  # to callbacks, in all calls so far

    def forget_copy(self) -> None:
        self._current = None

    def is_current(self, mirror: LiveMirror) -> bool:
        return self._current is not None and self._current[0] is mirror and mirror.outline.still_holds()

    @contextmanager
    def in_step(self) -> Iterator[tuple[LiveMirror, Model]]:
        """The copy has all that has changed in Keras, and Keras then has all that the block changes."""
        with self._turns.take():
            if self._current is None or not self.is_current(self._current[0]):
                mirror = LiveMirror(self.model, self._strategy)
                self._current = mirror, Model(mirror, self._turns)
            mirror, _ = current = self._current
            if mirror.copy:
                mirror.push_changes()
            try:
                yield current
            finally:
                if mirror.copy:
                    mirror.publish()

    def run(self, method: str, arguments: dict[str, Any]) -> Any:
        if method.endswith("_on_batch"):
            with self.in_step() as (_, fast):
                return getattr(fast, method)(**arguments)
        arguments = as_keras_reads(method, arguments)
        return self._fit(**arguments) if method == "fit" else self._run_pass(method, **arguments)

    def _run_pass(self, method: str, callbacks: Any = None, verbose: Any = "auto", **arguments: Any) -> Any:
        bridge = Bridge(self, callbacks, verbose)
        with self.in_step() as (mirror, fast):
            listeners = bridge.for_library(mirror)
            return getattr(fast, method)(callbacks=listeners, verbose=bridge.verbose, **arguments)

    def _fit(
        self, callbacks: Any = None, verbose: Any = "auto", initial_epoch: int = 0, **arguments: Any
    ) -> Any:
        bridge = FitBridge(self, callbacks, verbose, initial_epoch)
        while True:
            with suppress(StartOver), self.in_step() as (mirror, fast), mirror.fetching_after_fit():
                fast.fit(
                    callbacks=bridge.for_library(mirror),
                    verbose=bridge.verbose,
                    initial_epoch=bridge.first_epoch,
                    terminate_on_nan=False,  # as in Keras, that takes the callback TerminateOnNaN
                    **arguments,
                )
                return self.model.history
