"""The operations that see the batch size or all the rows, and that replicas can share all the same."""

import math
from typing import TYPE_CHECKING, Any

import keras
from keras import ops

from octavo._tracing.tracers import Size, Spec, Tracer, UntraceableError, leaves_of

if TYPE_CHECKING:
    from octavo._tracing.recorder import Recorder

_REDUCTIONS = ("Sum", "Mean", "Var", "Std", "Max", "Amax", "Min", "Amin")


def as_tuple(sizes: Any) -> tuple[Any, ...]:
    if hasattr(sizes, "as_list"):
        sizes = sizes.as_list()
    elif not isinstance(sizes, Tracer) and hasattr(sizes, "dtype"):
        sizes = ops.convert_to_numpy(sizes).tolist()
    return tuple(sizes) if isinstance(sizes, list | tuple) else (sizes,)


def _follows_batch(size: Any) -> bool:
    return isinstance(size, Size) and size.follows_batch


def is_whole_shape(sizes: tuple[Any, ...]) -> bool:
    """Whether a replica's own rows would give the wrong sizes."""
    return any(
        _follows_batch(size) and (axis > 0 or not size.is_proportional) for axis, size in enumerate(sizes)
    )


def _counts_rows_of(x: Any, count: Any) -> bool:
    is_row_count = _follows_batch(count) and count.is_proportional
    return (
        is_row_count and isinstance(x, Tracer) and count.samples == tuple(shape[0] for shape in x.spec.shapes)
    )


def rewrite(recorder: "Recorder", name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """It gives None for an operation that is recorded as it is, perhaps with other options."""
    if name in ("ConvertToTensor", "Cast"):
        x = recorder.tensor(args[0])
        if options["dtype"] in (None, x.dtype):
            return x
        return None if name == "Cast" and x is args[0] else ops.cast(x, options["dtype"])
    if name in ("OneHot", "MultiHot") and keras.backend.backend() == "jax":
        return _encode_floats(name, recorder.tensor(args[0]), options)
    if name in _REDUCTIONS and isinstance(args[0], list | tuple):
        return getattr(ops, name.lower())(recorder.tensor(args[0]), **options)
    if name == "Ndim":
        return recorder.tensor(args[0]).ndim
    if name == "Size":
        return recorder.tensor(math.prod(recorder.tensor(args[0]).sizes))
    if name == "Reshape":
        return _reshape(recorder, recorder.tensor(args[0]), as_tuple(options["newshape"]))
    if name == "BroadcastTo":
        return broadcast(recorder, recorder.tensor(args[0]), options["shape"])
    if name in ("Tile", "Repeat") and any(size.follows_batch for size in leaves_of(options, Size)):
        return _copy_for_each_row(recorder, recorder.tensor(args[0]), options)
    if name == "Slice" and _counts_rows_of(args[0], options["shape"][0]):
        options["shape"] = (-1, *options["shape"][1:])
    if name in _REDUCTIONS:
        return _reduce(recorder, name, recorder.tensor(args[0]), options)
    return None


def spread_over_scores(value: Any, query: Any) -> Any:
    """Keras keeps the batch first in a mask or a bias that lacks the axis of heads or of queries."""
    while isinstance(value, Tracer) and value.is_batch and value.ndim < 4:
        has_heads = value.ndim == 3 and value.spec.static_shape[1] == query.shape[2]
        value = ops.expand_dims(value, 2 if has_heads else 1)
    return value


def _encode_floats(name: str, x: Tracer, options: dict[str, Any]) -> Any:
    """JAX matches no class to a fraction, where the library and the other backends round it."""
    if "float" not in x.dtype:
        return None
    ids = ops.cast(ops.where(ops.floor(x) == x, x, options["num_classes"]), "int32")
    return (ops.one_hot if name == "OneHot" else ops.multi_hot)(ids, **options)


def _reduce(recorder: "Recorder", name: str, x: Tracer, options: dict[str, Any]) -> Any:
    reduce, axis, keepdims = getattr(ops, name.lower()), options["axis"], options["keepdims"]
    if options.get("initial") is not None:
        return (ops.maximum if name == "Max" else ops.minimum)(reduce(x, axis, keepdims), options["initial"])
    axes = sorted(one % max(x.ndim, 1) for one in (range(x.ndim) if axis is None else as_tuple(axis)))
    if not axes:
        return reduce(ops.expand_dims(x, -1), -1)
    if not x.is_batch or axes[0] != 0:
        return None
    kept = _reduce_rows(recorder, name, x, axes)
    return kept if keepdims else ops.squeeze(kept, axes)


def _reshape(recorder: "Recorder", x: Tracer, sizes: tuple[Any, ...]) -> Tracer:
    shapes = []
    for old, new in zip(x.spec.shapes, recorder.graph.spec_of(x.dtype, sizes).shapes, strict=True):
        known = math.prod(size for size in new if size != -1)
        shapes.append(tuple(math.prod(old) // max(known, 1) if size == -1 else size for size in new))
        if math.prod(shapes[-1]) != math.prod(old):
            raise UntraceableError(f"shape {old} cannot become {new}; take sizes from keras.ops.shape")
    spec = Spec(x.dtype, tuple(shapes))
    return recorder.graph.add("reshape", [x], [spec], shape=sizes, whole=is_whole_shape(sizes))[0]


def broadcast(recorder: "Recorder", x: Tracer, sizes: Any) -> Tracer:
    sizes = as_tuple(sizes)
    if len(sizes) == x.ndim:  # Keras's own layers know a size that varies as None
        sizes = tuple(own if size is None else size for size, own in zip(sizes, x.sizes, strict=True))
    spec = recorder.graph.spec_of(x.dtype, sizes)
    return recorder.graph.add("broadcast", [x], [spec], shape=sizes, whole=is_whole_shape(sizes))[0]


def _copy_for_each_row(recorder: "Recorder", x: Tracer, options: dict[str, Any]) -> Tracer | None:
    """A tile or a repeat of one row, whose first count is the batch size."""
    rows, *others = as_tuple(options["repeats"])
    is_tile = "axis" not in options
    is_first = len(others) + 1 == x.ndim if is_tile else options["axis"] == 0
    if not is_first or x.spec.static_shape[:1] != (1,) or any(map(_follows_batch, others)):
        return None
    row = ops.tile(x, (1, *others)) if is_tile else x
    return broadcast(recorder, row, (rows, *row.sizes[1:]))


def _reduce_rows(recorder: "Recorder", name: str, x: Tracer, axes: list[int]) -> Any:
    """The axes stay, with size 1."""

    def reduce(how: str, values: Any) -> Any:
        return _reduce_rows(recorder, how, values, axes)

    if name in ("Min", "Amin"):
        return ops.cast(-reduce("Max", -ops.cast(x, "float32")), x.dtype)
    if name == "Std":
        return ops.sqrt(reduce("Var", x))
    if name == "Var":
        return reduce("Mean", ops.square(x - reduce("Mean", x)))
    if name == "Mean":
        counts = [ops.cast(recorder.tensor(x.sizes[axis]), "float32") for axis in axes]
        mean = reduce("Sum", ops.cast(x, "float32")) / math.prod(counts[1:], start=counts[0])
        return ops.cast(mean, x.dtype) if "float" in x.dtype else mean
    reduction = "sum" if name == "Sum" else "max"
    rows = ops.cast(x, "int32") if reduction == "sum" and "float" not in x.dtype else x
    if axes[1:]:
        rows = getattr(ops, reduction)(rows, axis=axes[1:], keepdims=True)
    spec = recorder.graph.spec_of(rows.dtype, (1, *rows.sizes[1:]))
    return recorder.graph.add("reduce_rows", [rows], [spec], reduction=reduction)[0]


def create(recorder: "Recorder", name: str, arguments: dict[str, Any]) -> Any:
    """For a function of the backend that is given a size and no tracer."""
    if "x" in arguments:
        return getattr(ops, name)(**arguments | {"x": recorder.tensor(arguments["x"])})
    dtype = arguments["dtype"] or keras.config.floatx()
    if name in ("eye", "identity", "tri"):
        rows = arguments.get("N", arguments.get("n"))
        columns = rows if arguments.get("M") is None else arguments["M"]
        above = ops.arange(columns) - ops.expand_dims(ops.arange(rows), 1) - arguments.get("k", 0)
        return ops.cast(ops.less_equal(above, 0) if name == "tri" else ops.equal(above, 0), dtype)
    value = recorder.tensor(arguments["fill_value"] if name == "full" else float(name == "ones"))
    return broadcast(recorder, ops.cast(value, dtype), arguments["shape"])
