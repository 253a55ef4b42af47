"""Reads the architecture in a .keras file, without Keras, for the peers that rebuild it.

It knows the layers that the workloads use, and refuses others.
"""

import json
import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Shape = tuple[int, ...]
Config = dict[str, Any]

# Settings that the peers do not translate, with the one value at which that changes nothing.
ASSUMED: Config = {
    "groups": 1,
    "dilation_rate": [1, 1],
    "data_format": "channels_last",
    "mask_zero": False,
    "depth_multiplier": 1,
    "reset_after": True,
    "merge_mode": "concat",
    "recurrent_dropout": 0,
    "go_backwards": False,
    "amsgrad": False,
    "centered": False,
    "weight_decay": None,
    "clipnorm": None,
}


@dataclass(frozen=True)
class Layer:
    kind: str
    config: Config
    inputs: list[int]  # 0 is the model's input, and 1 the first layer's output
    width: int  # of the last axis of its first input
    activation: str
    rank: int  # of a row of its first input
    is_causal: bool = False


@dataclass(frozen=True)
class Recipe:
    layers: list[Layer]  # they end in logits, from which the loss is computed
    head: str  # the activation that turns the logits into the model's output
    binary: bool  # the loss is binary, rather than sparse categorical, cross-entropy
    optimizer: str
    settings: Config  # the optimizer's
    is_bfloat16: bool


def require(condition: bool, subject: object) -> None:
    if not condition:
        raise ValueError(f"the race cannot translate {subject}")


def checked(config: Config) -> Config:
    for key, value in ASSUMED.items():
        require(config.get(key, value) == value, f"{key}={config.get(key)}")
    return config


def with_pairs(config: Config) -> Config:
    """A window's settings may give one number for both axes, and a pool's strides default to its size."""
    config = config | {"strides": config.get("strides") or config.get("pool_size")}
    keys = ("kernel_size", "pool_size", "strides", "dilation_rate")
    return config | {key: [config[key]] * 2 for key in keys if isinstance(config.get(key), int)}


def window_shape(shape: Shape, window: list[int], config: Config) -> Shape:
    spans = [1, 1] if config["padding"] == "same" else window
    return tuple((shape[axis] - spans[axis]) // config["strides"][axis] + 1 for axis in (0, 1))


def output_shape(kind: str, config: Config, shape: Shape) -> Shape:
    """For a Sequential model, whose file holds no shapes."""
    match kind:
        case "Dense":
            return (*shape[:-1], config["units"])
        case "Conv2D":
            return (*window_shape(shape, config["kernel_size"], config), config["filters"])
        case "MaxPooling2D":
            require(config["padding"] == "valid", "a padded pool")
            return (*window_shape(shape, config["pool_size"], config), shape[-1])
        case "Flatten":
            return (math.prod(shape),)
    require(kind in ("BatchNormalization", "Dropout"), f"the layer {kind}")
    return shape


def tensors_in(arguments: Any) -> list[Config]:
    if isinstance(arguments, list):
        return [tensor for argument in arguments for tensor in tensors_in(argument)]
    return [arguments["config"]]


def recurrent_config(layer: Layer) -> Config:
    config: Config = layer.config["layer"]["config"] if layer.kind == "Bidirectional" else layer.config
    require(not config["dropout"], "dropout in a recurrent layer")
    return config


def activation_of(kind: str, config: Config) -> str:
    if kind == "ReLU":
        require(config["max_value"] in (None, 6), f"max_value={config['max_value']}")
        return "relu6" if config["max_value"] else "relu"
    return str(config["activation"]) if kind in ("Dense", "Conv2D", "Activation") else "linear"


def read_recipe(path: Path) -> Recipe:
    with zipfile.ZipFile(path) as archive:
        model = json.loads(archive.read("config.json"))
    first, *entries = model["config"]["layers"]
    shape = tuple(first["config"]["batch_shape"][1:])
    names = [entry["config"]["name"] for entry in (first, *entries)]
    layers: list[Layer] = []
    for entry in entries:
        kind, config = entry["class_name"], checked(with_pairs(entry["config"]))
        activation = "linear" if entry is entries[-1] else activation_of(kind, config)
        if "inbound_nodes" in entry:
            call = entry["inbound_nodes"][0]
            tensors = tensors_in(call["args"])
            inputs = [names.index(tensor["keras_history"][0]) for tensor in tensors]
            shape, is_causal = tuple(tensors[0]["shape"][1:]), call["kwargs"].get("use_causal_mask", False)
            layers.append(Layer(kind, config, inputs, shape[-1], activation, len(shape), is_causal))
        else:
            layers.append(Layer(kind, config, [len(layers)], shape[-1], activation, len(shape)))
            shape = output_shape(kind, config, shape)

    loss, optimizer = model["compile_config"]["loss"], model["compile_config"]["optimizer"]
    require(loss["class_name"] in ("BinaryCrossentropy", "SparseCategoricalCrossentropy"), loss)
    require(optimizer["class_name"] in ("Adam", "RMSprop"), optimizer)
    require(not optimizer["config"].get("momentum"), "momentum")
    return Recipe(
        layers,
        head=entries[-1]["config"]["activation"],
        binary=loss["class_name"] == "BinaryCrossentropy",
        optimizer=optimizer["class_name"],
        settings=checked(optimizer["config"]),
        is_bfloat16="bfloat16" in json.dumps(entries[-1]["config"].get("dtype")),
    )
