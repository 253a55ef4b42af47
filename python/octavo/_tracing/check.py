"""Holds a traced model against Keras, so that nothing that Python computed freezes unnoticed."""

from types import SimpleNamespace
from typing import Any

import keras
import numpy as np

from octavo import _core
from octavo._arrays import Array, as_array
from octavo._callbacks import Callbacks
from octavo._hooks import Hooks
from octavo._rows import Rows

_TOLERANCE = 0.05  # of the outputs' norm; it leaves room for bfloat16, on either side


def require_same_prediction(source: Any, model: _core.Model, example: Any) -> None:
    """It leaves both models' weights as they were."""
    kept = [weight.numpy() for weight in source.non_trainable_weights]
    given = keras.tree.map_structure(keras.ops.convert_to_tensor, example)
    rows = keras.tree.flatten(example)
    first, second = (_predict(source, given) for _ in range(2))
    changed = [
        (w, value)
        for w, value in zip(source.non_trainable_weights, kept, strict=True)
        if _differ([w.numpy()], [value], 0)
    ]
    for weight, value in changed:
        weight.assign(value)
    if changed or _differ(first, second, 0):  # it keeps state or draws numbers, so no one answer is right
        return
    data = Rows([as_array(array, "x") for array in rows]).data()
    hooks = Hooks(SimpleNamespace(stop_evaluating=False, stop_predicting=False), Callbacks(None))
    if _differ(model.predict(data, len(rows[0]), 0, hooks, set()), first, _TOLERANCE):
        raise ValueError(
            f"the traced copy of model '{source.name}' predicts other values than Keras; "
            "its code must compute with keras.ops alone, and not depend on the batch size"
        )


def _predict(source: Any, given: Any) -> list[Array]:
    return [keras.ops.convert_to_numpy(output) for output in keras.tree.flatten(source(given))]


def _differ(actual: list[Array], expected: list[Array], tolerance: float) -> bool:
    for ours, theirs in zip(actual, expected, strict=True):
        finite = np.isfinite(theirs.astype("float64"))
        if ours.shape != theirs.shape:
            return True
        a, b = ours[finite].astype("float64"), theirs[finite].astype("float64")
        if not np.linalg.norm(a - b) <= tolerance * (np.linalg.norm(b) + 1e-3):
            return True
    return False
