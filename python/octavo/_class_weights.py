"""Keras's `class_weight`, as the library takes it."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from octavo import _core


def weighs_classes(given: Any) -> bool:
    return given is not None and (not hasattr(given, "items") or len(given) > 0)


def class_weights(given: Any, model: _core.Model) -> dict[int, float]:
    """From a dict or a Series. As in Keras, a key that no label can equal has no effect."""
    if not weighs_classes(given):
        return {}
    if not hasattr(given, "items"):
        raise TypeError(f"class_weight must be a dict such as {{0: 1, 1: 5}}, not {given!r}")
    count = _class_count(model)
    weights = {0: 1.0}  # so that the rows are weighed even if no key is left
    for label, weight in given.items():
        if _is_whole(label) and abs(int(label)) < count:
            weights[int(label)] = float(weight)
        else:
            warnings.warn(
                f"the key {label!r} of class_weight has no effect, since it is not the number of a class",
                stacklevel=3,
            )
    return weights


def _is_whole(label: Any) -> bool:
    """A key is a label as `y` has it, so it may be 1.0 or True."""
    return isinstance(label, np.bool_) or (isinstance(label, Real) and float(label).is_integer())


def _class_count(model: _core.Model) -> int:
    """A single score does not tell how the classes are numbered."""
    shapes = [model.output_shapes()[index] for index in model.scored_outputs()]
    return shapes[0][-1] if shapes and len(shapes[0]) > 1 and shapes[0][-1] > 1 else 2**31
