"""Hands the library's events to Keras's callbacks, with the Keras model up to date."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Protocol

import keras

from octavo import _keras_internals as internals
from octavo._callbacks import HtmlReport, events_of, is_from_keras, is_steering
from octavo._checks import verbosity
from octavo._live_mirror import LiveMirror
from octavo._model import Model

_STOP_FLAGS = ("stop_training", "stop_evaluating", "stop_predicting")
_FLAG_CLEARED_AT = {"on_test_begin": "stop_evaluating", "on_predict_begin": "stop_predicting"}
_ALWAYS_TOLD = {"on_epoch_end", "on_train_end", "on_test_end", "on_predict_end", *_FLAG_CLEARED_AT}
_OLD_NAMES = {"on_batch_begin", "on_batch_end"}  # Keras's own hooks call these


class Owner(Protocol):
    model: Any
    events_told: int

    def is_current(self, mirror: LiveMirror) -> bool: ...


class StartOver(Exception):
    """Ends the library's run between two epochs, so that a new one can go on with what a callback changed."""


class Bridge:
    """For `evaluate` and `predict`."""

    _keeps_history = False

    def __init__(self, owner: Owner, callbacks: Any, verbose: Any):
        self._owner, self._model = owner, owner.model
        self._list: Any = callbacks if isinstance(callbacks, keras.callbacks.CallbackList) else None
        given = self._list.callbacks if self._list else keras.tree.flatten(callbacks or [])
        self._reports = [callback for callback in given if isinstance(callback, HtmlReport)]
        self._given = [callback for callback in given if not isinstance(callback, HtmlReport)]
        self._asked_verbose = verbose
        has_own_display = any(is_from_keras(callback, "ProgbarLogger") for callback in self._given)
        self.verbose: Any = 0 if has_own_display else verbosity(verbose)

    def for_library(self, mirror: LiveMirror) -> list[Any]:
        """One callback that stands for all of Keras's, and the reports."""
        if not self._given and not self._keeps_history:
            return list(self._reports)
        self._mirror = mirror
        listener = SimpleNamespace(
            set_model=self._set_model,
            set_params=self._set_params,
            is_steering=is_steering(self._given),
            **self._handlers(),
        )
        return [listener, *self._reports]

    def _handlers(self) -> dict[str, Callable[..., None]]:
        events = (events_of(self._given) | _ALWAYS_TOLD) - _OLD_NAMES
        return {event: functools.partial(self._tell, event) for event in events}

    def _set_model(self, fast: Model) -> None:
        self._fast = fast

    def _set_params(self, params: dict[str, Any]) -> None:
        if self._list is None:
            shown = params | {"verbose": self._asked_verbose}
            self._list = keras.callbacks.CallbackList(
                self._given, add_history=self._keeps_history, model=self._model, **shown
            )

    def _tell(self, event: str, *arguments: Any) -> None:
        if event in _FLAG_CLEARED_AT:
            setattr(self._model, _FLAG_CLEARED_AT[event], False)
        is_watched = bool(self._given)  # History alone looks at nothing
        self._owner.events_told += 1
        if is_watched:
            self._mirror.publish()
        try:
            getattr(self._list, event)(*arguments)
        finally:
            if is_watched:
                self._mirror.push_changes()
        for flag in _STOP_FLAGS:
            setattr(self._fast, flag, getattr(self._model, flag, False))


class FitBridge(Bridge):
    """To the callbacks, the library's runs are one, however often it starts over."""

    _keeps_history = True

    def __init__(self, owner: Owner, callbacks: Any, verbose: Any, first_epoch: int):
        super().__init__(owner, callbacks, verbose)
        self.first_epoch = first_epoch
        self._has_begun = False
        self._begun_epoch: int | None = None

    def _handlers(self) -> dict[str, Callable[..., None]]:
        return super()._handlers() | {"on_train_begin": self._begin, "on_epoch_begin": self._begin_epoch}

    def _begin(self, logs: Any) -> None:
        if self._has_begun:
            return
        self._has_begun, self._model.stop_training = True, False
        self._tell("on_train_begin", logs)
        restored = internals.restored_epoch(self._model)
        if restored and restored != self.first_epoch:
            self.first_epoch = restored
            raise StartOver

    def _begin_epoch(self, epoch: int, logs: Any) -> None:
        if self._begun_epoch != epoch:
            self._begun_epoch = epoch
            self._tell("on_epoch_begin", epoch, logs)
        if not self._owner.is_current(self._mirror):
            self.first_epoch = epoch
            raise StartOver
