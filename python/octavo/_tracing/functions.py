"""Records a loss, a metric, a schedule, a regularizer or a constraint that is Python code."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from octavo import _keras_internals as internals
from octavo._tracing.recording import FORMAT, LENGTHS, batch_spec, record, record_steadily
from octavo._tracing.tracers import Spec, Tracer, UntraceableError

OutputShapes = Sequence[Sequence[int | None]]
Case = dict[str, Any]


class ForeignVariableError(UntraceableError):
    """Only a step that is traced whole can reach the model's variables."""


class _State:
    """In place of a model's parts, for code that has only these variables."""

    def __init__(self, variables: Sequence[Any] = ()):
        self.variables = list(variables)
        self._indices = {id(variable): index for index, variable in enumerate(variables)}

    def weight_index(self, variable: Any) -> int:
        if id(variable) not in self._indices:
            raise ForeignVariableError(f"it uses the variable '{variable.path}', which is not its own")
        return self._indices[id(variable)]

    def kept_layer(self, layer: Any, arguments: dict[str, Any]) -> None:
        return None

    def variable_for(self, constant: Any) -> None:
        return None


def _name_of(code: Any) -> str:
    return str(getattr(code, "name", None) or getattr(code, "__name__", type(code).__name__))


def with_traced(code: Any, **traced: Any) -> dict[str, Any]:
    serialized = code if isinstance(code, dict) else internals.serialize_or_name(code)
    return serialized | {"octavo_traced": {"version": FORMAT, **traced}}


def _record_case(
    name: str, function: Callable[..., Any], specs: Sequence[Spec | None], state: _State
) -> Case:
    """An argument whose spec is None is absent."""

    def call(*tracers: Tracer) -> Any:
        rest = iter(tracers)
        return function(*(None if spec is None else next(rest) for spec in specs))

    present = [spec for spec in specs if spec is not None]
    graph, outputs = record_steadily(f"'{name}'", lambda: record(f"'{name}'", call, present, state))
    inputs = [spec and {"shape": spec.static_shape, "batch": bool(spec.batch_axes)} for spec in specs]
    return dict(graph) | {
        "inputs": inputs,
        "gives_batch": any(y.is_batch for y in keras.tree.flatten(outputs)),
    }


def usual_targets(output: tuple[int | None, ...]) -> list[tuple[int | None, ...]]:
    return [output, output[:-1], (*output[:-1], 1)] if len(output) > 1 else [output, (*output, 1)]


def _score_arguments(outputs: OutputShapes, weighted: bool) -> Iterator[list[Spec | None]]:
    """The targets, the predictions, their mask and, if `weighted`, the rows' weights."""
    for shape in dict.fromkeys(tuple(shape) for shape in outputs):
        lengths = LENGTHS[0] if None in shape[1:] else ()
        targets = usual_targets(shape)
        masks = [None, batch_spec("bool", shape[:-1], lengths)] if len(shape) > 2 else [None]
        weights = [[None], [batch_spec("float32", (None,), lengths)]] if weighted else [[]]
        for target, mask, weight in itertools.product(dict.fromkeys(targets), masks, weights):
            yield [
                batch_spec("float32", target, lengths),
                batch_spec("float32", shape, lengths),
                mask,
                *weight,
            ]


def _record_score(
    name: str, function: Callable[..., Any], outputs: OutputShapes, state: _State, weighted: bool = False
) -> list[Case]:
    """The targets' shape is not known yet, so it records the usual ones that the code takes."""

    def call(y_true: Tracer, y_pred: Tracer, mask: Tracer | None, *weight: Tracer | None) -> Any:
        internals.set_mask(y_pred, mask)
        return function(y_true, y_pred, *weight)

    cases, failures = [], []
    for specs in _score_arguments(outputs, weighted):
        try:
            cases.append(_record_case(name, call, specs, state))
        except ValueError as error:
            failures.append(error)
    if not cases:  # a wrong guess at the shape says less than what cannot be traced
        raise next(
            (error for error in failures if isinstance(error.__cause__, UntraceableError)), failures[0]
        )
    return [case for case in cases if case["gives_batch"] == cases[0]["gives_batch"]]


def trace_loss(loss: Any, outputs: OutputShapes) -> dict[str, Any]:
    instance = loss if isinstance(loss, keras.Loss) else internals.wrap_loss_function(loss)
    if type(instance).__call__ is not keras.Loss.__call__:
        raise ValueError(f"the loss '{instance.name}' has its own `__call__`; put its code in `call`")
    cases = _record_score(_name_of(loss), instance.call, outputs, _State())
    reduction = instance.reduction or "none"
    return with_traced(
        loss, name=_name_of(loss), reduction=reduction, reduces_batch=not cases[0]["gives_batch"], cases=cases
    )


def trace_metric(metric: Any, outputs: OutputShapes) -> dict[str, Any]:
    name = _name_of(metric).strip("<>")
    if not isinstance(metric, keras.Metric):
        return with_traced(metric, name=name, cases=_record_score(name, metric, outputs, _State()))
    metric.reset_state()
    variables = metric.variables
    if any(np.any(variable.numpy()) or variable.dtype != "float32" for variable in variables):
        raise ValueError(f"the variables of the metric '{name}' must be float32, and reset to zero")

    def update(y_true: Tracer, y_pred: Tracer, weight: Tracer | None) -> list[Any]:
        metric.update_state(y_true, y_pred, **({} if weight is None else {"sample_weight": weight}))
        return []

    state = _State(variables)
    return with_traced(
        metric,
        name=name,
        variables=[tuple(variable.shape) for variable in variables],
        cases=_record_score(name, update, outputs, state, weighted=True),
        result=[_record_case(name, lambda: keras.ops.cast(metric.result(), "float32"), [], state)],
    )


def trace_schedule(schedule: Any) -> dict[str, Any]:
    def rate(step: Tracer) -> Any:
        return schedule(keras.ops.cast(step, "int32"))

    return _trace_whole(schedule, rate, ())


def trace_weight_function(function: Any, weight: Any) -> dict[str, Any]:
    """A regularizer or a constraint."""
    return _trace_whole(function, function, tuple(weight.shape))


def _trace_whole(code: Any, function: Callable[[Tracer], Any], shape: tuple[int, ...]) -> dict[str, Any]:
    return with_traced(
        code, cases=[_record_case(_name_of(code), function, [Spec("float32", (shape, shape))], _State())]
    )
