"""Turns the events of the library into those that Keras's callbacks expect."""

import json
import warnings
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from octavo._arrays import Array, as_array
from octavo._callbacks import Callbacks, History
from octavo._csv_logs import continued_csv_logs
from octavo._logs import Logs, Results, keras_logs, results_of

# What EarlyStopping, ReduceLROnPlateau and ModelCheckpoint remember between epochs.
_COUNTERS = ("best", "best_epoch", "cooldown_counter", "stopped_epoch", "wait")


class StopFlags(Protocol):
    """What a callback sets on its model."""

    stop_training: bool
    stop_evaluating: bool
    stop_predicting: bool


class Hooks:
    """For `evaluate` and `predict`. `arrange` puts a batch's predictions as the model's outputs are."""

    def __init__(self, model: StopFlags, callbacks: Callbacks, arrange: Callable[[list[Array]], Any] = list):
        self._model, self._callbacks, self._arrange = model, callbacks, arrange

    @property
    def stops_pass(self) -> bool:
        return bool(self._model.stop_evaluating or self._model.stop_predicting)

    def begin_pass(self, event: str) -> None:
        self._model.stop_evaluating = self._model.stop_predicting = False
        self._callbacks.tell(event, {})

    def relay(self, event: str, batch: int | None, results: Results) -> None:
        index = [] if batch is None else [batch]
        self._callbacks.tell(event, *index, keras_logs(results))

    def predict_batch_end(self, batch: int, outputs: list[Array]) -> None:
        self._callbacks.tell("on_predict_batch_end", batch, {"outputs": self._arrange(outputs)})


class FitHooks(Hooks):
    def __init__(
        self,
        model: StopFlags,
        callbacks: Callbacks,
        history: History,
        initial_epoch: int,
        has_run_out: Callable[[int], bool],
    ):
        """`has_run_out` tells whether there is no data after so many epochs."""
        super().__init__(model, callbacks)
        self._history, self._initial_epoch = history, initial_epoch
        self._has_run_out = has_run_out
        self._last_logs: Logs = {}

    @property
    def stop_training(self) -> bool:
        return bool(self._model.stop_training)

    def train_begin(self, epoch: int) -> None:
        """`epoch` is past the initial one if the run resumes."""
        resumed = self._callbacks.items if epoch > self._initial_epoch else []
        with continued_csv_logs(resumed, epoch):
            self._callbacks.tell("on_train_begin", {})

    def epoch_begin(self, epoch: int) -> None:
        self._callbacks.tell("on_epoch_begin", epoch, {})

    def epoch_end(self, epoch: int, results: Results) -> Results:
        logs = keras_logs(results)
        self._last_logs = dict(logs)
        self._callbacks.tell("on_epoch_end", epoch, logs)
        self._history.epoch.append(epoch)
        for name, value in logs.items():
            self._history.history.setdefault(name, []).append(value)
        goes_on = epoch + 1 < self._history.params["epochs"] and not self.stop_training
        if goes_on and self._has_run_out(len(self._history.epoch)):
            warnings.warn(f"x has run out of batches, so training ends with epoch {epoch + 1}", stacklevel=3)
            self._model.stop_training = True
        return results_of(logs)

    def train_end(self) -> None:
        self._callbacks.tell("on_train_end", self._last_logs)

    def state(self) -> tuple[str, list[Array]]:
        """For checkpoints: JSON, and the weights that it refers to."""
        counters: dict[str, dict[str, Any]] = {}
        arrays: list[Array] = []
        for key, callback in self._by_key().items():
            values = {name: getattr(callback, name, None) for name in _COUNTERS}
            counters[key] = {n: np.asarray(v).item() for n, v in values.items() if np.isscalar(v)}
            if isinstance(weights := getattr(callback, "best_weights", None), list):
                counters[key]["best_weights"] = [len(arrays), len(arrays) + len(weights)]
                arrays += [as_array(weight, "best_weights") for weight in weights]
        return json.dumps(counters), arrays

    def resume(self, epochs: list[Results], counters: str, arrays: list[Array]) -> None:
        self._history.epoch += range(self._initial_epoch, self._initial_epoch + len(epochs))
        for results in epochs:
            for name, value in keras_logs(results).items():
                column = self._history.history.setdefault(name, [])
                if not np.isnan(value).all():  # NaN stands for an epoch that did not log the name
                    column.append(value)
        saved = json.loads(counters)
        for key, callback in self._by_key().items():
            for name, value in saved.get(key, {}).items():
                is_weights = name == "best_weights"
                setattr(callback, name, [a.copy() for a in arrays[slice(*value)]] if is_weights else value)

    def _by_key(self) -> dict[str, Any]:
        """Callbacks may change between attempts, so one is known by its class and what it monitors."""
        keyed: dict[str, Any] = {}
        for callback in self._callbacks.items:
            key = f"{type(callback).__name__} {getattr(callback, 'monitor', '')}"
            while key in keyed:
                key += "+"
            keyed[key] = callback
        return keyed
