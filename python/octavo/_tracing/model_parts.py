"""The built-in layers and the weights that a traced model's graphs refer to."""

import json
from typing import Any

import keras

from octavo import _core
from octavo import _keras_internals as internals
from octavo._custom_code import has_custom_code, is_built_in
from octavo._tracing.functions import trace_weight_function
from octavo._tracing.tracers import Tracer, UntraceableError, leaves_of
from octavo._unsaved import is_as_configured


class ModelParts:
    def __init__(self, model: Any):
        self._model = model
        self._weights = list(model.weights)
        self._weight_indices = {id(weight): index for index, weight in enumerate(self._weights)}
        self._is_built_in: dict[int, bool] = {}
        self._layers: dict[int, tuple[int, Any]] = {}
        self.layer_entries: list[dict[str, Any]] = []

    def weight_index(self, variable: Any) -> int:
        if id(variable) not in self._weight_indices:
            raise UntraceableError(f"'{variable.path}' is not a weight of the model; make it with add_weight")
        return self._weight_indices[id(variable)]

    def _has_kernels_for(self, layer: Any) -> bool:
        if id(layer) not in self._is_built_in:
            is_plain = not isinstance(layer, keras.Model) and not has_custom_code(layer)
            self._is_built_in[id(layer)] = is_plain and is_as_configured(layer) and _is_supported(layer)
        return self._is_built_in[id(layer)]

    def kept_layer(self, layer: Any, arguments: dict[str, Any]) -> int | None:
        """The number of a layer that the library has, given a call's arguments. Any other is traced."""
        if not self._has_kernels_for(layer):
            return None
        if id(layer) not in self._layers:
            inputs = [
                value for name, value in arguments.items() if not name.endswith(("mask", "initial_state"))
            ]
            shapes = [tensor.spec.static_shape for tensor in leaves_of(inputs, Tracer)]
            self._layers[id(layer)] = len(self.layer_entries), layer
            self.layer_entries.append(
                {"layer": keras.saving.serialize_keras_object(layer), "input_shapes": shapes}
            )
        return self._layers[id(layer)][0]

    def weight_entries(self) -> list[dict[str, Any]]:
        """In Keras's order, which is that of the optimizer's state too."""
        owners: dict[int, dict[str, Any]] = {}
        for number, layer in self._layers.values():
            for index, weight in enumerate(layer.weights):
                if id(weight) in owners:
                    raise ValueError(
                        f"two layers share the weight '{weight.path}'; call one layer twice instead"
                    )
                owners[id(weight)] = {"layer": number, "index": index}
        paths = internals.saved_paths(self._model)
        entries = []
        for weight in self._weights:
            if id(weight) not in paths:
                raise ValueError(
                    f"Keras does not save the weight '{weight.path}' as it is, which is not supported"
                )
            described = owners.get(id(weight)) or _describe(weight)
            entries.append({"path": paths[id(weight)], "trainable": weight.trainable, **described})
        return entries


def _is_supported(layer: Any) -> bool:
    try:
        return _core.supports_layer(json.dumps(keras.saving.serialize_keras_object(layer)))
    except (TypeError, NotImplementedError):  # an option that cannot be written
        return False


def _describe(weight: Any) -> dict[str, Any]:
    if weight.dtype != "float32":
        raise ValueError(f"the weight '{weight.path}' is {weight.dtype}; give add_weight the dtype float32")
    described = {"name": weight.path, "shape": tuple(weight.shape)}
    for kind in ("regularizer", "constraint"):
        function = getattr(weight, kind)
        is_custom = not is_built_in(function)
        described[kind] = (
            trace_weight_function(function, weight)
            if is_custom
            else keras.saving.serialize_keras_object(function)
        )
    return described
