"""PyTorch's common functions and tensor methods, on tracers."""

import math
import sys
from collections import namedtuple
from typing import Any

import keras
from keras import ops

from octavo._tracing import aliases
from octavo._tracing.aliases import (
    Alias,
    Table,
    along,
    as_list,
    cast_if_given,
    choose,
    dtype_name,
    filled,
    listed,
    plain,
    refuse,
)
from octavo._tracing.tracers import Size, Tracer

_Picked = namedtuple("_Picked", ("values", "indices"))
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim"}
_CASTS = {"float": "float32", "half": "float16", "bfloat16": "bfloat16", "int": "int32", "long": "int64"}


def _reduction(name: str) -> Alias:
    return lambda input, /, dim=None, keepdim=False, *, dtype=None: getattr(ops, name)(
        cast_if_given(input, dtype), axis=dim, keepdims=keepdim
    )


def _position(name: str) -> Alias:
    return lambda input, /, dim=None, keepdim=False: ops.cast(
        getattr(ops, name)(input, dim, keepdims=keepdim), "int64"
    )


def _extreme(name: str) -> Alias:
    def extreme(input: Any, /, dim: Any = None, keepdim: bool = False) -> Any:
        if dim is None:
            return getattr(ops, name)(input)
        if not isinstance(dim, int):  # it is a second tensor
            return getattr(ops, f"{name}imum")(input, dim)
        return _Picked(getattr(ops, name)(input, dim, keepdim), _position(f"arg{name}")(input, dim, keepdim))

    return extreme


def _variance(
    input: Any, /, dim: Any = None, unbiased: bool = True, keepdim: bool = False, *, correction: Any = None
) -> Any:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    count = math.prod(input.sizes if dim is None else [input.sizes[axis] for axis in as_list(dim)])
    lost = int(unbiased) if correction is None else correction
    return ops.var(input, dim, keepdim) * count / (count - lost)


def _deviation(input: Any, /, *args: Any, **kwargs: Any) -> Any:
    return ops.sqrt(_variance(input, *args, **kwargs))


def _expand(input: Any, /, *sizes: Any) -> Any:
    wanted = listed(sizes)
    own = (1,) * (len(wanted) - input.ndim) + input.sizes
    shape = [kept if size == -1 else size for size, kept in zip(wanted, own, strict=True)]
    return ops.broadcast_to(input, shape)


def _squeeze(input: Any, /, dim: Any = None) -> Any:
    axes = range(input.ndim) if dim is None else as_list(dim)
    single = [axis for axis in axes if input.spec.static_shape[axis] == 1]
    return ops.squeeze(input, single) if single else input


def _split(input: Any, /, split_size_or_sections: Any, dim: int = 0) -> Any:
    lengths = split_size_or_sections
    if isinstance(lengths, int):
        lengths = [min(lengths, input.sizes[dim] - start) for start in range(0, input.sizes[dim], lengths)]
    return tuple(aliases.split_into(input, list(lengths), dim))


def _gather(input: Any, /, dim: int, index: Any) -> Any:
    """The index may be shorter than the input on the other axes, and is not broadcast."""
    index = ops.convert_to_tensor(index)
    for axis, size in enumerate(ops.shape(index)):
        if axis != dim % input.ndim and isinstance(size, int):
            input = along(input, axis, slice(size))
    return ops.take_along_axis(input, index, dim)


def _top_k(input: Any, /, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not largest:
        values, indices = _top_k(aliases.in_reverse_order(input), k, dim)
        return _Picked(aliases.in_reverse_order(values), indices)
    values, indices = (ops.swapaxes(x, dim, -1) for x in ops.top_k(ops.swapaxes(input, dim, -1), k))
    return _Picked(values, ops.cast(indices, "int64"))


def _cast(dtype: str) -> Alias:
    return lambda input, /: ops.cast(input, dtype)


def _to(input: Any, /, *targets: Any, dtype: Any = None, non_blocking: bool = False) -> Any:
    """Each target is a device, a dtype or a tensor."""
    for target in targets:
        if hasattr(target, "dtype") or type(target).__name__ == "dtype":
            dtype = getattr(target, "dtype", target)
    return cast_if_given(input, dtype)


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    is_integral = all(isinstance(bound, int | Size) for bound in plain(bounds))
    return ops.arange(*plain(bounds), dtype=dtype_name(dtype or ("int32" if is_integral else "float32")))


def _full(size: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    return ops.broadcast_to(cast_if_given(ops.convert_to_tensor(fill_value), dtype), list(size))


def _pad(x: Any, /, pad: Any, mode: str, value: Any) -> Any:
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    mode = choose("mode", mode, {"constant": "constant", "reflect": "reflect"})
    return ops.pad(x, widths, mode, value or None)


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _layer_norm(x: Any, /, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    axes = list(range(-len(normalized_shape), 0))
    centred = x - ops.mean(x, axes, keepdims=True)
    return _affine(centred * ops.rsqrt(ops.var(x, axes, keepdims=True) + eps), weight, bias)


def _normalize(x: Any, /, p: float = 2, dim: int = 1, eps: float = 1e-12) -> Any:
    return x / ops.maximum(aliases.vector_norm(x, p, dim, keepdims=True), eps)


def _softmax(name: str) -> Alias:
    def softmax(input: Any, /, dim: int | None, dtype: Any = None) -> Any:
        if dim is None:
            refuse(f"{name} without `dim`")
        return getattr(ops, name)(cast_if_given(input, dtype), dim)

    return softmax


def _reduced(losses: Any, reduction: str) -> Any:
    return choose("reduction", reduction, {"none": lambda x: x, "mean": ops.mean, "sum": ops.sum})(losses)


def _cross_entropy(x: Any, target: Any, /, ignore_index: int, reduction: str, label_smoothing: float) -> Any:
    axis = min(1, x.ndim - 1)
    logs, classes = ops.log_softmax(x, axis), x.sizes[axis]
    are_labels = "float" not in target.dtype
    shares = ops.one_hot(target, classes, axis=axis, dtype=x.dtype) if are_labels else target
    losses = -ops.sum((shares * (1 - label_smoothing) + label_smoothing / classes) * logs, axis)
    if not are_labels:
        return _reduced(losses, reduction)
    counted = ops.cast(ops.not_equal(target, ignore_index), x.dtype)
    if reduction == "mean":
        return ops.sum(losses * counted) / ops.sum(counted)
    return _reduced(losses * counted, reduction)


def _binary_cross_entropy(x: Any, y: Any, /, weight: Any, reduction: str) -> Any:
    logs = [ops.maximum(ops.log(share), -100.0) for share in (x, 1 - x)]
    return _reduced(_affine(-y * logs[0] - (1 - y) * logs[1], weight, None), reduction)


def _logit_cross_entropy(x: Any, y: Any, /, weight: Any, reduction: str, pos_weight: Any) -> Any:
    losses = (1 - y) * ops.softplus(x) + _affine(y * ops.softplus(-x), pos_weight, None)
    return _reduced(_affine(losses, weight, None), reduction)


def _like(draw: Alias) -> Alias:
    return lambda input, /, *, dtype=None: draw(input.sizes, dtype=dtype_name(dtype or input.dtype))


def _of_size(draw: Alias) -> Alias:
    return lambda *sizes, size=None, dtype=None: draw(listed(sizes, size), dtype=dtype_name(dtype))


# Each is a function, a method, or both.
_TENSORS: Table = {
    **aliases.unary(
        "abs negative sign square sqrt rsqrt reciprocal exp expm1 log log2 log10 log1p erf erfinv floor ceil",
        "round trunc sin cos tan sinh cosh tanh sigmoid relu logical_not isnan isinf isfinite",
        **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
        neg="negative",
        detach="stop_gradient",
    ),
    **aliases.binary(
        "add subtract multiply divide true_divide floor_divide maximum minimum matmul outer",
        "logical_and logical_or logical_xor",
        sub="subtract",
        mul="multiply",
        div="divide",
        remainder="mod",
        atan2="arctan2",
        mm="matmul",
        bmm="matmul",
        eq="equal",
        ne="not_equal",
        lt="less",
        le="less_equal",
        gt="greater",
        ge="greater_equal",
    ),
    "pow": lambda input, exponent, /: ops.power(input, exponent),
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "amax", "amin", "all", "any", "logsumexp")},
    **{name: _extreme(name) for name in ("max", "min")},
    **{name: _position(name) for name in ("argmax", "argmin")},
    **{name: _softmax(name) for name in ("softmax", "log_softmax")},
    "var": _variance,
    "std": _deviation,
    "norm": lambda input, /, p="fro", dim=None, keepdim=False: aliases.vector_norm(
        input, 2 if p == "fro" else p, dim, keepdim
    ),
    "cumsum": lambda input, /, dim: ops.cumsum(input, dim),
    "topk": _top_k,
    "clamp clip": aliases.clamp,
    "clamp_min": lambda input, min, /: ops.maximum(input, min),
    "masked_fill": lambda input, mask, value, /: ops.cast(ops.where(mask, value, input), input.dtype),
    "reshape view": lambda input, /, *sizes, shape=None: ops.reshape(input, listed(sizes, shape)),
    "view_as reshape_as": lambda input, other, /: ops.reshape(input, other.sizes),
    "flatten": lambda input, /, start_dim=0, end_dim=-1: aliases.merge_axes(input, start_dim, end_dim),
    "permute": lambda input, /, *axes, dims=None: ops.transpose(input, listed(axes, dims)),
    "transpose swapaxes": lambda input, /, dim0, dim1: ops.swapaxes(input, dim0, dim1),
    "t": lambda input, /: ops.transpose(input),
    "unsqueeze": lambda input, /, dim: ops.expand_dims(input, dim),
    "squeeze": _squeeze,
    "expand broadcast_to": _expand,
    "expand_as": lambda input, other, /: ops.broadcast_to(input, other.sizes),
    "repeat tile": lambda input, /, *sizes: ops.tile(input, listed(sizes)),
    "repeat_interleave": lambda input, /, repeats, dim=None: ops.repeat(input, plain(repeats), dim),
    "chunk": lambda input, /, chunks, dim=0: _split(input, -(-input.sizes[dim] // chunks), dim),
    "split": _split,
    "unbind": lambda input, /, dim=0: tuple(ops.unstack(input, axis=dim)),
    "gather": _gather,
    "index_select": lambda input, /, dim, index: ops.take(input, index, dim),
    "flip": lambda input, /, *axes, dims=None: ops.flip(input, listed(axes, dims)),
    "roll": lambda input, /, shifts, dims=None: ops.roll(input, shifts, dims),
    "tril": lambda input, /, diagonal=0: ops.tril(input, diagonal),
    "triu": lambda input, /, diagonal=0: ops.triu(input, diagonal),
    "numel": lambda input, /: math.prod(input.sizes),
    "clone contiguous cpu": lambda input, /: input,
}
_METHODS: Table = {
    **{name: _cast(dtype) for name, dtype in _CASTS.items()},
    "bool": _cast("bool"),
    "to": _to,
    "type": lambda input, /, dtype: ops.cast(input, dtype),
    "type_as": lambda input, other, /: ops.cast(input, other.dtype),
    "size": lambda input, /, dim=None: input.sizes if dim is None else input.sizes[dim],
    "dim": lambda input, /: input.ndim,
    "where": lambda input, condition, other, /: ops.where(condition, input, other),
    "new_zeros": lambda input, /, *size, dtype=None: filled(listed(size), 0, dtype or input.dtype),
    "new_ones": lambda input, /, *size, dtype=None: filled(listed(size), 1, dtype or input.dtype),
}
_FUNCTIONS: Table = {
    "cat concat concatenate": lambda tensors, dim=0: ops.concatenate(list(tensors), dim),
    "stack": lambda tensors, dim=0: ops.stack(list(tensors), dim),
    "where": lambda condition, input, other, /: ops.where(condition, input, other),
    "einsum": lambda equation, *operands: ops.einsum(equation, *keras.tree.flatten(operands)),
    "as_tensor": lambda data, /, dtype=None: cast_if_given(data, dtype),
    "tensor": lambda data, /, *, dtype=None: ops.stop_gradient(cast_if_given(data, dtype)),
    "zeros": lambda *sizes, size=None, dtype=None: filled(listed(sizes, size), 0, dtype),
    "ones": lambda *sizes, size=None, dtype=None: filled(listed(sizes, size), 1, dtype),
    "full": _full,
    "zeros_like": lambda input, /, *, dtype=None: cast_if_given(ops.zeros_like(input), dtype),
    "ones_like": lambda input, /, *, dtype=None: cast_if_given(ops.ones_like(input), dtype),
    "full_like": lambda input, fill_value, /, *, dtype=None: filled(
        input.sizes, fill_value, dtype or input.dtype
    ),
    "arange": _arange,
    "eye": lambda n, m=None, *, dtype=None: ops.eye(n, m, dtype=dtype_name(dtype)),
    "linalg.vector_norm": lambda x, /, ord=2, dim=None, keepdim=False: aliases.vector_norm(
        x, ord, dim, keepdim
    ),
    "Tensor.__getitem__": lambda input, /, key: input[key],
}
_NETWORKS: Table = {
    **aliases.unary(
        "relu relu6 selu silu softsign",
        logsigmoid="log_sigmoid",
        hardsigmoid="hard_sigmoid",
        hardswish="hard_silu",
        softplus="softplus",
    ),
    **{name: _softmax(name) for name in ("softmax", "log_softmax")},
    "gelu": lambda input, /, approximate="none": ops.gelu(
        input, choose("approximate", approximate, {"none": False, "tanh": True})
    ),
    "elu": lambda x, /, alpha: ops.elu(x, alpha),
    "leaky_relu": lambda x, /, negative_slope: ops.leaky_relu(x, negative_slope),
    "mish": lambda x, /: x * ops.tanh(ops.softplus(x)),
    "glu": lambda x, /, dim: ops.glu(x, dim),
    "linear": lambda input, weight, /, bias=None: _affine(input @ ops.transpose(weight), None, bias),
    "embedding": lambda ids, table, /: ops.take(table, ids, 0),
    "one_hot": lambda tensor, /, num_classes: (
        ops.one_hot(tensor, num_classes, dtype="int64") if num_classes > 0 else refuse("num_classes=-1")
    ),
    "pad": _pad,
    "layer_norm": _layer_norm,
    "normalize": _normalize,
    "cosine_similarity": lambda x1, x2, /, dim=1, eps=1e-8: ops.sum(
        math.prod(_normalize(ops.broadcast_to(x, (x1 + x2).sizes), 2, dim, eps) for x in (x1, x2)), dim
    ),
    "mse_loss": lambda x, y, /, reduction: _reduced(ops.square(x - y), reduction),
    "l1_loss": lambda x, y, /, reduction: _reduced(ops.abs(x - y), reduction),
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary_cross_entropy,
    "binary_cross_entropy_with_logits": _logit_cross_entropy,
}
_DRAWS: Table = {
    "randn": _of_size(keras.random.normal),
    "rand": _of_size(keras.random.uniform),
    "randn_like": _like(keras.random.normal),
    "rand_like": _like(keras.random.uniform),
    "randint": lambda *bounds, size=None, dtype="int64": keras.random.randint(
        size or bounds[-1], *(0, *(bounds if size else bounds[:-1]))[-2:], dtype_name(dtype)
    ),
    "nn.functional.dropout": lambda x, /, p, training: keras.random.dropout(x, p) if training else x,
}


def install(patches: Any, listener: Any) -> None:
    torch = sys.modules.get("torch")
    if torch is None:
        return
    known = aliases.Aliases(
        listener,
        labels=["device"],
        synonyms=_SYNONYMS,
        is_variable=lambda x: isinstance(x, torch.Tensor) and x.requires_grad,
    )
    known.add(torch, {**_TENSORS, **_FUNCTIONS})
    known.add(torch.Tensor, {**_TENSORS, **_METHODS})
    known.add(torch.nn.functional, _NETWORKS)
    known.add(torch, _DRAWS, are_draws=True)

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc,name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return known.route(function, *args, **kwargs or {})

    patches.enter_context(Mode())  # it holds for this thread alone
    for kind in (Tracer, Size):  # PyTorch checks the arguments' types before it asks the mode
        patches.set(kind, "__torch_function__", classmethod(lambda *args, **kwargs: NotImplemented))
    # That check fails where a free size is the first of several arguments.
    for name in ("zeros", "ones", "rand", "randn"):
        known.stand_in_for(patches, torch, name)
    for name in ("expand", "repeat", "reshape", "view"):
        known.stand_in_for(patches, torch.Tensor, name)
    if keras.backend.backend() == "torch":
        known.give_methods(patches, {**_TENSORS, **_METHODS})
        aliases.show_dtypes_as(patches, lambda name: getattr(torch, name))
        patches.set(Tracer, "device", torch.device("cpu"))
        patches.set(Tracer, "T", property(ops.transpose))
        patches.set(Tracer, "mT", property(lambda x: ops.swapaxes(x, -1, -2)))
