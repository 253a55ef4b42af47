"""Records a model's `call` and its steps, each when it is first needed."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import keras
import numpy as np

from octavo import _keras_internals as internals
from octavo._arrays import dtype_name, flat_arrays
from octavo._custom_code import own_methods
from octavo._forms import Form, FreeShape
from octavo._tracing import steps
from octavo._tracing.branching import on_every_path
from octavo._tracing.graph import as_rows, describe
from octavo._tracing.model_parts import ModelParts
from octavo._tracing.recording import FORMAT, LENGTHS, batch_spec, record, record_steadily
from octavo._tracing.tracers import Spec, Tracer, leaves_of
from octavo._vocabularies import lookup_layers

Result = TypeVar("Result")
_TRIAL_LENGTH = 16


class LengthsNeededError(ValueError):
    """The code may work once the data fixes the sizes that the model's Input leaves free."""


class Recording:
    def __init__(self, model: Any):
        _require_traceable(model)
        self._model, self.parts = model, ModelParts(model)
        self.call: dict[str, Any] | None = None  # the graphs, with the inputs and outputs
        self.call_form: Form | None = None  # only if it `needs_form`
        self.needs_form = internals.symbolic_inputs(model) is None  # or if its Input leaves too much free
        self.unchecked_example: Any = None  # rows for a new `call`, in the structure of its inputs
        self.output_structure: Any = None
        self._steps: dict[bool, list[steps.Step]] = {False: [], True: []}  # by `training`; the newest first

    def add_call(self, form: Form | None) -> None:
        """`form` shows what the model takes."""
        if not self.needs_form:
            try:
                return self._add_call_for_inputs(form)
            except LengthsNeededError:
                self.needs_form = True
                if form is None:
                    raise
        assert form is not None
        self.call_form = _widest_that_works(form.inputs, [self.call_form], self._add_call_for)

    def _add_call_for_inputs(self, form: Form | None) -> None:
        inputs = internals.symbolic_inputs(self._model)
        try:
            self.unchecked_example = self._record_call(inputs)
        except ValueError as refusal:
            if self._is_refused_at_a_fixed_length(inputs, refusal):
                raise
            raise LengthsNeededError(str(refusal)) from refusal.__cause__
        if form is not None and _is_like(form.parts[0], inputs):
            self.unchecked_example = keras.tree.pack_sequence_as(inputs, flat_arrays(form.parts[0]))

    def _is_refused_at_a_fixed_length(self, inputs: Any, refusal: ValueError) -> bool:
        """For the same reason, which no data would then change."""
        flat = keras.tree.flatten(inputs)
        if not any(None in x.shape[1:] for x in flat):
            return True
        try:
            self._call_graphs(inputs, [batch_spec(x.dtype, x.shape, (_TRIAL_LENGTH,)) for x in flat])
        except ValueError as other:
            return str(other) == str(refusal)
        return False

    def _add_call_for(self, form: Form) -> Form:
        rows = form.parts[0]
        pairs = enumerate(zip(flat_arrays(rows), form.shapes, strict=True))
        inputs = [keras.KerasTensor(shape, dtype_name(x), name=f"input_{i + 1}") for i, (x, shape) in pairs]
        self._record_call(keras.tree.pack_sequence_as(rows, inputs))
        self.unchecked_example = rows
        return form

    def _record_call(self, inputs: Any) -> Any:
        """Returns rows that the model takes, or None if they cannot be invented."""
        flat = keras.tree.flatten(inputs)

        def attempt(specs: list[Spec]) -> Any:
            self.call = self._call_graphs(inputs, specs)
            if lookup_layers(self._model) or any(spec.dtype == "string" for spec in specs):
                return None
            return keras.tree.pack_sequence_as(inputs, _invented_rows(specs))

        return _at_some_lengths([(x.dtype, x.shape) for x in flat], attempt)

    def _call_graphs(self, inputs: Any, specs: list[Spec]) -> dict[str, Any]:
        model, subject = self._model, f"model '{self._model.name}'"

        def record_mode(training: bool) -> tuple[dict[str, Any], Any]:
            def call(*tracers: Tracer) -> Any:
                x = keras.tree.pack_sequence_as(inputs, list(tracers))
                if not training and "predict_step" in own_methods(model):
                    return steps.predict_step(model, x)
                return keras.tree.map_structure(as_rows, internals.call_in_mode(model, x, training))

            with _without_kept_tracers(model):
                return record(subject, call, specs, self.parts)

        inference, outputs = record_mode(training=False)
        training = (
            inference
            if "predict_step" in own_methods(model)
            else record_steadily(subject, lambda: record_mode(True))[0]
        )
        flat_outputs = keras.tree.flatten(outputs)
        if not all(output.spec.has_rows for output in flat_outputs):
            raise ValueError(f"an output of {subject} must have a row for each row of the inputs")
        self.output_structure = keras.tree.map_structure(lambda _: 0, outputs)
        names = _output_names(model, len(flat_outputs))
        return {
            "inputs": [
                {"name": x.name, "dtype": x.dtype, "shape": x.shape[1:]} for x in keras.tree.flatten(inputs)
            ],
            "input_keys": _keys_of(inputs),
            "outputs": [
                {"name": name, **describe(y.spec)} for name, y in zip(names, flat_outputs, strict=True)
            ],
            "output_keys": _keys_of(outputs),
            "inference": inference,
            "training": training if len(training["outputs"]) == len(flat_outputs) else inference,
        }

    def has_step(self, training: bool, form: Form) -> bool:
        return any(
            step.form.covers(form) and step.rows in (None, form.rows) for step in self._steps[training]
        )

    def add_step(self, training: bool, form: Form) -> None:
        def add(wanted: Form) -> steps.Step:
            try:
                return self._record_step(training, wanted, None)
            except ValueError:
                with suppress(ValueError):  # the code may have the batch size written into it
                    if wanted.rows:
                        return self._record_step(training, wanted, wanted.rows)
                raise

        internals.build_for_step(self._model, form.data)
        earlier = self._steps[training]
        step = _widest_that_works(
            form, [one.form for one in earlier], add, internals.symbolic_inputs(self._model)
        )
        # The library tells the steps apart by their arrays alone, and has one set of logs for them.
        self._steps[training] = [
            step,
            *(x for x in earlier if x.logs == step.logs and x.graph["inputs"] != step.graph["inputs"]),
        ]

    def _record_step(self, training: bool, form: Form, rows: int | None) -> steps.Step:
        def attempt(specs: list[Spec]) -> steps.Step:
            def once() -> tuple[Any, Any]:
                with _without_kept_tracers(self._model):
                    return steps.record_step(self._model, training, form, specs, self.parts, rows)

            graph, logs = record_steadily(steps.subject_of(self._model, training), once)
            return steps.Step(form, graph, logs, rows)

        pairs = zip(flat_arrays(form.data), form.shapes, strict=True)
        return _at_some_lengths([(dtype_name(x), shape) for x, shape in pairs], attempt)

    def member(self, with_steps: bool) -> dict[str, Any]:
        """As a file has it, but for the architecture."""
        model, parts = self._model, self.parts
        ends = self.call or _ends_without_call(
            next(step.form for mode in self._steps.values() for step in mode)
        )
        outputs = [output["shape"] for output in ends["outputs"]]
        described = steps.describe_steps(model, self._steps, outputs, parts) if with_steps else None
        listed = [parts.weight_index(weight) for weight in model.weights]
        paths, derived = self._saved_layout(with_steps)
        return {
            "version": FORMAT,
            "name": model.name,
            **ends,
            "layers": parts.layer_entries,
            "weights": parts.weight_entries(paths, steps.steered_variables(model) if with_steps else []),
            "listed": listed,
            "derived": derived,
            "steps": described,
            "own_steps": bool(own_methods(model)),
        }

    def _saved_layout(self, with_optimizers: bool) -> tuple[dict[int, str], dict[str, Any] | None]:
        """Where Keras's file keeps each variable, by its `id`, and a graph for all else in that file."""
        paths: dict[int, str] = {}
        weights = {id(weight) for weight in self._model.weights}

        def computed_values() -> dict[str, Any]:
            values = {}
            for path, value in on_every_path(lambda: internals.saved_values(self._model)).items():
                variable = value.variable if isinstance(value, Tracer) else value
                if not isinstance(variable, internals.variable_class()) or id(variable) in paths:
                    values[path] = value
                elif with_optimizers or id(variable) in weights:
                    paths[id(variable)] = path
                    self.parts.weight_index(variable)
            return values

        with _without_kept_tracers(self._model):
            graph, values = record(
                f"the saving of model '{self._model.name}'", computed_values, [], self.parts
            )
        return paths, graph | {"paths": sorted(values)} if values else None


def _widest_that_works(
    form: Form, earlier: Sequence[Form | None], trace: Callable[[Form], Result], declared: Any = None
) -> Result:
    """A size that has changed, or that the `declared` inputs leave open, stays free if the code allows."""
    wide = form
    for other in earlier:
        wide = wide.joined(other) if other else wide
    widest = wide
    if declared is not None and _is_like(form.parts[0], declared):
        widest = wide.with_free_lengths([x.shape for x in keras.tree.flatten(declared)])
    *wider, _ = {one.shapes: one for one in (widest, wide, form)}.values()
    for one in wider:
        with suppress(ValueError):
            return trace(one)
    return trace(form)


def _at_some_lengths(types: list[tuple[str, FreeShape]], trace: Callable[[list[Spec]], Result]) -> Result:
    failures = []
    for lengths in LENGTHS if any(None in shape[1:] for _, shape in types) else [()]:
        try:
            return trace([batch_spec(dtype, shape, lengths) for dtype, shape in types])
        except ValueError as error:
            failures.append(error)
    raise failures[0]


def _is_like(rows: Any, inputs: Any) -> bool:
    arrays, symbols = flat_arrays(rows), keras.tree.flatten(inputs)
    return _keys_of(rows) == _keys_of(inputs) and [x.ndim for x in arrays] == [x.ndim for x in symbols]


def _invented_rows(specs: list[Spec]) -> list[Any]:
    """Zeros and ones pass for ids and masks. Measurements differ, so that no two tie."""
    generator = np.random.default_rng(0)
    draws = [generator.random((3, *spec.shapes[0][1:])) for spec in specs]
    return [
        (x if "float" in spec.dtype else x.round()).astype(spec.dtype)
        for x, spec in zip(draws, specs, strict=True)
    ]


def _require_traceable(model: Any) -> None:
    for name in ("make_train_function", "make_test_function", "make_predict_function"):
        if own_methods(model, [name]):
            raise ValueError(f"model '{model.name}' has its own `{name}`; put that code in its step")
    for layer in internals.all_layers(model):
        if getattr(layer, "stateful", False) or getattr(layer, "quantization_mode", None):
            raise ValueError(f"layer '{layer.name}' is stateful or quantized, which a traced model cannot be")
        if isinstance(layer, keras.layers.TextVectorization) and layer.compute_output_shape((1,))[-1] is None:
            raise ValueError(
                f"layer '{layer.name}' needs an output_sequence_length in a model with Python code of its own"
            )


def _ends_without_call(form: Form) -> dict[str, Any]:
    """A model may have only steps. The library's models need an output, so its first input stands in."""
    pairs = zip(flat_arrays(form.parts[0]), form.shapes, strict=False)
    inputs = [
        {"name": f"input_{i + 1}", "dtype": dtype_name(x), "shape": shape[1:]}
        for i, (x, shape) in enumerate(pairs)
    ]
    output = inputs[0] | {"name": "output_1", "shape": form.shapes[0]}
    return {"inputs": inputs, "input_keys": _keys_of(form.parts[0]), "outputs": [output], "output_keys": []}


def _output_names(model: Any, count: int) -> list[str]:
    names = list(getattr(model, "output_names", None) or [])
    names = names if len(names) == count else [f"output_{i + 1}" for i in range(count)]
    return [name if names.index(name) == i else f"{name}_{i}" for i, name in enumerate(names)]


def is_flat(structure: Any) -> bool:
    items = structure.values() if isinstance(structure, Mapping) else structure
    return not keras.tree.is_nested(structure) or not any(map(keras.tree.is_nested, items))


def _keys_of(structure: Any) -> list[str]:
    """In the order in which Keras flattens it. A deeper structure has only that order."""
    if not isinstance(structure, Mapping) or not is_flat(structure):
        return []
    return list(structure) if isinstance(structure, OrderedDict) else sorted(structure)


@contextmanager
def _without_kept_tracers(model: Any) -> Iterator[None]:
    """A layer may keep a tensor in an attribute, which must not outlive the trace."""
    before = [(layer, dict(vars(layer))) for layer in internals.all_layers(model)]
    internals.clear_losses(model)
    try:
        yield
    finally:
        internals.clear_losses(model)
        for layer, attributes in before:
            for name, value in list(vars(layer).items()):
                if not leaves_of(value, Tracer):
                    continue
                del vars(layer)[name]
                if name in attributes:
                    vars(layer)[name] = attributes[name]
