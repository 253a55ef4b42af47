"""Runs Keras's callbacks, and any object with their methods, on an Octavo model."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from octavo import _core
from octavo._checks import PathLike
from octavo._logs import Logs

_OLD_NAMES = {"on_train_batch_begin": "on_batch_begin", "on_train_batch_end": "on_batch_end"}
_EVENTS = [
    f"on_{subject}_{edge}"
    for subject in (
        "train",
        "test",
        "predict",
        "epoch",
        "batch",
        "train_batch",
        "test_batch",
        "predict_batch",
    )
    for edge in ("begin", "end")
]
_SAVE_BY_BATCH = ("ModelCheckpoint.on_train_batch_end", "BackupAndRestore.on_train_batch_end")
_REFUSED = {
    "BackupAndRestore": "pass checkpoint_dir to fit instead",
    "OrbaxCheckpoint": "pass checkpoint_dir to fit, or use ModelCheckpoint",
    "ProgbarLogger": "set verbose instead",
    "SwapEMAWeights": "fit puts the averages in place when it ends",
}
_TENSORBOARD_DEFAULTS = {
    "histogram_freq": 0,
    "write_images": False,
    "write_steps_per_second": False,
    "update_freq": "epoch",
    "embeddings_freq": 0,
    "_should_trace": False,
}


class History:
    """What `fit` returns: `history` maps each log's name to its values, and `epoch` lists the epochs."""

    def __init__(self, params: dict[str, Any]):
        self.history: dict[str, list[Any]] = {}
        self.epoch: list[int] = []
        self.params = params


@dataclass(frozen=True)
class HtmlReport:
    """A callback of `fit`. It writes one page with the run's settings, its curves and a confusion matrix."""

    filepath: PathLike


def is_from_keras(callback: Any, class_name: str) -> bool:
    return any(_is_keras_class(base, class_name) for base in type(callback).__mro__)


def _is_keras_class(kind: type, class_name: str) -> bool:
    return kind.__name__ == class_name and kind.__module__.startswith("keras.")


def _own_method(callback: Any, event: str) -> Any:
    """None where the callback has only a method that does nothing."""
    method = getattr(callback, event, None)
    origin = (
        getattr(method, "__qualname__", "")
        if str(getattr(method, "__module__", "")).startswith("keras.")
        else ""
    )
    if origin in _SAVE_BY_BATCH and callback.save_freq == "epoch":
        return None
    if method is None or origin.startswith("Callback."):
        return _own_method(callback, _OLD_NAMES[event]) if event in _OLD_NAMES else None
    return method


def events_of(callbacks: Iterable[Any]) -> set[str]:
    """Those that one of them has a method for."""
    return {event for callback in callbacks for event in _EVENTS if _own_method(callback, event)}


def is_steering(callbacks: Iterable[Any]) -> bool:
    """Whether one may prepare the data for an epoch. One that stands for others says so itself."""
    before_data = {"on_train_begin", "on_epoch_begin", "on_test_begin"}
    return any(getattr(one, "is_steering", bool(events_of([one]) & before_data)) for one in callbacks)


def _tensorboard_dir(callback: Any) -> str:
    """Keras's own needs TensorFlow and a Keras model, so the library's takes its place."""
    if not _is_keras_class(type(callback), "TensorBoard"):
        raise ValueError(
            f"{type(callback).__name__} is not supported; use keras.callbacks.TensorBoard itself"
        )
    for option, default in _TENSORBOARD_DEFAULTS.items():
        if getattr(callback, option) != default:
            name = "profile_batch" if option == "_should_trace" else option
            raise ValueError(f"TensorBoard's {name} is not supported; only each epoch's scalars are written")
    return os.fspath(callback.log_dir)


def _require_supported(callback: Any) -> None:
    for class_name, advice in _REFUSED.items():
        if is_from_keras(callback, class_name):
            raise ValueError(
                f"the callback {class_name} is not supported here; {advice}, or use octavo.accelerate"
            )
    saves_model = is_from_keras(callback, "ModelCheckpoint") and not callback.save_weights_only
    if saves_model and not os.fspath(callback.filepath).endswith(".keras"):
        raise ValueError(f"ModelCheckpoint cannot write '{callback.filepath}'; end the name in .keras")
    if isinstance(callback, type) or not any(hasattr(callback, event) for event in _EVENTS):
        raise TypeError(f"{callback!r} is not a callback; pass an object with a method such as on_epoch_end")


def _monitors(callback: Any) -> bool:
    if is_from_keras(callback, "ModelCheckpoint"):
        return bool(callback.save_best_only)
    return any(is_from_keras(callback, name) for name in ("EarlyStopping", "ReduceLROnPlateau"))


class Callbacks:
    def __init__(self, given: Any):
        given = [] if given is None else getattr(given, "callbacks", given)  # Keras's CallbackList
        self.items: list[Any] = []
        self.tensorboard_dirs: list[str] = []
        self.reports: list[str] = []
        for callback in given if isinstance(given, Iterable) else [given]:
            if isinstance(callback, HtmlReport):
                self.reports.append(os.fspath(callback.filepath))
                continue
            _require_supported(callback)
            if is_from_keras(callback, "TensorBoard"):
                self.tensorboard_dirs.append(_tensorboard_dir(callback))
            else:
                self.items.append(callback)
        self._methods = {
            event: [(item, method) for item in self.items if (method := _own_method(item, event))]
            for event in _EVENTS
        }

        self.events, self.is_steering = events_of(self.items), is_steering(self.items)

    def require_none_for_fit(self) -> None:
        if self.tensorboard_dirs or self.reports:
            raise ValueError(
                f"the callback {'HtmlReport' if self.reports else 'TensorBoard'} is supported only in fit"
            )

    def settle_modes(self, model: _core.Model) -> None:
        """Keras would ask its own metric objects which way is better, and an Octavo model has none."""
        for callback in filter(_monitors, self.items):
            if getattr(callback, "mode", None) == "auto":
                callback.mode = "max" if _core.is_higher_better(model, callback.monitor) else "min"

    def attach(self, model: object, params: dict[str, Any]) -> None:
        for callback in self.items:
            if hasattr(callback, "set_model"):
                callback.set_model(model)
            if hasattr(callback, "set_params"):
                callback.set_params(params)

    def tell(self, event: str, *arguments: int | Logs) -> None:
        for callback, method in self._methods[event]:
            try:
                method(*arguments)
            except OSError as error:
                # Once training is under way, no log is worth the run.
                if event == "on_train_begin" or not is_from_keras(callback, "CSVLogger"):
                    raise
                warnings.warn(f"cannot write '{callback.filename}': {error}; the run goes on", stacklevel=1)
