"""Keras lets pass some arguments that an `octavo.Model` refuses, and has limits for the whole process."""

from numbers import Integral
from typing import Any

import keras


def as_keras_reads(method: str, given: dict[str, Any]) -> dict[str, Any]:
    """For `fit`, `evaluate` and `predict`."""
    arguments = dict(given)
    if arguments.get("verbose", "auto") not in ("auto", 0, 1, 2):
        arguments["verbose"] = 2  # Keras shows no bar for these
    if method != "fit":
        return arguments | {"steps": _steps(arguments.get("steps"))}
    if most := _limit("max_epochs"):
        arguments["epochs"] = min(arguments.get("epochs", 1), most)
    validates = arguments.get("validation_data") is not None or arguments.get("validation_split")
    return arguments | {
        "shuffle": arguments.get("shuffle", True) or False,
        "steps_per_epoch": _steps(arguments.get("steps_per_epoch")),
        "validation_steps": _steps(arguments.get("validation_steps")) if validates else None,
    }


def _steps(given: Any) -> Any:
    """None for all the data, which is what Keras makes of 0 and of -1."""
    steps = None if isinstance(given, Integral) and int(given) <= 0 else given
    most = _limit("max_steps_per_epoch")
    return min(steps or most, most) if most else steps


def _limit(name: str) -> int | None:
    """Older versions have none."""
    limit: int | None = getattr(keras.config, name, lambda: None)()
    return limit
