"""The library's logs as Keras gives them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from octavo import _core

Logs = dict[str, Any]

_ITEM = re.compile(r"(.*)\[(\d+)\]")


def _base_name(name: str) -> str:
    return match[1] if (match := _ITEM.fullmatch(name)) else name


def keras_logs(flat: Mapping[str, Any]) -> Logs:
    """Joins "f1[0]", "f1[1]" and so on into an array, and puts the validation's logs last."""
    logs: Logs = {}
    for name in sorted(map(_base_name, flat), key=lambda name: (name.startswith("val_"), name)):
        if name in flat:
            logs[name] = flat[name]
        elif name not in logs:
            count = sum(_base_name(other) == name for other in flat)
            logs[name] = np.stack([flat[f"{name}[{i}]"] for i in range(count)], axis=-1)
    return logs


def flat_logs(logs: Logs) -> dict[str, float]:
    """The reverse, without whatever callbacks have added that is not numbers."""
    flat = {}
    for name, value in logs.items():
        array = np.asarray(value if hasattr(value, "shape") or np.isscalar(value) else None)
        if array.dtype.kind in "biuf":
            flat.update({f"{name}[{i}]" if array.ndim else name: float(v) for i, v in enumerate(array.flat)})
    return flat


def in_keras_order(model: _core.Model, loss: Any) -> list[str]:
    """That of the list from `evaluate`: as compiled, but the metrics of several outputs go by name."""
    names = list(dict.fromkeys(map(_base_name, model.log_names())))
    outputs = model.output_keys() or model.output_names()
    if len(outputs) == 1:
        return names
    if model.output_keys() and isinstance(loss, Mapping):
        outputs = list(loss)
    losses = [name for name in ("loss", *(f"{output}_loss" for output in outputs)) if name in names]
    return losses + sorted(set(names) - set(losses))
