"""The library's logs as Keras gives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from octavo import _core

Logs = dict[str, Any]
Results = dict[str, float | list[float]]
"""The library's logs: a number for each name, or several."""


def keras_logs(results: Results) -> Logs:
    """With arrays for the lists, and with the validation's logs last."""
    names = sorted(results, key=lambda name: (name.startswith("val_"), name))
    return {name: np.array(results[name]) if np.ndim(results[name]) else results[name] for name in names}


def results_of(logs: Logs) -> Results:
    """The reverse, without whatever callbacks have added that is not numbers."""
    results: Results = {}
    for name, value in logs.items():
        array = np.asarray(value if hasattr(value, "shape") or np.isscalar(value) else None)
        if array.dtype.kind in "biuf":
            results[name] = [float(item) for item in array.flat] if array.ndim else float(array)
    return results


def in_keras_order(model: _core.Model, loss: Any, training: bool = False) -> list[str]:
    """That of the list from `evaluate`: as compiled, but the metrics of several outputs go by name."""
    names = model.log_names(training)
    outputs = model.output_keys() or model.output_names()
    if len(outputs) == 1 or model.has_recorded_steps():
        return names
    if model.output_keys() and isinstance(loss, Mapping):
        outputs = list(loss)
    losses = [name for name in ("loss", *(f"{output}_loss" for output in outputs)) if name in names]
    return losses + sorted(set(names) - set(losses))
