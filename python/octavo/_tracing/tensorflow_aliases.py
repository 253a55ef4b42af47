"""TensorFlow's common functions, on tracers."""

import math
import sys
from collections import namedtuple
from typing import Any

import keras
from keras import ops

from octavo import _keras_internals as internals
from octavo._tracing import aliases
from octavo._tracing.aliases import (
    Alias,
    SizeVector,
    Table,
    along,
    as_list,
    cast_if_given,
    choose,
    dtype_name,
    filled,
    holds_sizes,
    plain,
    reduction,
    refuse,
)
from octavo._tracing.tracers import Size, Tracer, UntraceableError

_TopK = namedtuple("_TopK", ("values", "indices"))


class _TensorShape(tuple[Any, ...]):
    """As `tf.TensorShape`, but that a free size is one to compute with."""

    rank = ndims = property(len)

    def as_list(self) -> list[Any]:
        return list(self)

    def concatenate(self, other: Any) -> Any:
        return _TensorShape((*self, *as_list(other)))

    def is_compatible_with(self, other: Any) -> bool:
        pairs = [pair for pair in zip(self, other, strict=False) if all(type(size) is int for size in pair)]
        return len(self) == len(other) and all(ours == theirs for ours, theirs in pairs)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise UntraceableError(f"shapes {self} and {other} do not match")

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return _TensorShape(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> Any:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> Any:
        return _TensorShape((*as_list(other), *self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def _convert(value: Any, dtype: Any = None) -> Any:
    """Integers that are sizes stay so, because a shape cannot be taken from a tensor."""
    if dtype is None or dtype_name(dtype) in ("int32", "int64"):
        if isinstance(value, Size):
            return value
        if holds_sizes(sizes := plain(value)):
            return SizeVector(sizes)
    return cast_if_given(ops.convert_to_tensor(value), dtype)


def _concat(values: Any, axis: Any) -> Any:
    if all(holds_sizes(plain(value)) for value in values):
        return SizeVector(size for value in values for size in plain(value))
    return ops.concatenate([ops.convert_to_tensor(value) for value in values], plain(axis))


def _stack(values: Any, axis: int) -> Any:
    if holds_sizes(sizes := plain(values)):
        return SizeVector(sizes)
    return ops.stack([ops.convert_to_tensor(value) for value in values], axis)


def _unstack(value: Any, num: int | None, axis: int) -> Any:
    return list(value) if holds_sizes(value) else ops.unstack(ops.convert_to_tensor(value), num, axis)


def _product(input_tensor: Any, axis: Any, keepdims: bool) -> Any:
    if holds_sizes(input_tensor) and not keepdims:
        return math.prod(input_tensor)
    return ops.prod(ops.convert_to_tensor(input_tensor), plain(axis), keepdims)


def _split(x: Any, /, num_or_size_splits: Any, axis: int) -> Any:
    lengths = plain(num_or_size_splits)
    if isinstance(lengths, int):
        return list(ops.split(x, lengths, axis))
    rest = x.sizes[axis] - sum(lengths) - 1
    return aliases.split_into(x, [rest if length == -1 else length for length in lengths], axis)


def _slice(x: Any, /, begin: Any, size: Any) -> Any:
    bounds = zip(plain(begin), plain(size), strict=True)
    return x[tuple(slice(start, None if length == -1 else start + length) for start, length in bounds)]


def _pad(x: Any, /, paddings: Any, mode: str, constant_values: Any) -> Any:
    mode = mode.lower()
    return ops.pad(x, plain(paddings), mode, plain(constant_values) if mode == "constant" else None)


def _gather(x: Any, indices: Any, /, axis: int | None, batch_dims: int) -> Any:
    axis = (batch_dims if axis is None else plain(axis)) % x.ndim
    if batch_dims < 0:
        batch_dims += indices.ndim
    if batch_dims == 0:
        return ops.take(x, indices, axis)
    shared, picked = indices.sizes[:batch_dims], indices.sizes[batch_dims:]
    spread = (*shared, *[1] * (axis - batch_dims), math.prod(picked), *[1] * (x.ndim - axis - 1))
    taken = ops.take_along_axis(x, ops.reshape(indices, spread), axis)
    return ops.reshape(taken, (*x.sizes[:axis], *picked, *x.sizes[axis + 1 :]))


def _gather_nd(x: Any, indices: Any, /, batch_dims: int) -> Any:
    depth, flat = indices.sizes[-1], indices[..., 0]
    for place in range(1, depth):
        flat = flat * x.sizes[batch_dims + place] + indices[..., place]
    merged = aliases.merge_axes(x, batch_dims, batch_dims + depth - 1)
    return _gather(merged, flat, batch_dims, batch_dims)


def _range(start: Any, limit: Any, delta: Any, dtype: Any) -> Any:
    bounds = plain([0, start, delta] if limit is None else [start, limit, delta])
    is_integral = all(isinstance(bound, int | Size) for bound in bounds)
    return ops.arange(*bounds, dtype=dtype_name(dtype or ("int32" if is_integral else "float32")))


def _one_hot(x: Any, /, depth: Any, on_value: Any, off_value: Any, axis: int | None, dtype: Any) -> Any:
    hot = ops.one_hot(x, plain(depth), axis=-1 if axis is None else axis, dtype="float32")
    if on_value is not None or off_value is not None:
        on, off = 1 if on_value is None else on_value, 0 if off_value is None else off_value
        hot = ops.where(hot > 0, on, off)
    return cast_if_given(hot, dtype)


def _where(condition: Any, x: Any, y: Any, /) -> Any:
    return refuse("tf.where without x and y") if x is None else ops.where(condition, x, y)


def _eye(num_rows: Any, num_columns: Any, batch_shape: Any, dtype: Any) -> Any:
    eye = ops.convert_to_tensor(ops.eye(plain(num_rows), plain(num_columns), dtype=dtype_name(dtype)))
    return eye if batch_shape is None else ops.broadcast_to(eye, (*plain(batch_shape), *ops.shape(eye)))


def _matmul(a: Any, b: Any, /, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool) -> Any:
    a = ops.swapaxes(a, -1, -2) if transpose_a or adjoint_a else a
    return ops.matmul(a, ops.swapaxes(b, -1, -2) if transpose_b or adjoint_b else b)


def _band_part(x: Any, /, num_lower: Any, num_upper: Any) -> Any:
    above = ops.arange(x.sizes[-1]) - ops.expand_dims(ops.arange(x.sizes[-2]), 1)
    for distance, limit in ((-above, plain(num_lower)), (above, plain(num_upper))):
        if not isinstance(limit, int) or limit >= 0:
            x = ops.where((distance <= limit) | (limit < 0), x, ops.zeros_like(x))
    return x


def _norm(x: Any, /, ord: Any, axis: Any, keepdims: bool | None) -> Any:
    if ord in ("euclidean", "fro"):
        ord = 2
    elif isinstance(axis, list | tuple) and len(axis) > 1:
        refuse(f"a matrix norm of order {ord}")
    return aliases.vector_norm(x, ord, axis, bool(keepdims))


def _global_norm(t_list: Any) -> Any:
    return ops.sqrt(sum(ops.sum(ops.square(x)) for x in t_list if x is not None))


def _clip_by_norm(x: Any, clip_norm: Any, /, axes: Any) -> Any:
    squares = ops.sum(ops.square(x), plain(axes), keepdims=True)
    return x * clip_norm / ops.sqrt(ops.maximum(squares, clip_norm**2))  # the root of 0 has no gradient


def _clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any) -> Any:
    norm = _global_norm(t_list) if use_norm is None else use_norm
    scale = clip_norm / ops.maximum(norm, clip_norm) + (norm - norm)  # NaN if the norm is infinite
    return [None if x is None else x * scale for x in t_list], norm


def _cumulative(name: str, neutral: int) -> Alias:
    def accumulate(x: Any, /, axis: int, exclusive: bool, reverse: bool) -> Any:
        x = ops.flip(x, axis) if reverse else x
        if exclusive:
            first = ops.full_like(along(x, axis, slice(1)), neutral)
            x = ops.concatenate([first, along(x, axis, slice(-1))], axis)
        x = getattr(ops, name)(x, axis)
        return ops.flip(x, axis) if reverse else x

    return accumulate


def _position(name: str) -> Alias:
    return lambda x, /, axis, output_type: ops.cast(getattr(ops, name)(x, plain(axis) or 0), output_type)


def _ordered(x: Any, direction: str) -> Any:
    descends = choose("direction", direction, {"ASCENDING": False, "DESCENDING": True})
    return aliases.in_reverse_order(x) if descends else x


def _sequence_mask(lengths: Any, /, maxlen: Any, dtype: Any) -> Any:
    if maxlen is None:
        refuse("tf.sequence_mask without maxlen")
    return ops.cast(ops.less(ops.arange(plain(maxlen)), ops.expand_dims(lengths, -1)), dtype)


def _ensure_shape(x: Any, /, shape: Any) -> Any:
    _TensorShape(x.sizes).assert_is_compatible_with(plain(shape))
    return x


def _weighted_cross_entropy(labels: Any, logits: Any, pos_weight: Any, /) -> Any:
    return (1 - labels) * ops.softplus(logits) + pos_weight * labels * ops.softplus(-logits)


def _moments(x: Any, /, axes: Any, keepdims: bool) -> Any:
    return ops.mean(x, plain(axes), keepdims), ops.var(x, plain(axes), keepdims)


def _batch_normalization(x: Any, mean: Any, variance: Any, offset: Any, scale: Any, epsilon: Any, /) -> Any:
    normalized = (x - mean) * ops.rsqrt(variance + epsilon)
    return normalized * (1 if scale is None else scale) + (0 if offset is None else offset)


def _spatial(sizes: Any) -> tuple[int, ...]:
    """A window or a stride, which TensorFlow takes with or without the axes of the batch and the channels."""
    sizes = as_list(1 if sizes is None else sizes)
    if len(sizes) == 4 and (sizes[0], sizes[3]) != (1, 1):
        refuse("a window or a stride across rows or channels")
    return tuple(sizes[1:3] if len(sizes) == 4 else sizes * (2 // len(sizes)))


def _layout(padding: Any) -> dict[str, str]:
    padding = choose("padding", str(padding), {"SAME": "same", "VALID": "valid"})
    return {"padding": padding, "data_format": "channels_last"}


def _convolution(name: str) -> Alias:
    return lambda x, kernel, /, strides, padding, dilations: getattr(ops, name)(
        x, kernel, _spatial(strides), dilation_rate=_spatial(dilations), **_layout(padding)
    )


def _pool(name: str) -> Alias:
    return lambda x, /, ksize, strides, padding: getattr(ops, name)(
        x, _spatial(ksize), _spatial(strides), **_layout(padding)
    )


def _resize(x: Any, /, size: Any, method: str, antialias: bool) -> Any:
    method = choose("method", method, {"bilinear": "bilinear", "nearest": "nearest"})
    x = x if method == "nearest" else ops.cast(x, "float32")
    return ops.image.resize(x, tuple(plain(size)), method, antialias, data_format="channels_last")


def _grayscale(x: Any, /) -> Any:
    if "float" not in x.dtype:
        refuse("tf.image.rgb_to_grayscale of integers")
    return ops.sum(x * ops.convert_to_tensor([0.2989, 0.587, 0.114], x.dtype), -1, keepdims=True)


def _without_seed(seed: Any) -> None:
    if seed is not None:
        raise UntraceableError("Octavo's own seed decides the numbers; leave out `seed`")


def _bell(name: str) -> Alias:
    def draw(shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any) -> Any:
        _without_seed(seed)
        return getattr(keras.random, name)(plain(shape), mean, stddev, dtype_name(dtype))

    return draw


def _uniform(shape: Any, minval: Any, maxval: Any, dtype: Any, seed: Any) -> Any:
    _without_seed(seed)
    draw = keras.random.randint if "int" in dtype_name(dtype) else keras.random.uniform
    return draw(plain(shape), minval, 1 if maxval is None else maxval, dtype_name(dtype))


def _dropout(x: Any, rate: Any, /, noise_shape: Any, seed: Any) -> Any:
    _without_seed(seed)
    return keras.random.dropout(x, rate, plain(noise_shape))


_SHAPES: Table = {
    "shape": lambda x, /, out_type: SizeVector(x.sizes),
    "size": lambda x, /, out_type: math.prod(x.sizes),
    "rank": lambda x, /: x.ndim,
    "ensure_shape": _ensure_shape,
    "convert_to_tensor constant": _convert,
    "cast": lambda x, dtype: _convert(x, dtype),
    "identity": lambda input: _convert(input),
    "reshape": lambda x, /, shape: ops.reshape(x, as_list(shape)),
    "broadcast_to": lambda x, /, shape: ops.broadcast_to(x, plain(shape)),
    "transpose": lambda x, /, perm: ops.transpose(x, plain(perm)),
    "linalg.matrix_transpose": lambda x, /: ops.swapaxes(x, -1, -2),
    "expand_dims": lambda input, axis: (
        SizeVector([input]) if isinstance(input, Size) else ops.expand_dims(input, plain(axis))
    ),
    "squeeze": lambda x, /, axis: ops.squeeze(x, plain(axis)),
    "concat": _concat,
    "stack": _stack,
    "unstack": _unstack,
    "split": _split,
    "slice": _slice,
    "tile": lambda x, /, multiples: ops.tile(x, plain(multiples)),
    "repeat": lambda x, /, repeats, axis: ops.repeat(x, plain(repeats), axis),
    "pad": _pad,
    "reverse": lambda x, /, axis: ops.flip(x, plain(axis)),
    "roll": lambda x, /, shift, axis: ops.roll(x, plain(shift), plain(axis)),
    "gather": _gather,
    "gather_nd": _gather_nd,
    "nn.embedding_lookup": lambda x, ids, /: ops.take(x, ids, 0),
    "where": _where,
    "cond": lambda pred, /, true_fn, false_fn: ops.cond(pred, true_fn, false_fn),
    "while_loop": lambda cond, body, loop_vars, maximum_iterations: ops.while_loop(
        cond, body, loop_vars, maximum_iterations
    ),
    "map_fn": lambda fn, elems, fn_output_signature: ops.map(fn, elems),
    "stop_gradient": lambda x, /: ops.stop_gradient(x),
}
_VALUES: Table = {
    "zeros": lambda shape, dtype: filled(shape, 0, dtype),
    "ones": lambda shape, dtype: filled(shape, 1, dtype),
    "fill": lambda dims, value: ops.broadcast_to(ops.convert_to_tensor(value), plain(dims)),
    "zeros_like": lambda x, /, dtype: cast_if_given(ops.zeros_like(x), dtype),
    "ones_like": lambda x, /, dtype: cast_if_given(ops.ones_like(x), dtype),
    "eye": _eye,
    "range": _range,
    "one_hot": _one_hot,
    "sequence_mask": _sequence_mask,
}
_MATH: Table = {
    **aliases.unary(
        "abs negative sign square sqrt rsqrt reciprocal exp expm1 log log1p erf erfc erfinv floor ceil round",
        "sin cos tan sinh cosh tanh sigmoid log_sigmoid softplus logical_not",
        prefix="math.",
        **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
        **{f"is_{name}": f"is{name}" for name in ("nan", "inf", "finite")},
        rint="round",
    ),
    **aliases.binary(
        "add subtract multiply divide divide_no_nan maximum minimum logical_and logical_or logical_xor",
        "equal not_equal less less_equal greater greater_equal",
        prefix="math.",
        truediv="divide",
        floordiv="floor_divide",
        floormod="mod",
        pow="power",
        atan2="arctan2",
        scalar_mul="multiply",
    ),
    **{f"reduce_{name}": reduction(name) for name in ("sum", "max", "min", "all", "any", "logsumexp")},
    "reduce_mean": lambda x, /, axis, keepdims: ops.cast(reduction("mean")(x, axis, keepdims), x.dtype),
    "reduce_prod": _product,
    "math.reduce_variance": reduction("var"),
    "math.reduce_std": reduction("std"),
    "math.count_nonzero": lambda x, /, axis, keepdims, dtype: ops.cast(
        reduction("sum")(ops.cast(ops.cast(x, "bool"), "int32"), axis, keepdims), dtype
    ),
    "math.squared_difference": lambda x, y, /: ops.square(x - y),
    "math.multiply_no_nan": lambda x, y, /: ops.where(ops.equal(y, 0), 0, x) * y,
    "math.xlogy": lambda x, y, /: x * ops.log(ops.where(ops.equal(x, 0), 1, y)),
    "add_n": lambda inputs: sum(inputs[1:], start=ops.convert_to_tensor(inputs[0])),
    "argmax": _position("argmax"),
    "argmin": _position("argmin"),
    "cumsum": _cumulative("cumsum", 0),
    "math.cumprod": _cumulative("cumprod", 1),
    "math.top_k": lambda x, /, k, sorted: _TopK(*ops.top_k(x, plain(k), sorted)),
    "sort": lambda x, /, axis, direction: _ordered(ops.sort(_ordered(x, direction), axis), direction),
    "argsort": lambda x, /, axis, direction, stable: ops.argsort(_ordered(x, direction), axis),
    "clip_by_value": lambda x, low, high, /: ops.maximum(ops.minimum(x, high), low),
    "clip_by_norm": _clip_by_norm,
    "clip_by_global_norm": _clip_by_global_norm,
    "linalg.global_norm": _global_norm,
    "norm": _norm,
    "math.l2_normalize": lambda x, /, axis, epsilon: (
        x * ops.rsqrt(ops.maximum(ops.sum(ops.square(x), plain(axis), keepdims=True), epsilon))
    ),
    "matmul": _matmul,
    "linalg.matvec": lambda a, b, /, transpose_a: _matmul(a, b[..., None], transpose_a, *[False] * 3)[..., 0],
    "einsum": lambda equation, *inputs: ops.einsum(equation, *inputs),
    "tensordot": lambda a, b, /, axes: ops.tensordot(a, b, plain(axes)),
    "linalg.band_part": _band_part,
    "linalg.diag_part": lambda x, /: ops.diagonal(x, 0, -2, -1),
    "linalg.diag": lambda x, /: ops.where(ops.eye(x.sizes[-1]) > 0, x[..., None], 0),
    "linalg.trace": lambda x, /: ops.sum(ops.diagonal(x, 0, -2, -1), -1),
}
_NETWORKS: Table = {
    **aliases.unary("relu relu6 elu selu softsign", prefix="nn."),
    "nn.silu": lambda x, beta, /: x * ops.sigmoid(beta * x),
    "nn.gelu": lambda x, /, approximate: ops.gelu(x, approximate),
    "nn.leaky_relu": lambda x, /, alpha: ops.leaky_relu(x, plain(alpha)),
    "nn.softmax": lambda x, /, axis: ops.softmax(x, -1 if axis is None else axis),
    "nn.log_softmax": lambda x, /, axis: ops.log_softmax(x, -1 if axis is None else axis),
    "nn.bias_add": lambda x, bias, /: x + bias,
    "nn.l2_loss": lambda x, /: ops.sum(ops.square(x)) / 2,
    "nn.moments": _moments,
    "nn.batch_normalization": _batch_normalization,
    "nn.sigmoid_cross_entropy_with_logits": lambda y, logits, /: _weighted_cross_entropy(y, logits, 1),
    "nn.weighted_cross_entropy_with_logits": _weighted_cross_entropy,
    "nn.softmax_cross_entropy_with_logits": lambda y, logits, /, axis: (
        -ops.sum(y * ops.log_softmax(logits, axis), axis)
    ),
    "nn.sparse_softmax_cross_entropy_with_logits": lambda y, logits, /: ops.sparse_categorical_crossentropy(
        y, logits, from_logits=True
    ),
    "nn.conv2d": _convolution("conv"),
    "nn.depthwise_conv2d": _convolution("depthwise_conv"),
    "nn.max_pool nn.max_pool2d": _pool("max_pool"),
    "nn.avg_pool nn.avg_pool2d": _pool("average_pool"),
    "nn.depth_to_space": lambda x, /, block_size: ops.depth_to_space(x, block_size, "channels_last"),
    "nn.space_to_depth": lambda x, /, block_size: ops.space_to_depth(x, block_size, "channels_last"),
}
_IMAGES: Table = {
    "image.resize": _resize,
    "image.flip_left_right": lambda x, /: ops.flip(x, -2),
    "image.flip_up_down": lambda x, /: ops.flip(x, -3),
    "image.transpose": lambda x, /: ops.swapaxes(x, -3, -2),
    "image.rot90": lambda x, /, k: ops.rot90(x, k, (x.ndim - 3, x.ndim - 2)),
    "image.rgb_to_grayscale": _grayscale,
    "image.grayscale_to_rgb": lambda x, /: ops.repeat(x, 3, -1),
    "image.crop_to_bounding_box": lambda x, /, offset_height, offset_width, target_height, target_width: x[
        ..., offset_height : offset_height + target_height, offset_width : offset_width + target_width, :
    ],
    "image.extract_patches": lambda x, /, sizes, strides, rates, padding: ops.image.extract_patches(
        x, _spatial(sizes), _spatial(strides), _spatial(rates), **_layout(padding)
    ),
    "image.total_variation": lambda x, /: sum(
        ops.sum(ops.abs(ops.diff(x, axis=axis)), (-3, -2, -1)) for axis in (-3, -2)
    ),
}
_DRAWS: Table = {
    "random.normal": _bell("normal"),
    "random.truncated_normal": _bell("truncated_normal"),
    "random.uniform": _uniform,
    "nn.dropout": _dropout,
}
# The other functions of tf.keras.backend are calls of TensorFlow's. These would pick a seed with NumPy.
_LEGACY_DRAWS: Table = {
    "random_normal": _bell("normal"),
    "random_uniform": _uniform,
    "dropout": _dropout,
}


def install(patches: Any, listener: Any) -> None:
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return
    known = aliases.Aliases(listener, labels=["name"], is_variable=lambda x: isinstance(x, tf.Variable))
    for table in (_SHAPES, _VALUES, _MATH, _NETWORKS, _IMAGES):
        known.add(tf, table)
    known.add(tf, _DRAWS, are_draws=True)
    namespaces = [tf, tf.math, tf.nn, tf.linalg, tf.random, tf.image, tf.dtypes]
    if legacy := sys.modules.get("keras._tf_keras.keras.backend"):
        known.add(legacy, _LEGACY_DRAWS, are_draws=True)
        namespaces.append(legacy)
    known.stand_in(patches, namespaces)
    _catch_kept_functions(patches, known, tf)
    patches.replace(
        tf.__internal__.function.Function, "__call__", lambda self, *a, **k: self.python_function(*a, **k)
    )
    if keras.backend.backend() == "tensorflow":
        _pose_as_tensors(patches, listener, tf)


def _catch_kept_functions(patches: Any, known: aliases.Aliases, tf: Any) -> None:
    """A function that an object has kept fails on a tracer, and TensorFlow then asks its dispatchers."""

    class Dispatcher(tf.__internal__.dispatch.GlobalOpDispatcher):  # type: ignore[misc,name-defined]
        def handle(self, op: Any, args: Any, kwargs: Any) -> Any:
            return known.call(op, args, kwargs) if known.takes(op, args, kwargs) else self.NOT_SUPPORTED

    dispatch = sys.modules["tensorflow.python.util.dispatch"]
    dispatcher = Dispatcher()
    dispatcher.register()
    patches.callback(dispatch._GLOBAL_DISPATCHERS.remove, dispatcher)


def _pose_as_tensors(patches: Any, listener: Any, tf: Any) -> None:
    plain_shape = Tracer.shape_for

    def shape_for(tracer: Tracer, caller: Any) -> Any:
        shape = plain_shape(tracer, caller)
        return _TensorShape(shape) if aliases.sees_framework(caller) else shape

    aliases.show_dtypes_as(patches, tf.as_dtype)
    patches.set(Tracer, "shape_for", shape_for)
    patches.set(Tracer, "get_shape", lambda tracer: _TensorShape(tracer.sizes))
    patches.set(Tracer, "set_shape", _ensure_shape)
    patches.replace(
        internals.variable_class(), "__tf_tensor__", lambda self, *a, **k: listener.read(self).__tf_tensor__()
    )
