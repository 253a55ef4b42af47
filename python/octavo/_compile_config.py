"""What `compile` was given, as a file has it. Python code among it is traced."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from octavo import _core
from octavo._copies import copy_with
from octavo._custom_code import is_built_in, is_built_in_score


def serialize_arguments(
    arguments: Mapping[str, Any], outputs: Sequence[Sequence[int | None]]
) -> dict[str, Any]:
    """`outputs` are the shapes of the model's. Names and numbers need no Keras."""

    def serialize(key: str, value: Any) -> Any:
        if key == "optimizer":
            return _serialize_optimizer(value)
        if is_built_in_score(value):
            return _serialize_built_in(value)
        from octavo._tracing.functions import trace_loss, trace_metric

        return (trace_loss if key == "loss" else trace_metric)(value, outputs)

    return {key: _with_objects(value, functools.partial(serialize, key)) for key, value in arguments.items()}


def has_custom_scores(arguments: Mapping[str, Any] | None) -> bool:
    scores: list[Any] = []
    _with_objects(
        [(arguments or {}).get(key) for key in ("loss", "metrics", "weighted_metrics")], scores.append
    )
    return not all(map(is_built_in_score, scores))


def decay_exclusions(optimizer: Any, source: Any, model: _core.Model) -> list[int]:
    """The indices of the weights. Keras neither saves them, nor has a public way to ask."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)  # of a LossScaleOptimizer
    keys = getattr(optimizer, "_exclude_from_weight_decay", None)
    pattern = getattr(optimizer, "_exclude_from_weight_decay_pattern", None)
    if keys and source is None:
        raise ValueError("a loaded model has no Keras variables; give exclude_from_weight_decay var_names")
    # Keras searches a weight's own name, such as "bias", and not its layer's.
    names = [weight.name().rpartition("/")[2] for weight in model.weights()]
    excluded = [i for i, name in enumerate(names) if pattern and pattern.search(name)]
    if keys:
        excluded += [i for i, weight in enumerate(source.weights) if optimizer._var_key(weight) in keys]
    return excluded


def _with_objects(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_objects(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_objects(item, replace) for item in value]
    return value if value is None or isinstance(value, str | int | float) else replace(value)


def _serialize_built_in(value: Any) -> Any:
    import keras

    serialized = keras.saving.serialize_keras_object(value)
    # Keras leaves some options out, such as Huber's delta.
    defaults = inspect.signature(type(value).__init__).parameters
    for name, option in getattr(value, "_fn_kwargs", {}).items():
        if name in defaults and name not in serialized["config"] and option != defaults[name].default:
            serialized["config"][name] = _with_objects(option, _serialize_built_in)
    return serialized


def _serialize_optimizer(optimizer: Any) -> Any:
    import keras

    if not is_built_in(optimizer):
        raise ValueError(
            f"the optimizer {type(optimizer).__name__} has Python code of its own, so it needs from_keras"
        )
    if inner := getattr(optimizer, "inner_optimizer", None):
        serialized = _serialize_built_in(copy_with(optimizer, inner_optimizer=_without_rate(inner)))
        serialized["config"]["inner_optimizer"] = _serialize_optimizer(inner)
        return serialized
    rate = getattr(optimizer, "_learning_rate", None)
    if is_built_in(rate):
        return _serialize_built_in(optimizer)
    if not isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
        raise TypeError("the learning rate is a Python function; use a LearningRateSchedule or a callback")
    from octavo._tracing.functions import trace_schedule

    serialized = _serialize_built_in(_without_rate(optimizer))
    serialized["config"]["learning_rate"] = trace_schedule(rate)
    return serialized


def _without_rate(optimizer: Any) -> Any:
    """With a stand-in for its schedule, which may lack `get_config`."""
    import keras

    return copy_with(optimizer, _learning_rate=keras.optimizers.schedules.ExponentialDecay(1.0, 1, 1.0))
