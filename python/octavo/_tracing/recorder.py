"""Turns the calls that Python code makes on tracers into the nodes of a graph."""

import inspect
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import keras
from keras import ops

from octavo import _keras_internals as internals
from octavo._copies import copy_with
from octavo._tracing.graph import MIXES_ROWS, Graph
from octavo._tracing.tracers import Size, Spec, Tracer, UntraceableError, leaves_of, sample_of, with_leaves

# The sizes among these operations' arguments are positions. Any other takes a size as a number.
_TAKE_POSITIONS = ("GetItem", "Arange", "Slice", "SliceUpdate")
_REDUCTIONS = ("Sum", "Mean", "Var", "Std", "Max", "Amax", "Min", "Amin")


def _options_of(operation: Any) -> dict[str, Any]:
    parameters = inspect.signature(type(operation).__init__).parameters
    names = [name for name in parameters if name not in ("self", "name", "args", "kwargs")]
    if all(hasattr(operation, name) for name in names):
        return {name: getattr(operation, name) for name in names}
    config = operation.get_config()
    return {name: config[name] for name in names if name in config}


def _as_tuple(sizes: Any) -> tuple[Any, ...]:
    return tuple(sizes) if isinstance(sizes, list | tuple) else (sizes,)


def _takes_all_rows(x: Any, count: Any) -> bool:
    return (
        isinstance(count, Size)
        and isinstance(x, Tracer)
        and count.samples == tuple(shape[0] for shape in x.spec.shapes)
    )


class Parts(Protocol):
    """Numbers what a graph refers to."""

    def weight_index(self, variable: Any) -> int: ...
    def kept_layer(self, layer: Any, arguments: dict[str, Any]) -> int | None: ...


class Recorder:
    def __init__(self, graph: Graph, parts: Parts):
        self._graph, self._parts = graph, parts
        self._thread: int | None = threading.get_ident()

    @property
    def is_recording(self) -> bool:
        return self._thread == threading.get_ident()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        thread, self._thread = self._thread, None
        try:
            yield
        finally:
            self._thread = thread

    def read(self, variable: Any) -> Tracer:
        spec = self._graph.same_in_all_samples(internals.read_dtype(variable), variable.shape)
        return self._graph.add("read", [], [spec], weight=self._parts.weight_index(variable))[0]

    def assign(self, variable: Any, value: Any) -> Tracer:
        tensor = self.tensor(value)
        if tensor.spec.static_shape != tuple(variable.shape):
            raise UntraceableError(
                f"'{variable.path}' has shape {variable.shape}, not {tensor.spec.static_shape}"
            )
        self._graph.add("assign", [tensor], [], weight=self._parts.weight_index(variable))
        return tensor

    def add_loss(self, loss: Any) -> None:
        for term in keras.tree.flatten(loss):
            self._graph.add("add_loss", [ops.sum(self.tensor(term))], [])

    def tensor(self, value: Any) -> Tracer:
        if isinstance(value, Tracer):
            return value
        if isinstance(value, Size):
            return self._number(value)
        if isinstance(value, internals.variable_class()):
            return self.read(value)
        if leaves_of(value, (Tracer, Size)):
            return self.tensor(ops.stack([self.tensor(item) for item in value]))
        with self._paused():
            constant = ops.convert_to_tensor(value)
            spec = self._graph.same_in_all_samples(
                keras.backend.standardize_dtype(constant.dtype), constant.shape
            )
            return self._graph.add("constant", [], [spec], value=constant)[0]

    def _number(self, size: Size) -> Tracer:
        """The batch size counts the real rows of all replicas."""
        scalar = self._graph.same_in_all_samples("int32", ())
        if not size.follows_batch:
            return self._graph.add("size", [], [scalar], size=size)[0]
        if size.kind == "axis":
            return self._graph.add("row_count", size.operands[:1], [scalar])[0]
        return self.tensor(getattr(ops, size.kind)(*size.operands))

    def _with_tensors(self, arguments: Any, keeps_sizes: bool = False) -> Any:
        kinds = internals.variable_class() if keeps_sizes else (internals.variable_class(), Size)
        return with_leaves(arguments, lambda leaf: self.tensor(leaf) if isinstance(leaf, kinds) else leaf)

    def _results(self, infer: Callable[[int], Any], add: Callable[[list[Spec]], list[Tracer]]) -> Any:
        """`infer` gives the results' structure for one sample, and `add` makes the node."""
        with self._paused():
            samples = [infer(sample) for sample in range(self._graph.sample_count)]
        specs = []
        for tensors in zip(*map(keras.tree.flatten, samples), strict=True):
            shapes = tuple(tuple(tensor.shape) for tensor in tensors)
            if any(size is None for shape in shapes for size in shape):
                raise UntraceableError("its result's shape depends on the data; mask it with keras.ops.where")
            specs.append(Spec(tensors[0].dtype, shapes))
        return keras.tree.pack_sequence_as(samples[0], add(specs))

    def layer(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args, kwargs = self._with_tensors((args, kwargs), keeps_sizes=True)
        tensors = leaves_of((args, kwargs), Tracer)
        bound = inspect.signature(layer.call).bind(*args, **kwargs).arguments
        takes_batches = all(tensor.is_batch for tensor in tensors) and not leaves_of(bound, Size)
        with self._paused():
            number = self._parts.kept_layer(layer, bound) if takes_batches else None
        if number is None:
            if layer.activity_regularizer is not None:
                raise UntraceableError(
                    f"layer '{layer.name}' has an activity regularizer; call add_loss instead"
                )
            return layer.call(*args, **kwargs)
        inputs, masks = list({id(tensor): tensor for tensor in tensors}.values()), []
        for place, mask in enumerate([internals.mask_of(tensor) for tensor in inputs]):
            if mask is not None:
                masks.append({"value": place, "mask": len(inputs)})
                inputs.append(self.tensor(mask))
        given = {key: value for key, value in kwargs.items() if key != "training"}
        fields = {
            "layer": number,
            "training": bool(kwargs.get("training")),
            "arguments": {"args": args, "kwargs": given},
            "masks": masks,
        }

        def infer(sample: int) -> Any:
            sampled_args, sampled_kwargs = _sampled((args, kwargs), sample)
            outputs = layer.compute_output_spec(*sampled_args, **sampled_kwargs)
            if any(None in output.shape for output in keras.tree.flatten(outputs)):  # as it was built
                return _infer(layer.call, (args, kwargs), sample)
            return outputs

        outputs = self._results(infer, lambda specs: self._graph.add("layer", inputs, specs, **fields))
        if isinstance(layer, keras.layers.MultiHeadAttention):  # its call moves the masks
            internals.set_mask(keras.tree.flatten(outputs)[0], internals.mask_of(bound["query"]))
            for tensor in leaves_of([bound.get(name) for name in ("query", "value", "key")], Tracer):
                internals.set_mask(tensor, None)
        return outputs

    def operation(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = type(operation).__name__
        if not type(operation).__module__.startswith("keras."):
            return operation.call(*args, **kwargs)
        if name == "Cond":
            return self._either_branch(*args, **kwargs)
        options = self._with_tensors(_options_of(operation), keeps_sizes=True)
        args, kwargs = self._with_tensors((args, kwargs), keeps_sizes=name in _TAKE_POSITIONS)
        if (rewritten := self._rewrite(name, args, options)) is not None:
            return rewritten
        if name == "Slice" and _takes_all_rows(args[0], options["shape"][0]):
            options["shape"] = (-1, *options["shape"][1:])
        if leaves_of(options, Tracer):
            raise UntraceableError(f"an option of keras.ops's {name} is a tensor; give it numbers")
        if any(size.follows_batch for size in leaves_of((args, kwargs, options), Size)):
            raise UntraceableError(MIXES_ROWS)
        fields = {"class_name": name, "options": options, "arguments": {"args": args, "kwargs": kwargs}}
        return self._results(
            lambda sample: _infer(
                copy_with(operation, **_sampled(options, sample)).call, (args, kwargs), sample
            ),
            lambda specs: self._graph.add("operation", [], specs, **fields),
        )

    def _rewrite(self, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The operations that may see the batch size or all the rows. It gives None for any other."""
        if name in ("ConvertToTensor", "Cast"):
            x = self.tensor(args[0])
            if options["dtype"] in (None, x.dtype):
                return x
            return None if name == "Cast" and x is args[0] else ops.cast(x, options["dtype"])
        if name == "Ndim":
            return self.tensor(args[0]).ndim
        if name == "Size":
            return math.prod(self.tensor(args[0]).sizes)
        if name == "Reshape":
            return self._reshape(self.tensor(args[0]), _as_tuple(options["newshape"]))
        if name == "BroadcastTo":
            return self._broadcast(self.tensor(args[0]), options["shape"])
        if name in ("Tile", "Repeat") and any(size.follows_batch for size in leaves_of(options, Size)):
            return self._copy_for_each_row(self.tensor(args[0]), options)
        if name in _REDUCTIONS and (x := self.tensor(args[0])).is_batch:
            axes = range(x.ndim) if options["axis"] is None else _as_tuple(options["axis"])
            if 0 in (resolved := sorted(axis % x.ndim for axis in axes)):
                kept = self._reduce_rows(name, x, resolved)
                if options.get("initial") is not None:
                    kept = (ops.maximum if name == "Max" else ops.minimum)(kept, options["initial"])
                return kept if options["keepdims"] else ops.squeeze(kept, resolved)
        return None

    def _either_branch(self, pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
        """Both branches are computed."""
        first = len(self._graph.nodes)
        branches = true_fn(), false_fn()
        if any(node["kind"] in ("assign", "add_loss") for node in self._graph.nodes[first:]):
            raise UntraceableError(
                "a branch of keras.ops.cond may not assign or add a loss; do that to its result"
            )
        return keras.tree.map_structure(lambda *values: ops.where(pred, *values), *branches)

    def _spec(self, dtype: str, sizes: Any) -> Spec:
        if not all(isinstance(size, Size) or hasattr(size, "__index__") for size in _as_tuple(sizes)):
            raise UntraceableError("a shape must be a tuple of numbers and of sizes from keras.ops.shape")
        samples = range(self._graph.sample_count)
        return Spec(
            dtype, tuple(tuple(int(sample_of(size, i)) for size in _as_tuple(sizes)) for i in samples)
        )

    def _reshape(self, x: Tracer, sizes: tuple[Any, ...]) -> Tracer:
        shapes = []
        for old, new in zip(x.spec.shapes, self._spec(x.dtype, sizes).shapes, strict=True):
            known = math.prod(size for size in new if size != -1)
            shapes.append(tuple(math.prod(old) // max(known, 1) if size == -1 else size for size in new))
            if math.prod(shapes[-1]) != math.prod(old):
                raise UntraceableError(f"shape {old} cannot become {new}; take sizes from keras.ops.shape")
        return self._graph.add("reshape", [x], [Spec(x.dtype, tuple(shapes))], shape=sizes)[0]

    def _broadcast(self, x: Tracer, sizes: Any) -> Tracer:
        sizes = _as_tuple(sizes)
        if len(sizes) == x.ndim:  # Keras's own layers know a size that varies as None
            sizes = tuple(own if size is None else size for size, own in zip(sizes, x.sizes, strict=True))
        if x.is_batch and len(sizes) != x.ndim:
            raise UntraceableError(MIXES_ROWS)
        return self._graph.add("broadcast", [x], [self._spec(x.dtype, sizes)], shape=sizes)[0]

    def _copy_for_each_row(self, x: Tracer, options: dict[str, Any]) -> Tracer:
        """A tile or a repeat whose first count is the batch size."""
        rows, *others = _as_tuple(options["repeats"])
        if "axis" not in options:
            x = ops.tile(x, (1, *others))
        if x.spec.static_shape[:1] != (1,) or options.get("axis", 0) != 0:
            raise UntraceableError(MIXES_ROWS)
        return self._broadcast(x, (rows, *x.sizes[1:]))

    def _reduce_rows(self, name: str, x: Tracer, axes: list[int]) -> Any:
        """The axes stay, with size 1."""
        if name in ("Min", "Amin"):
            return -self._reduce_rows("Max", -x, axes)
        if name == "Std":
            return ops.sqrt(self._reduce_rows("Var", x, axes))
        if name == "Var":
            return self._reduce_rows("Mean", ops.square(x - self._reduce_rows("Mean", x, axes)), axes)
        if name == "Mean":
            counts = [ops.cast(self.tensor(x.sizes[axis]), "float32") for axis in axes]
            mean = self._reduce_rows("Sum", ops.cast(x, "float32"), axes) / math.prod(
                counts[1:], start=counts[0]
            )
            return ops.cast(mean, x.dtype) if "float" in x.dtype else mean
        reduction = "sum" if name == "Sum" else "max"
        rows = ops.cast(x, "int32") if reduction == "sum" and "float" not in x.dtype else x
        if axes[1:]:
            rows = getattr(ops, reduction)(rows, axis=axes[1:], keepdims=True)
        spec = self._spec(rows.dtype, (1, *rows.sizes[1:]))
        return self._graph.add("reduce_rows", [rows], [spec], reduction=reduction)[0]

    def create(self, name: str, arguments: dict[str, Any]) -> Any:
        """For a function of the backend that is given a size and no tracer."""
        if "x" in arguments:
            return getattr(ops, name)(**arguments | {"x": self.tensor(arguments["x"])})
        dtype = arguments["dtype"] or keras.config.floatx()
        if name in ("eye", "tri"):
            rows, columns = arguments["N"], arguments["N" if arguments["M"] is None else "M"]
            above = ops.arange(columns) - ops.expand_dims(ops.arange(rows), 1) - arguments["k"]
            return ops.cast(ops.equal(above, 0) if name == "eye" else ops.less_equal(above, 0), dtype)
        value = self.tensor(arguments["fill_value"] if name == "full" else float(name == "ones"))
        return self._broadcast(ops.cast(value, dtype), arguments["shape"])

    def draw(self, name: str, arguments: dict[str, Any]) -> Any:
        """For a function of keras.random. The numbers come from Octavo's seed."""
        if isinstance(arguments.get("seed"), int):
            raise UntraceableError("a number as a seed repeats the backend's own draw; use a SeedGenerator")
        if name == "dropout":
            x, rate = self.tensor(arguments["inputs"]), arguments["rate"]
            noise_shape = arguments["noise_shape"] or x.sizes
            own_sizes = x.sizes[x.ndim - len(noise_shape) :]
            sizes = [own if size is None else size for size, own in zip(noise_shape, own_sizes, strict=True)]
            return ops.where(self._random("uniform", sizes) >= rate, x / (1 - rate), 0)
        dtype = arguments.get("dtype") or keras.config.floatx()
        if name == "normal":
            drawn = self._random("normal", arguments["shape"]) * arguments["stddev"] + arguments["mean"]
        elif name in ("uniform", "randint"):
            span = self._random("uniform", arguments["shape"]) * (arguments["maxval"] - arguments["minval"])
            drawn = arguments["minval"] + (span if name == "uniform" else ops.floor(span))
        else:
            raise UntraceableError(
                f"keras.random.{name} is not supported, only normal, uniform, randint and dropout"
            )
        return ops.cast(drawn, dtype)

    def _random(self, distribution: str, sizes: Any) -> Tracer:
        return self._graph.add(distribution, [], [self._spec("float32", sizes)], shape=_as_tuple(sizes))[0]


def _sampled(structure: Any, sample: int) -> Any:
    def replace(leaf: Any) -> Any:
        if isinstance(leaf, Tracer):
            return keras.KerasTensor(leaf.spec.shapes[sample], leaf.dtype, name="sample")
        return leaf.samples[sample] if isinstance(leaf, Size) else leaf

    return with_leaves(structure, replace)


def _infer(function: Callable[..., Any], arguments: Any, sample: int) -> Any:
    sampled = _sampled(arguments, sample)

    def call(*tensors: Any) -> Any:
        """Numbers and constants stay as they are, as in the user's own call."""
        rest = iter(tensors)
        args, kwargs = with_leaves(
            sampled, lambda leaf: next(rest) if isinstance(leaf, keras.KerasTensor) else leaf
        )
        return function(*args, **kwargs)

    return internals.output_spec(call, *leaves_of(sampled, keras.KerasTensor))
