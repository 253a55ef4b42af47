"""Everything that handles Keras's own objects. Models cross in files, which both sides read alike."""

import inspect
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from octavo import _core
from octavo._custom_code import require_built_in, require_built_in_options


def serialize(value: Any) -> Any:
    """As in a compile config. Names and numbers need no Keras."""
    if isinstance(value, Mapping):
        return {key: serialize(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [serialize(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    import keras

    for function in (value, getattr(value, "fn", None), getattr(value, "_fn", None)):  # or what it wraps
        require_built_in(function, "a loss or metric")
    serialized = keras.saving.serialize_keras_object(value)
    # Keras leaves some options out, such as Huber's delta.
    defaults = inspect.signature(type(value).__init__).parameters
    for name, option in getattr(value, "_fn_kwargs", {}).items():
        if name in defaults and name not in serialized["config"] and option != defaults[name].default:
            serialized["config"][name] = serialize(option)
    return serialized


def copy_model(source: Any, compile: bool, device: str, replicas: int) -> _core.Model:
    if not any(
        base.__name__ == "Model" and base.__module__.startswith("keras.") for base in type(source).__mro__
    ):
        raise TypeError(f"from_keras needs a Keras 3 model, not {source!r}; load_model reads any saved model")
    if not source.built:
        raise ValueError(
            f"model '{source.name}' is not built; start it with keras.Input, or call its build()"
        )
    require_built_in_options(source)
    with tempfile.TemporaryDirectory(prefix="octavo-") as folder:
        path = str(Path(folder, "model.keras"))
        source.save(path)
        try:
            model = _core.load_model(path, compile, device, replicas)
        except ValueError as error:
            raise ValueError(str(error).replace(path, f"model '{source.name}'")) from None
    for theirs, ours in zip(source.weights, model.weights(), strict=True):
        if theirs.trainable != ours.trainable():  # a file has only the layers' flags
            raise ValueError(
                f"the weight '{theirs.path}' has a `trainable` of its own; set its layer's instead"
            )
    if model.is_compiled():
        # Again from the objects, for the options that the file lacks.
        scores = {key: value for key, value in source._compile_config.config.items() if key != "optimizer"}
        model.compile(json.dumps(serialize(scores)), model.optimizer())
        model.exclude_from_weight_decay(decay_exclusions(source.optimizer, source, model))
    return model


def decay_exclusions(optimizer: Any, source: Any, model: _core.Model) -> list[int]:
    """The indices of the weights. Keras neither saves them, nor has a public way to ask."""
    keys = getattr(optimizer, "_exclude_from_weight_decay", None)
    pattern = getattr(optimizer, "_exclude_from_weight_decay_pattern", None)
    if keys and source is None:
        raise ValueError("a loaded model has no Keras variables; give exclude_from_weight_decay var_names")
    excluded = [i for i, weight in enumerate(model.weights()) if pattern and pattern.search(weight.name())]
    if keys:
        excluded += [i for i, weight in enumerate(source.weights) if optimizer._var_key(weight) in keys]
    return excluded


class KerasOrigin:
    """The Keras model that an Octavo model was made from."""

    def __init__(self, source: Any):
        self.source = source
        self.compile_arguments: dict[str, Any] | None = None  # of a `compile` that it has not had yet
        self._optimizer: Any = getattr(source, "optimizer", None)

    def update_from(self, model: _core.Model) -> None:
        source = self.source
        if not model.is_compiled():
            source.set_weights([weight.copy() for weight in model.get_weights()])
            return
        if self.compile_arguments is not None:
            source.compile(**self.compile_arguments)
            self.compile_arguments, self._optimizer = None, source.optimizer
        if source.optimizer is not self._optimizer:
            raise ValueError(
                f"model '{source.name}' has been compiled again since from_keras, so the optimizer's state "
                "does not fit it; for the weights alone, call its set_weights with this model's get_weights()"
            )
        if model.optimizer().built() and not source.optimizer.built:
            source.optimizer.build(source.trainable_variables)
        with tempfile.TemporaryDirectory(prefix="octavo-") as folder:
            path = str(Path(folder, "model.weights.h5"))
            model.save_weights(path)
            source.load_weights(path)
