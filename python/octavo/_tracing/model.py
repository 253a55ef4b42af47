"""Records a model's `call`."""

import json
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from octavo import _keras_internals as internals
from octavo._tracing.model_parts import ModelParts
from octavo._tracing.recording import FORMAT, LENGTHS, batch_spec, record
from octavo._tracing.tracers import Spec, Tracer, leaves_of

_STEP_METHODS = ("train_step", "test_step", "predict_step", "compute_loss", "compute_metrics", "metrics")


@dataclass(frozen=True)
class TracedModel:
    graphs: dict[str, Any]  # with the inputs, outputs, layers and weights, as a file has them
    example: Any  # rows that the model takes, in the structure of its inputs


def trace_model(model: Any, rows: Any) -> TracedModel:
    """Without a keras.Input, `rows` show what the model takes."""
    _require_traceable(model)
    inputs = internals.symbolic_inputs(model)
    if inputs is None:
        inputs = keras.tree.pack_sequence_as(
            rows, [_input_like(x, i) for i, x in enumerate(keras.tree.flatten(rows))]
        )
    flat_inputs, failures = keras.tree.flatten(inputs), []
    for lengths in LENGTHS if any(None in x.shape[1:] for x in flat_inputs) else [()]:
        specs = [batch_spec(x.dtype, x.shape, lengths) for x in flat_inputs]
        try:
            graphs = _trace(model, inputs, specs)
        except ValueError as error:
            failures.append(error)
        else:
            return TracedModel(
                graphs, keras.tree.pack_sequence_as(inputs, _invented_rows(specs)) if rows is None else rows
            )
    raise failures[0]


def _input_like(rows: Any, index: int) -> Any:
    return keras.KerasTensor((None, *rows.shape[1:]), rows.dtype.name, name=f"input_{index + 1}")


def _invented_rows(specs: list[Spec]) -> list[Any]:
    """Zeros and ones pass for ids, masks and measurements alike."""
    generator = np.random.default_rng(0)
    return [generator.integers(2, size=(3, *spec.shapes[0][1:])).astype(spec.dtype) for spec in specs]


def _require_traceable(model: Any) -> None:
    for name in _STEP_METHODS:
        owner = next(base for base in type(model).__mro__ if name in vars(base))
        if name in vars(model) or not owner.__module__.startswith("keras."):
            raise ValueError(f"model '{model.name}' has its own `{name}`, and only `call` can be traced")
    for layer in internals.all_layers(model):
        if internals.own_metrics(layer) and not (layer is not model and getattr(layer, "compiled", False)):
            raise ValueError(f"'{layer.name}' keeps a metric of its own; pass metrics to compile instead")
        if getattr(layer, "stateful", False) or getattr(layer, "quantization_mode", None):
            raise ValueError(f"layer '{layer.name}' is stateful or quantized, which a traced model cannot be")


def _trace(model: Any, inputs: Any, specs: list[Spec]) -> dict[str, Any]:
    parts = ModelParts(model)
    inference, outputs = _record_call(model, inputs, specs, parts, training=False)
    training, _ = _record_call(model, inputs, specs, parts, training=True)
    if json.dumps(_record_call(model, inputs, specs, parts, training=True)[0]) != json.dumps(training):
        raise ValueError(
            f"model '{model.name}' computes something else each time that it is called; "
            "draw numbers with keras.random, and count in a variable from add_weight"
        )
    flat_inputs, flat_outputs = keras.tree.flatten(inputs), keras.tree.flatten(outputs)
    names = _output_names(model, len(flat_outputs))
    return {
        "version": FORMAT,
        "name": model.name,
        "inputs": [{"name": x.name, "dtype": x.dtype, "shape": x.shape[1:]} for x in flat_inputs],
        "input_keys": _keys_of(inputs, "inputs"),
        "outputs": [
            {"name": name, "dtype": y.dtype, "shape": y.spec.static_shape}
            for name, y in zip(names, flat_outputs, strict=True)
        ],
        "output_keys": _keys_of(outputs, "outputs"),
        "layers": parts.layer_entries,
        "weights": parts.weight_entries(),
        "inference": inference,
        "training": training,
    }


def _output_names(model: Any, count: int) -> list[str]:
    names = list(getattr(model, "output_names", None) or [f"output_{i + 1}" for i in range(count)])
    return [name if names.index(name) == i else f"{name}_{i}" for i, name in enumerate(names)]


def _keys_of(structure: Any, what: str) -> list[str]:
    items = list(structure.values()) if isinstance(structure, Mapping) else structure
    if keras.tree.is_nested(structure) and any(keras.tree.is_nested(item) for item in items):
        raise ValueError(f"a model's {what} must be one tensor, or a flat list or dict of them")
    if not isinstance(structure, Mapping):
        return []
    return (
        list(structure) if isinstance(structure, OrderedDict) else sorted(structure)
    )  # as Keras flattens it


def _record_call(
    model: Any, inputs: Any, specs: list[Spec], parts: ModelParts, training: bool
) -> tuple[dict[str, Any], Any]:
    def call(*tracers: Tracer) -> Any:
        options = {"training": training} if internals.takes_training(model) else {}
        return model(keras.tree.pack_sequence_as(inputs, list(tracers)), **options)

    with _without_kept_tracers(model):
        graph, outputs = record(f"model '{model.name}'", call, specs, parts)
    if not all(output.is_batch for output in keras.tree.flatten(outputs)):
        raise ValueError(f"an output of model '{model.name}' must have a row for each row of the inputs")
    return graph, outputs


@contextmanager
def _without_kept_tracers(model: Any) -> Iterator[None]:
    """A layer may keep a tensor in an attribute, which must not outlive the trace."""
    before = [(layer, dict(vars(layer))) for layer in internals.all_layers(model)]
    try:
        yield
    finally:
        for layer, attributes in before:
            for name, value in list(vars(layer).items()):
                if not leaves_of(value, Tracer):
                    continue
                del vars(layer)[name]
                if name in attributes:
                    vars(layer)[name] = attributes[name]
