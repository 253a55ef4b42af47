"""Finds Python code that a saved model would pass off as Keras's own, since files hold only names."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any

_BACKENDS = ("jax", "tensorflow", "torch")
_ALIKE_IN_EVERY_BACKEND = ("relu", "sigmoid", "softmax", "tanh")
# Keras wraps the first two methods itself. On TensorFlow, the loss that `compile` keeps hides the third.
_REPLACED_BY_KERAS = ("build", "quantize", "loss")
_STEP_METHODS = (
    "train_step",
    "test_step",
    "predict_step",
    "compute_loss",
    "compute_metrics",
    "get_metrics_result",
    "metrics",
    "reset_metrics",
)


def is_built_in(value: Any) -> bool:
    """`value` is a function, an object such as a layer, a loss or an optimizer, or a plain option."""
    if inspect.isroutine(value):
        return _is_built_in_function(value)
    return _is_built_in_object(value) if hasattr(value, "get_config") else not callable(value)


def _is_built_in_function(function: Any) -> bool:
    module, name = str(function.__module__), function.__name__
    package = module.partition(".")[0]
    # functools.wraps copies both names, so the module must also hold this very function.
    if getattr(sys.modules.get(module), name, None) is not function:
        return False
    if name == "gelu":  # Keras saves the approximate one of keras.ops under the exact one's name
        return module.startswith("keras.src.activations")
    return package == "keras" or (package in _BACKENDS and name in _ALIKE_IN_EVERY_BACKEND)


def _is_built_in_object(value: Any) -> bool:
    kind = type(value)
    return kind.__module__.startswith("keras.") and not any(
        name not in _REPLACED_BY_KERAS and callable(member) and inspect.isfunction(getattr(kind, name, None))
        for name, member in vars(value).items()
    )


def is_built_in_score(score: Any) -> bool:
    """Takes a loss or a metric, and checks what it wraps too."""
    wrapped = [getattr(score, attribute, None) for attribute in ("fn", "_fn")]
    # Some of Keras's metrics wrap a local function of their own.
    return is_built_in(score) and all(_is_made_by_keras(inner) or is_built_in(inner) for inner in wrapped)


def is_built_in_optimizer(optimizer: Any) -> bool:
    """Takes a name too."""
    inner = getattr(optimizer, "inner_optimizer", None)
    return optimizer is not None and is_built_in(optimizer) and (inner is None or is_built_in(inner))


def _is_made_by_keras(function: Any) -> bool:
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("keras.")


def own_methods(model: Any, names: Sequence[str] = _STEP_METHODS) -> list[str]:
    """Those that the model or its class has replaced."""

    def is_own(name: str) -> bool:
        owner = next(base for base in type(model).__mro__ if name in vars(base))
        return name in vars(model) or not owner.__module__.startswith("keras.")

    return [name for name in names if is_own(name)]


def has_custom_code(layer: Any) -> bool:
    """In the layer, or in any inside it."""
    for inner in layer._flatten_layers():
        options = [
            v for name, v in vars(inner).items() if name.endswith(("activation", "regularizer", "constraint"))
        ]
        if type(inner).__name__ == "Lambda" or not all(map(is_built_in, (inner, *options))):
            return True
    return False
