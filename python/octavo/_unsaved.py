"""Finds what a live Keras model computes with, but its saved config does not say. Such a model is traced."""

from collections import OrderedDict
from typing import Any

import numpy as np

_USE_EPSILON = ("Dot", "Normalization", "UnitNormalization")


def has_default_epsilon() -> bool:
    import keras

    return bool(keras.config.epsilon() == 1e-7)


def is_as_configured(outer: Any) -> bool:
    """Takes a layer or a model, and checks the layers inside it too."""
    return not any(
        _lists_a_layer_twice(layer)
        or _has_unsaved_structure(layer)
        or _follows_global_settings(layer)
        or getattr(layer, "lora_enabled", False)
        or any(
            _differs_from_option(layer, variable, kind)
            for variable in (*layer._trainable_variables, *layer._non_trainable_variables)
            for kind in ("regularizer", "constraint")
        )
        for layer in outer._flatten_layers()
    )


def _lists_a_layer_twice(model: Any) -> bool:
    """Keras saves it once."""
    return type(model).__name__ == "Sequential" and len(set(map(id, model._layers))) < len(model._layers)


def _has_unsaved_structure(model: Any) -> bool:
    """A file loses the order of an OrderedDict."""
    structures = [getattr(model, name, None) for name in ("_inputs_struct", "_outputs_struct")]
    return any(isinstance(one, OrderedDict) and list(one) != sorted(one) for one in structures)


def _follows_global_settings(layer: Any) -> bool:
    import keras

    if type(layer).__name__ == "Rescaling" and 0 < np.ndim(layer.scale) < 3:
        return bool(keras.config.image_data_format() == "channels_first")
    return type(layer).__name__ in _USE_EPSILON and not has_default_epsilon()


def _differs_from_option(layer: Any, variable: Any, kind: str) -> bool:
    """Keras saves the layer's option, but trains with what the variable was given when it was built."""
    stems = (variable.name, variable.name.removesuffix("_kernel"), "depthwise")
    option = next((f"{stem}_{kind}" for stem in stems if hasattr(layer, f"{stem}_{kind}")), None)
    configured = getattr(layer, option) if option else None
    return bool(_described(configured) != _described(getattr(variable, kind, None)))


def _described(value: Any) -> Any:
    return (type(value), value.get_config()) if hasattr(value, "get_config") else value
