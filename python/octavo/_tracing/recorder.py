"""Turns the calls that Python code makes on tracers into the nodes of a graph."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import keras
import numpy as np
from keras import ops

from octavo import _keras_internals as internals
from octavo._tracing import by_rows, formulas
from octavo._tracing.graph import Graph, is_constant_array
from octavo._tracing.inference import infer_call, infer_operation, sampled
from octavo._tracing.tracers import Size, Spec, Tracer, UntraceableError, leaves_of, with_leaves
from octavo._unsaved import has_default_epsilon

# The sizes among these operations' arguments are positions. Any other takes a size as a number.
_TAKE_POSITIONS = ("GetItem", "Arange", "ScaleAndTranslate", "Slice", "SliceUpdate")
# These only hand their functions on to the backend, where they are caught.
_CONTROL_FLOW = ("AssociativeScan", "Cond", "ForiLoop", "Map", "Scan", "Switch", "VectorizedMap", "WhileLoop")
_USE_EPSILON = ("BinaryCrossentropy", "CategoricalCrossentropy", "SparseCategoricalCrossentropy", "Normalize")
_MOST_INLINE_VALUES = 256


def _options_of(operation: Any) -> dict[str, Any]:
    parameters = inspect.signature(type(operation).__init__).parameters
    names = [name for name in parameters if name not in ("self", "name", "args", "kwargs")]
    if all(hasattr(operation, name) for name in names):
        return {name: getattr(operation, name) for name in names}
    config = operation.get_config()
    return {name: config[name] for name in names if name in config}


class Parts(Protocol):
    """Numbers what a graph refers to."""

    variables: list[Any]

    def weight_index(self, variable: Any) -> int: ...
    def kept_layer(self, layer: Any, arguments: dict[str, Any]) -> int | None: ...
    def variable_for(self, constant: Any) -> Any:
        """One that holds a large constant, or None if that has to stand in the graph."""


class Branch:
    """The side of a `cond` that is being recorded. Both are computed, and only the taken one has effects."""

    def __init__(self, is_taken: Tracer, first_value: int):
        self.is_taken, self.first_value = is_taken, first_value
        self.guarded: dict[tuple[int, int], Tracer] = {}


class Recorder:
    def __init__(self, graph: Graph, parts: Parts, collects_losses: bool):
        """Unless it `collects_losses`, Keras does, for a step that is being recorded."""
        self.graph, self.parts, self._collects_losses = graph, parts, collects_losses
        self.branch: Branch | None = None
        self._thread: int | None = threading.get_ident()

    @property
    def is_recording(self) -> bool:
        return self._thread == threading.get_ident()

    @contextmanager
    def paused(self) -> Iterator[None]:
        thread, self._thread = self._thread, None
        try:
            yield
        finally:
            self._thread = thread

    def read(self, variable: Any) -> Tracer:
        dtype = internals.read_dtype(variable)
        scope = internals.stateless_scope()
        if scope and (value := scope.get_current_value(variable)) is not None:
            return self.tensor(ops.cast(self.tensor(value), dtype))
        index = self.parts.weight_index(variable)
        spec = self.graph.same_in_all_samples(dtype, variable.shape)
        value = self.graph.add("read", [], [spec], uses=((), [index]), weight=index)[0]
        value.variable = variable
        return value

    def assign(self, variable: Any, value: Any) -> Tracer:
        tensor = self.tensor(ops.cast(self.tensor(value), internals.own_dtype(variable)))
        if tensor.spec.static_shape != tuple(variable.shape):
            raise UntraceableError(
                f"'{variable.path}' has shape {variable.shape}, not {tensor.spec.static_shape}"
            )
        if branch := self.branch:
            with self.within(None), internals.without_autocast():
                tensor = ops.where(branch.is_taken, tensor, self.read(variable))
        if scope := internals.stateless_scope():
            scope.add_update((variable, tensor))
        else:
            self.graph.add("assign", [tensor], [], weight=self.parts.weight_index(variable))
        return tensor

    def add_loss(self, loss: Any, add_in_keras: Callable[[Any], None]) -> None:
        if self.graph.is_in_loop:
            raise UntraceableError("a loop's body cannot call add_loss; carry the sum out of the loop")
        for term in keras.tree.flatten(loss):
            total = ops.sum(self.tensor(term))
            if self.branch:
                total = ops.where(self.branch.is_taken, total, 0)
            if self._collects_losses:
                self.graph.add("add_loss", [total], [])
            else:
                add_in_keras(total)

    @contextmanager
    def within(self, branch: Branch | None) -> Iterator[None]:
        outer, self.branch = self.branch, branch
        try:
            yield
        finally:
            self.branch = outer

    def _guarded(self, leaf: Any) -> Any:
        """A branch that is not taken may compute NaN, which must not reach the gradients of what it uses."""
        branch = self.branch
        is_float = isinstance(leaf, Tracer) and "float" in leaf.dtype
        if not branch or not is_float or (leaf.number >= branch.first_value and leaf.variable is None):
            return leaf
        key = id(self.graph.nodes), leaf.number
        if key not in branch.guarded or self.graph.is_in_loop:
            with self.within(None):
                branch.guarded[key] = ops.where(branch.is_taken, leaf, ops.stop_gradient(leaf))
        return branch.guarded[key]

    def tensor(self, value: Any) -> Tracer:
        if isinstance(value, Tracer):
            return value
        if isinstance(value, Size):
            return self._number(value)
        if isinstance(value, internals.variable_class()):
            return self.read(value)
        if leaves_of(value, (Tracer, Size, internals.variable_class())):
            return self.tensor(ops.stack([self.tensor(item) for item in value]))
        return self._constant(value)

    def _constant(self, value: Any) -> Tracer:
        with self.paused():
            constant = ops.convert_to_tensor(value)
            dtype, array = keras.backend.standardize_dtype(constant.dtype), ops.convert_to_numpy(constant)
            is_large = array.size > _MOST_INLINE_VALUES
            is_uniform = is_large and bool(np.all(array == array.flat[0]))
            variable = self.parts.variable_for(array) if is_large and not is_uniform else None
        if variable is not None:
            return self.tensor(ops.cast(self.read(variable), dtype))
        stored = array.reshape(-1)[:1].reshape(()) if is_uniform else array
        tracer = self.graph.add(
            "constant", [], [self.graph.same_in_all_samples(dtype, stored.shape)], value=stored
        )[0]
        return by_rows.broadcast(self, tracer, array.shape) if is_uniform else tracer

    def _number(self, size: Size) -> Tracer:
        """The batch size counts the real rows of all replicas."""
        scalar = self.graph.same_in_all_samples("int32", ())
        if size.kind == "axis" and size.is_proportional:
            return self.graph.add("row_count", size.operands[:1], [scalar])[0]
        if size.kind == "axis" or not size.follows_batch:
            return self.graph.add("size", [], [scalar], size=size)[0]
        return self.tensor(getattr(ops, size.kind)(*size.operands))

    def _with_tensors(self, arguments: Any, keeps_sizes: bool = False) -> Any:
        kinds = internals.variable_class() if keeps_sizes else (internals.variable_class(), Size)
        return with_leaves(arguments, lambda leaf: self.tensor(leaf) if isinstance(leaf, kinds) else leaf)

    def _operand(self, leaf: Any) -> Any:
        is_large = is_constant_array(leaf) and np.prod(tuple(leaf.shape)) > _MOST_INLINE_VALUES
        return self.tensor(leaf) if is_large else self._guarded(leaf)

    def _infer(self, infer: Callable[[int], Any]) -> tuple[Any, list[Spec]]:
        """`infer` gives the results' structure for one sample."""
        with self.paused():
            samples = [infer(sample) for sample in range(self.graph.sample_count)]
        specs = []
        for tensors in zip(*map(keras.tree.flatten, samples), strict=True):
            shapes = tuple(tuple(tensor.shape) for tensor in tensors)
            if any(size is None for shape in shapes for size in shape):
                raise UntraceableError("its result's shape depends on the data; mask it with keras.ops.where")
            specs.append(Spec(tensors[0].dtype, shapes))
        return samples[0], specs

    def layer(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args, kwargs = self._with_tensors((args, kwargs), keeps_sizes=True)
        bound = inspect.signature(layer.call).bind(*args, **kwargs).arguments
        number = self._number_if_kept(layer, bound)
        if number is None:
            return layer.call(*args, **kwargs)
        outputs = self._kept_layer(layer, number, args, kwargs)
        if isinstance(layer, keras.layers.MultiHeadAttention):  # its call moves the masks
            internals.set_mask(keras.tree.flatten(outputs)[0], internals.mask_of(bound["query"]))
            for tensor in leaves_of([bound.get(name) for name in ("query", "value", "key")], Tracer):
                internals.set_mask(tensor, None)
        return outputs

    def _number_if_kept(self, layer: Any, arguments: dict[str, Any]) -> int | None:
        """The library's layers take tensors with the same rows, which need not be those of the batch."""
        tensors = leaves_of(arguments, Tracer)
        rows = {tuple(shape[:1] for shape in tensor.spec.shapes) for tensor in tensors}
        has_rows = len(rows) == 1 and all(tensor.is_batch or tensor.ndim > 1 for tensor in tensors)
        has_other_tensors = leaves_of(arguments, Size) or any(
            map(is_constant_array, leaves_of(arguments, object))
        )
        if not has_rows or has_other_tensors or (self.branch and layer.weights):
            return None
        with self.paused():
            return self.parts.kept_layer(layer, arguments)

    def _kept_layer(self, layer: Any, number: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs, masks = (
            list({id(tensor): tensor for tensor in leaves_of((args, kwargs), Tracer)}.values()),
            [],
        )
        for place, mask in enumerate([internals.mask_of(tensor) for tensor in inputs]):
            if mask is not None:
                masks.append({"value": place, "mask": len(inputs)})
                inputs.append(self.tensor(mask))
        weights = [self.parts.weight_index(weight) for weight in layer.weights]
        scope = internals.stateless_scope()
        with internals.without_autocast():
            lent = [self.read(weight) for weight in layer.weights] if scope else []

        def infer(sample: int) -> Any:
            sampled_args, sampled_kwargs = sampled((args, kwargs), sample)
            outputs = layer.compute_output_spec(*sampled_args, **sampled_kwargs)
            shapes = [output.shape for output in keras.tree.flatten(outputs)]
            rows = inputs[0].spec.shapes[sample][0]
            if any(None in shape or shape[0] != rows for shape in shapes):  # as it was built
                return infer_call(layer.call, (args, kwargs), sample)
            return outputs

        structure, specs = self._infer(infer)
        results = self.graph.add(
            "layer",
            [*inputs, *lent],
            [*specs, *(value.spec for value in lent)],
            uses=((), () if scope else weights),
            layer=number,
            training=bool(kwargs.get("training")),
            arguments={
                "args": args,
                "kwargs": {key: value for key, value in kwargs.items() if key != "training"},
            },
            masks=masks,
            lent=[{"weight": weights[i], "value": len(inputs) + i} for i in range(len(lent))],
        )
        for weight, value in zip(layer.weights, results[len(specs) :], strict=False):
            if not weight.trainable:
                scope.add_update((weight, value))
        return keras.tree.pack_sequence_as(structure, results[: len(specs)])

    def operation(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = type(operation).__name__
        if not type(operation).__module__.startswith("keras.") or name in _CONTROL_FLOW:
            return operation.call(*args, **kwargs)
        options = self._with_tensors(_options_of(operation), keeps_sizes=True)
        args, kwargs = self._with_tensors((args, kwargs), keeps_sizes=name in _TAKE_POSITIONS)
        args, kwargs = with_leaves((args, kwargs), self._operand)
        if name == "DotProductAttention":
            kwargs = {key: by_rows.spread_over_scores(value, args[0]) for key, value in kwargs.items()}
        if (rewritten := by_rows.rewrite(self, name, args, options)) is not None:
            return rewritten
        if formula := formulas.find(name, options):
            return formula(self.tensor(args[0]), **options)
        if name in _USE_EPSILON and not (
            options.get("from_logits") or options.get("epsilon") or has_default_epsilon()
        ):
            raise UntraceableError(
                f"keras.ops's {name} uses 1e-7 here; call keras.config.set_epsilon(1e-7) first"
            )
        structure, specs = self._infer(
            lambda sample: infer_operation(operation, options, (args, kwargs), sample)
        )
        takes_rows = any(tensor.is_batch for tensor in leaves_of((args, kwargs), Tracer))
        counts_rows = any(size.follows_batch for size in leaves_of((args, kwargs, options), Size))
        mixes_rows = counts_rows or (takes_rows and not all(spec.is_batch for spec in specs))
        arguments = {"args": args, "kwargs": kwargs}
        results = self.graph.add(
            "operation", [], specs, class_name=name, options=options, arguments=arguments, whole=mixes_rows
        )
        return keras.tree.pack_sequence_as(structure, results)
