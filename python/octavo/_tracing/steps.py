"""Records `train_step` and `test_step` whole, with the losses, metrics and optimizers that they call."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from octavo import _core
from octavo import _keras_internals as internals
from octavo._arrays import flat_arrays
from octavo._compile_config import serialize_arguments
from octavo._custom_code import is_built_in, is_built_in_score
from octavo._forms import Form
from octavo._tracing.functions import OutputShapes, trace_schedule, with_traced
from octavo._tracing.graph import describe
from octavo._tracing.model_parts import ModelParts
from octavo._tracing.recording import record
from octavo._tracing.tracers import Spec, Tracer, UntraceableError


@dataclass(frozen=True)
class Step:
    form: Form
    graph: dict[str, Any]
    logs: list[dict[str, Any]]
    rows: int | None  # the only batch size that its code takes


def subject_of(model: Any, training: bool) -> str:
    return f"the {'train' if training else 'test'}_step of model '{model.name}'"


def _with_state(step: Any, groups: Sequence[Sequence[Any]], data: Any) -> Any:
    """On JAX a step takes the variables' values, and returns their new ones after its result."""
    before = tuple([variable.value for variable in group] for group in groups)
    result, after = step(before, data)
    for variable, old, new in zip(*map(keras.tree.flatten, (groups, before, after)), strict=True):
        if new is not old:
            variable.assign(new)
    return result


def _run_step(model: Any, training: bool, data: Any) -> Any:
    step = model.train_step if training else model.test_step
    if keras.backend.backend() != "jax":
        return step(data)
    of_optimizer = [model.optimizer.variables] if training else []
    return _with_state(
        step,
        [model.trainable_variables, model.non_trainable_variables, *of_optimizer, model.metrics_variables],
        data,
    )


def predict_step(model: Any, x: Any) -> Any:
    data = (x,) if isinstance(x, list | tuple) else x
    if keras.backend.backend() != "jax":
        return model.predict_step(data)

    def step(state: Any, given: Any) -> Any:
        outputs, others = model.predict_step(state, given)
        return outputs, (state[0], others)

    return _with_state(step, [model.trainable_variables, model.non_trainable_variables], data)


def _as_log(value: Any) -> Any:
    """A number or a vector."""
    if not isinstance(value, Tracer):
        return ops.cast(value, "float32")
    value = ops.cast(value, "float32")
    if None in value.spec.static_shape:
        return ops.mean(value)
    return ops.reshape(value, (-1,)) if value.ndim > 1 else value


def _with_fixed_rows(batch: Tracer, rows: int) -> Tracer:
    graph: Any = batch.graph
    sizes = (rows, *batch.sizes[1:])
    line = f"a step that takes only batches of {rows} rows (drop a short one)"
    return graph.add(
        "reshape", [batch], [graph.spec_of(batch.dtype, sizes)], shape=sizes, whole=True, line=line
    )[0]


def record_step(
    model: Any, training: bool, form: Form, specs: list[Spec], parts: ModelParts, rows: int | None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The graph, and what it logs."""
    names: list[str] = []

    def step(*tracers: Tracer) -> list[Any]:
        rest = (x if rows is None else _with_fixed_rows(x, rows) for x in tracers)
        flat = [None if leaf is None else next(rest) for leaf in keras.tree.flatten(form.data)]
        returned = _run_step(model, training, keras.tree.pack_sequence_as(form.data, flat))
        if not isinstance(returned, Mapping | None):
            raise UntraceableError(f"a step must return a dict of logs, not a {type(returned).__name__}")
        logs = internals.final_logs(model, returned)
        names.extend(logs)
        return [_as_log(value) for value in logs.values()]

    graph, values = record(subject_of(model, training), step, specs, parts, collects_losses=False)
    directions = {metric.name: internals.direction_of(metric) for metric in internals.flat_metrics(model)}
    logs = [
        {"name": name, "shape": value.spec.static_shape, "direction": directions.get(name)}
        for name, value in zip(names, values, strict=True)
    ]
    return graph | {"inputs": list(map(describe, specs)), "counters": _python_counters(model)}, logs


def _python_counters(model: Any) -> list[Any]:
    """Where Keras runs each step in Python, numbers in attributes count, so recordings must agree on them."""
    if keras.backend.backend() != "torch" and not model.run_eagerly:
        return []
    return [
        value
        for layer in internals.all_layers(model)
        for value in vars(layer).values()
        if type(value) in (int, float)
    ]


def _main_optimizer(model: Any) -> Any:
    return getattr(model.optimizer, "inner_optimizer", model.optimizer)


def steered_variables(model: Any) -> list[Any]:
    """The count of steps, and the rate unless that is a schedule."""
    optimizer = _main_optimizer(model)
    has_rate = isinstance(getattr(optimizer, "_learning_rate", None), internals.variable_class())
    return [] if optimizer is None else list(optimizer.variables[: 2 if has_rate else 1])


def _stand_in_optimizer(optimizer: Any) -> dict[str, Any]:
    rate = getattr(optimizer, "_learning_rate", 0.0)
    if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
        rate = internals.serialize_or_name(rate) if is_built_in(rate) else trace_schedule(rate)
    elif callable(rate):
        raise TypeError("the learning rate is a Python function; use a LearningRateSchedule or a callback")
    options = {
        "learning_rate": rate if isinstance(rate, dict) else 0.0,  # a number is in its variable
        "gradient_accumulation_steps": getattr(optimizer, "gradient_accumulation_steps", None),
    }
    return with_traced({"class_name": type(optimizer).__name__, "config": {}}, options=options)


def _stand_in_loss(model: Any, outputs: OutputShapes) -> Any:
    """It tells the command whether targets are labels."""
    if (
        len(outputs) == 1
        and not keras.tree.is_nested(model.loss)
        and model.loss
        and is_built_in_score(model.loss)
    ):
        serialized = serialize_arguments({"loss": model.loss}, outputs)["loss"]
        if _core.supports_loss(json.dumps(serialized)):
            return serialized
    return with_traced(
        {"class_name": "loss", "config": {}}, name="loss", reduction="sum", reduces_batch=False, cases=[]
    )


def describe_steps(
    model: Any, steps: Mapping[bool, list[Step]], outputs: OutputShapes, parts: ModelParts
) -> dict[str, Any]:
    def action(what: str, function: Any) -> dict[str, Any]:
        return record(f"{what} of model '{model.name}'", lambda: function() or [], [], parts)[0]

    def finalize() -> None:
        if getattr(model.optimizer, "built", False):
            model.optimizer.finalize_variable_values(model.trainable_weights)

    def mode(training: bool) -> dict[str, Any]:
        graphs = [
            {key: value for key, value in step.graph.items() if key != "counters"} for step in steps[training]
        ]
        return {"cases": graphs, "logs": steps[training][0].logs if graphs else []}

    for variable in steered_variables(model):
        parts.weight_index(variable)
    x, y, _ = next((step.form.parts for step in (*steps[True], *steps[False])), (None, None, None))
    return {
        "compile": {
            "optimizer": _stand_in_optimizer(_main_optimizer(model)),
            "loss": _stand_in_loss(model, outputs),
            "auto_scale_loss": False,
            "steps_per_execution": model.steps_per_execution,
        },
        "inputs": len(flat_arrays(x)),
        "targets": len(flat_arrays(y)),
        "train": mode(True),
        "test": mode(False),
        "reset": action("reset_metrics", model.reset_metrics),
        "finalize": action("the optimizer", finalize),
    }
