"""Refuses Python code that a saved model would pass off as Keras's own, since files hold only names."""

import inspect
from typing import Any

_BACKENDS = ("jax", "tensorflow", "torch")
_ALIKE_IN_EVERY_BACKEND = ("relu", "sigmoid", "softmax", "tanh")


def require_built_in(function: Any, role: str) -> None:
    if not inspect.isroutine(function):
        return
    package, name = str(function.__module__).partition(".")[0], function.__name__
    if package != "keras" and not (package in _BACKENDS and name in _ALIKE_IN_EVERY_BACKEND):
        raise ValueError(
            f"{role} is the Python function {function.__module__}.{name}, which cannot run here; "
            "use one of Keras's own"
        )


def require_built_in_options(model: Any) -> None:
    for step in ("train_step", "test_step", "predict_step"):
        if step in vars(model):
            raise ValueError(f"model '{model.name}' has a {step} of its own, which cannot run here")
    for layer in model._flatten_layers():
        for option, value in vars(layer).items():
            if option.endswith(("activation", "regularizer", "constraint")):
                require_built_in(value, f"the {option} of layer '{layer.name}'")
