"""`fit`, `evaluate`, `predict` and `*_on_batch` of a Keras model, run by the library."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from octavo import _core
from octavo import _keras_internals as internals
from octavo._callbacks import HtmlReport, events_of, is_from_keras, is_steering
from octavo._checks import verbosity
from octavo._live_mirror import LiveMirror
from octavo._model import Model

_STOP_FLAGS = ("stop_training", "stop_evaluating", "stop_predicting")


class Accelerated:
    def __init__(self, model: Any, strategy: _core.Strategy, is_optional: bool = False):
        """If it `is_optional`, a model that the library cannot take stays on Keras."""
        self.model, self._strategy, self.is_optional = model, strategy, is_optional
        self._current: tuple[LiveMirror, Model] | None = None
        self.has_told_callbacks = False  # in the present call

    def forget_copy(self) -> None:
        self._current = None

    def is_current(self, mirror: LiveMirror) -> bool:
        return self._current is not None and self._current[0] is mirror and mirror.outline.still_holds()

    @contextmanager
    def in_step(self) -> Iterator[tuple[LiveMirror, Model]]:
        """The copy has all that has changed in Keras, and Keras then has all that the block changes."""
        if self._current is None or not self.is_current(self._current[0]):
            mirror = LiveMirror(self.model, self._strategy)
            self._current = mirror, Model(mirror)
        mirror, fast = current = self._current
        with fast._turn():
            if mirror.copy:
                mirror.push_changes()
            try:
                yield current
            finally:
                if mirror.copy:
                    mirror.publish()

    def on_batch(self, method: str, *args: Any, **kwargs: Any) -> Any:
        with self.in_step() as (_, fast):
            return getattr(fast, method)(*args, **kwargs)

    def run_pass(self, method: str, callbacks: Any = None, verbose: Any = "auto", **arguments: Any) -> Any:
        """For `evaluate` and `predict`."""
        with self.in_step() as (mirror, fast):
            bridge = _Bridge(self, callbacks, verbose, is_fit=False)
            return getattr(fast, method)(
                callbacks=bridge.for_library(mirror), verbose=bridge.verbose, **arguments
            )

    def fit(
        self, callbacks: Any = None, verbose: Any = "auto", initial_epoch: int = 0, **arguments: Any
    ) -> Any:
        bridge = _Bridge(self, callbacks, verbose, is_fit=True)
        bridge.first_epoch = initial_epoch
        if most := getattr(keras.config, "max_epochs", lambda: None)():
            arguments["epochs"] = min(arguments.get("epochs", 1), most)
        while True:
            mirror = None
            try:
                with self.in_step() as (mirror, fast):
                    # As in Keras, a loss that is not finite ends a run only through TerminateOnNaN.
                    options: dict[str, Any] = (
                        {"shuffle": True}
                        | arguments
                        | {
                            "verbose": bridge.verbose,
                            "initial_epoch": bridge.first_epoch,
                            "terminate_on_nan": False,
                        }
                    )
                    fast.fit(callbacks=bridge.for_library(mirror), **options)
                return self.model.history
            except _StartOver:
                continue
            finally:
                if mirror:
                    mirror.finish_fit()


class _StartOver(Exception):
    """Ends the library's run between two epochs, so that a new one can go on with what a callback changed."""


class _Bridge:
    """The library's one callback. It hands each event to Keras's, with the Keras model up to date."""

    def __init__(self, owner: Accelerated, callbacks: Any, verbose: Any, is_fit: bool):
        self._owner, self._model, self._is_fit = owner, owner.model, is_fit
        self._list: Any = callbacks if isinstance(callbacks, keras.callbacks.CallbackList) else None
        given = self._list.callbacks if self._list else keras.tree.flatten(callbacks or [])
        self._reports = [callback for callback in given if isinstance(callback, HtmlReport)]
        self._given = [callback for callback in given if not isinstance(callback, HtmlReport)]
        self._wanted = events_of(self._given)
        self._asked_verbose = verbose
        has_own_display = any(is_from_keras(callback, "ProgbarLogger") for callback in self._given)
        self.verbose = 0 if has_own_display else verbosity(verbose)
        self.first_epoch = 0
        self._has_begun = False
        self._begun_epoch: int | None = None

    def for_library(self, mirror: LiveMirror) -> list[Any]:
        if not self._given and not self._is_fit:
            return list(self._reports)
        self._mirror = mirror
        own = {"on_train_begin": self._begin, "on_epoch_begin": self._begin_epoch} if self._is_fit else {}
        events = self._wanted | {
            "on_epoch_end",
            "on_train_end",
            "on_test_begin",
            "on_test_end",
            "on_predict_begin",
            "on_predict_end",
        }
        methods = {event: functools.partial(self._tell, event) for event in events} | own
        for old_name in ("on_batch_begin", "on_batch_end"):  # Keras's own hooks call these
            methods.pop(old_name, None)
        return [
            _Listener(
                set_model=self._set_model,
                set_params=self._set_params,
                is_steering=is_steering(self._given),
                **methods,
            ),
            *self._reports,
        ]

    def _set_model(self, fast: Model) -> None:
        self._fast = fast

    def _set_params(self, params: dict[str, Any]) -> None:
        if self._list is None:
            shown = params | {"verbose": self._asked_verbose}
            self._list = keras.callbacks.CallbackList(
                self._given, add_history=self._is_fit, model=self._model, **shown
            )

    def _tell(self, event: str, *arguments: Any) -> None:
        if event == "on_test_begin":
            self._model.stop_evaluating = False
        elif event == "on_predict_begin":
            self._model.stop_predicting = False
        is_watched = bool(self._given)  # History alone looks at nothing
        self._owner.has_told_callbacks = True
        if is_watched:
            self._mirror.publish()
        try:
            getattr(self._list, event)(*arguments)
        finally:
            if is_watched:
                self._mirror.push_changes()
        for flag in _STOP_FLAGS:
            setattr(self._fast, flag, getattr(self._model, flag, False))

    def _begin(self, logs: Any) -> None:
        if self._has_begun:
            return
        self._has_begun, self._model.stop_training = True, False
        self._tell("on_train_begin", logs)
        restored = internals.restored_epoch(self._model)
        if restored and restored != self.first_epoch:
            self.first_epoch = restored
            raise _StartOver

    def _begin_epoch(self, epoch: int, logs: Any) -> None:
        if self._begun_epoch != epoch:
            self._begun_epoch = epoch
            self._tell("on_epoch_begin", epoch, logs)
        if not self._owner.is_current(self._mirror):
            self.first_epoch = epoch
            raise _StartOver


class _Listener:
    def __init__(self, **members: Any):
        vars(self).update(members)
