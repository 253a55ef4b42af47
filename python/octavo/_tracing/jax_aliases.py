"""The common functions of jax.numpy and jax.nn, and the methods of JAX's arrays, on tracers."""

import sys
from typing import Any

import keras
from keras import ops

from octavo._tracing import aliases
from octavo._tracing.aliases import Table, as_list, cast_if_given, filled, plain, reduction, refuse
from octavo._tracing.tracers import Tracer

_REDUCTIONS = ("sum", "mean", "prod", "max", "min", "var", "std", "all", "any", "argmax", "argmin")


def _method_reduction(name: str) -> Any:
    """The argument after `axis` is not `keepdims`."""
    return lambda x, /, axis=None, *, keepdims=False: reduction(name)(x, axis, keepdims)


_NUMPY: Table = {
    **aliases.unary(
        "abs absolute negative sign square sqrt reciprocal exp expm1 log log2 log10 log1p floor ceil round",
        "sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh",
        "logical_not isnan isinf isfinite ravel",
    ),
    **aliases.binary(
        "add subtract multiply divide true_divide floor_divide mod power maximum minimum arctan2 logaddexp",
        "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
        "matmul dot outer",
    ),
    **{name: reduction(name) for name in _REDUCTIONS},
    "array asarray": lambda x, /, dtype: cast_if_given(x, dtype),
    "clip": aliases.clamp,
    "where": lambda mask, x, y, /: refuse("`where` without x and y") if x is None else ops.where(mask, x, y),
    "einsum": lambda subscripts, *operands: ops.einsum(subscripts, *operands),
    "tensordot": lambda a, b, /, axes: ops.tensordot(a, b, axes),
    "cumsum": lambda x, /, axis: ops.cumsum(x, axis),
    "reshape": lambda x, /, shape: ops.reshape(x, as_list(shape)),
    "broadcast_to": lambda x, /, shape: ops.broadcast_to(x, as_list(shape)),
    "transpose": lambda x, /, axes: ops.transpose(x, axes),
    "swapaxes": lambda x, /, axis1, axis2: ops.swapaxes(x, axis1, axis2),
    "moveaxis": lambda x, /, source, destination: ops.moveaxis(x, source, destination),
    "expand_dims": lambda x, /, axis: ops.expand_dims(x, axis),
    "squeeze": lambda x, /, axis: ops.squeeze(x, axis),
    "concatenate": lambda arrays, axis: ops.concatenate(list(arrays), axis),
    "stack": lambda arrays, axis: ops.stack(list(arrays), axis),
    "split": lambda x, /, indices_or_sections, axis: ops.split(x, plain(indices_or_sections), axis),
    "tile": lambda x, /, reps: ops.tile(x, as_list(reps)),
    "repeat": lambda x, /, repeats, axis: ops.repeat(x, plain(repeats), axis),
    "flip": lambda x, /, axis: ops.flip(x, axis),
    "roll": lambda x, /, shift, axis: ops.roll(x, shift, axis),
    "pad": lambda x, /, pad_width, mode="constant", *, constant_values=None: ops.pad(
        x, plain(pad_width), mode, constant_values
    ),
    "take": lambda x, indices, /, axis: ops.take(x, indices, axis),
    "take_along_axis": lambda x, indices, /, axis: ops.take_along_axis(x, indices, axis),
    "tril": lambda x, /, k: ops.tril(x, k),
    "triu": lambda x, /, k: ops.triu(x, k),
    "zeros": lambda shape, dtype: filled(shape, 0, dtype),
    "ones": lambda shape, dtype: filled(shape, 1, dtype),
    "zeros_like": lambda x, /, dtype: cast_if_given(ops.zeros_like(x), dtype),
    "ones_like": lambda x, /, dtype: cast_if_given(ops.ones_like(x), dtype),
    "arange": lambda start, stop, step, dtype: ops.arange(start, stop, step, dtype),
}
_OTHERS: Table = {
    **aliases.unary(
        "relu relu6 selu silu sigmoid log_sigmoid softplus hard_sigmoid hard_silu hard_tanh",
        prefix="nn.",
        soft_sign="softsign",
    ),
    **aliases.unary("rsqrt erf", prefix="lax."),
    "nn.elu": lambda x, /, alpha: ops.elu(x, alpha),
    "nn.gelu": lambda x, /, approximate: ops.gelu(x, approximate),
    "nn.leaky_relu": lambda x, /, negative_slope: ops.leaky_relu(x, negative_slope),
    "nn.softmax": lambda x, /, axis: ops.softmax(x, axis),
    "nn.log_softmax": lambda x, /, axis: ops.log_softmax(x, axis),
    "nn.logsumexp": reduction("logsumexp"),
    "nn.one_hot": lambda x, /, num_classes, dtype, axis: ops.one_hot(x, num_classes, axis, dtype),
    "image.scale_and_translate": lambda x, /, shape, spatial_dims, scale, translation, method, antialias: (
        ops.image.scale_and_translate(x, shape, scale, translation, spatial_dims, method, antialias)
    ),
    "lax.stop_gradient": lambda x: keras.tree.map_structure(ops.stop_gradient, x),
}
_METHODS: Table = {
    **{name: _method_reduction(name) for name in _REDUCTIONS},
    "astype": lambda x, /, dtype: ops.cast(x, dtype),
    "reshape": lambda x, /, *shape: ops.reshape(x, aliases.listed(shape)),
    "transpose": lambda x, /, *axes: ops.transpose(x, aliases.listed(axes) or None),
    "swapaxes": _NUMPY["swapaxes"],
    "flatten ravel": _NUMPY["ravel"],
    "clip": aliases.clamp,
}


def install(patches: Any, listener: Any) -> None:
    jax = sys.modules.get("jax")
    if jax is None:
        return
    known = aliases.Aliases(listener)
    known.add(jax.numpy, _NUMPY)
    known.add(jax, _OTHERS)
    known.stand_in(patches, [jax.numpy, jax.nn, jax.lax, jax.image])
    if keras.backend.backend() == "jax":
        known.give_methods(patches, _METHODS)
        patches.set(Tracer, "T", property(ops.transpose))
