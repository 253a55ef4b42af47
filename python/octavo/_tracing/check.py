"""Holds a traced model against Keras, so that nothing that Python computed freezes unnoticed."""

from typing import Any

import keras
import numpy as np

from octavo import _core
from octavo import _keras_internals as internals
from octavo._arrays import Array, as_input
from octavo._custom_code import own_methods

_TOLERANCE = 0.05  # of the outputs' norm; it leaves room for bfloat16, on either side


def require_same_prediction(source: Any, model: _core.Model, example: Any) -> None:
    """It leaves the Keras model's weights as they were."""
    has_strings = any(array.dtype.hasobject for array in keras.tree.flatten(example))
    if own_methods(source, ["predict_step"]) or (has_strings and keras.backend.backend() != "tensorflow"):
        return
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
    if _differ(model.predict_on_batch([as_input(array, "x") for array in rows]), first, _TOLERANCE):
        raise ValueError(
            f"the traced copy of model '{source.name}' predicts other values than Keras; "
            "its code must compute with keras.ops alone, and not depend on the batch size"
        )


def _predict(source: Any, given: Any) -> list[Array]:
    outputs = internals.call_in_mode(source, given, training=False)
    return [keras.ops.convert_to_numpy(output) for output in keras.tree.flatten(outputs)]


def _differ(actual: list[Array], expected: list[Array], tolerance: float) -> bool:
    for ours, theirs in zip(actual, expected, strict=True):
        finite = np.isfinite(theirs.astype("float64"))
        if ours.shape != theirs.shape:
            return True
        a, b = ours[finite].astype("float64"), theirs[finite].astype("float64")
        if not np.linalg.norm(a - b) <= tolerance * (np.linalg.norm(b) + 1e-3):
            return True
    return False
