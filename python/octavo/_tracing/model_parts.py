"""The built-in layers and the variables that a traced model's graphs refer to."""

import hashlib
import json
from typing import Any

import keras

from octavo import _core
from octavo import _keras_internals as internals
from octavo._custom_code import has_custom_code, is_built_in
from octavo._tracing.functions import trace_weight_function
from octavo._tracing.tracers import Tracer, leaves_of
from octavo._unsaved import is_as_configured
from octavo._vocabularies import vocabularies_in_configs


class ModelParts:
    """Numbers never change, so a graph stays valid while others are added."""

    def __init__(self, model: Any):
        self._model = model
        self.variables: list[Any] = []
        self.layer_entries: list[dict[str, Any]] = []
        self._indices: dict[int, int] = {}
        self._constants: dict[Any, Any] = {}
        self._kept: dict[int, tuple[Any, bool, int | None]] = {}  # the layer, its `trainable` and its number
        self._layer_ids = {id(layer) for layer in internals.all_layers(model)}
        self._passing: dict[str, int] = {}  # the numbers of layers that a call makes, by their entries
        self._owners: dict[int, dict[str, int]] = {}
        self._descriptions: dict[int, dict[str, Any]] = {}
        for weight in model.weights:
            self.weight_index(weight)

    def weight_index(self, variable: Any) -> int:
        if id(variable) not in self._indices:
            self._indices[id(variable)] = len(self.variables)
            self.variables.append(variable)
        return self._indices[id(variable)]

    def variable_for(self, constant: Any) -> Any:
        """Its values then go in the weights file, which takes any size."""
        values = constant.astype("float32") if "float" in constant.dtype.name else constant
        key = values.dtype.name, values.shape, hashlib.sha256(values.tobytes()).digest()
        if key not in self._constants:
            with internals.outside_stateless_scope():
                self._constants[key] = keras.Variable(
                    values, dtype=values.dtype.name, trainable=False, autocast=False, name="constant"
                )
        return self._constants[key]

    def kept_layer(self, layer: Any, arguments: dict[str, Any]) -> int | None:
        """The number of a layer that the library has, given a call's arguments. Any other is traced."""
        if id(layer) not in self._kept:
            self._kept[id(layer)] = layer, layer.trainable, self._keep(layer, arguments)
        _, was_trainable, number = self._kept[id(layer)]
        return number if layer.trainable == was_trainable else None

    def _keep(self, layer: Any, arguments: dict[str, Any]) -> int | None:
        config = _config_if_supported(layer)
        if config is None or any(id(weight) in self._owners for weight in layer.weights):
            return None
        number = len(self.layer_entries)
        inputs = [value for name, value in arguments.items() if not name.endswith(("mask", "initial_state"))]
        shapes = [(None, *tensor.spec.static_shape[1:]) for tensor in leaves_of(inputs, Tracer)]
        if (
            not layer.weights and id(layer) not in self._layer_ids
        ):  # the next call makes it again, by another name
            key = json.dumps([config["class_name"], config["config"] | {"name": None}, shapes])
            if self._passing.setdefault(key, number) != number:
                return self._passing[key]
        self.layer_entries.append({"layer": config, "input_shapes": shapes})
        self._owners |= {id(weight): {"layer": number, "index": i} for i, weight in enumerate(layer.weights)}
        return number

    def weight_entries(self, paths: dict[int, str], steered: list[Any]) -> list[dict[str, Any]]:
        """`paths` go by a variable's `id`. `steered` are the optimizer's count of steps and its rate."""
        places = {id(variable): {"optimizer": i} for i, variable in enumerate(steered)} | self._owners
        return [
            {
                "path": paths.get(id(variable), f"octavo/vars/{number}"),
                "trainable": variable.trainable,
                **(places.get(id(variable)) or self._described(variable)),
            }
            for number, variable in enumerate(self.variables)
        ]

    def _described(self, variable: Any) -> dict[str, Any]:
        if id(variable) not in self._descriptions:
            self._descriptions[id(variable)] = _describe(variable)
        return self._descriptions[id(variable)]


def _config_if_supported(layer: Any) -> dict[str, Any] | None:
    """Keras's `__call__` applies a layer's own activity regularizer, so that is left out."""
    inner = internals.all_layers(layer)[1:]
    if isinstance(layer, keras.Model | keras.layers.ActivityRegularization) or any(
        x.activity_regularizer for x in inner
    ):
        return None
    if has_custom_code(layer) or not is_as_configured(layer):
        return None
    try:
        with vocabularies_in_configs(layer):
            config: dict[str, Any] = keras.saving.serialize_keras_object(layer)
        config["config"].pop("activity_regularizer", None)
        return config if _core.supports_layer(json.dumps(config)) else None
    except (TypeError, NotImplementedError):  # an option that cannot be written
        return None


def _describe(variable: Any) -> dict[str, Any]:
    if variable.dtype in ("float16", "bfloat16", "string"):
        raise ValueError(
            f"the weight '{variable.path}' is {variable.dtype}; use float32 or a mixed dtype policy"
        )
    described = {"name": variable.path, "dtype": variable.dtype, "shape": tuple(variable.shape)}
    for kind in ("regularizer", "constraint"):
        function = getattr(variable, kind)
        is_custom = not is_built_in(function)
        described[kind] = (
            trace_weight_function(function, variable)
            if is_custom
            else keras.saving.serialize_keras_object(function)
        )
    return described
