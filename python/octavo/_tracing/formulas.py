"""Operations written with others, where the library lacks one or takes only numbers as its options."""

from typing import Any

import keras
from keras import ops

from octavo._tracing.by_rows import as_tuple
from octavo._tracing.tracers import Tracer, UntraceableError, leaves_of

_WIDEST_BLUR = 8192  # pixels to each side


def _clip(x: Tracer, x_min: Any, x_max: Any) -> Any:
    raised = x if x_min is None else ops.maximum(x, x_min)
    return raised if x_max is None else ops.minimum(raised, x_max)


def _roll(x: Tracer, shift: Any, axis: Any) -> Any:
    if axis is None:
        return ops.reshape(_roll(ops.ravel(x), shift, 0), x.sizes)
    axes = as_tuple(axis)
    shifts = list(shift) if isinstance(shift, list | tuple) or shift.ndim else [shift]
    rolled = x
    for one, by in zip(axes, shifts * len(axes) if len(shifts) == 1 else shifts, strict=True):
        rolled = ops.take(rolled, ops.mod(ops.arange(x.sizes[one]) - by, x.sizes[one]), axis=one)
    return rolled


def _nan_to_num(x: Tracer, nan: Any, posinf: Any, neginf: Any) -> Any:
    result = ops.where(ops.isnan(x), nan, ops.nan_to_num(x))
    for bound, is_its_side in ((posinf, x > 0), (neginf, x < 0)):
        result = result if bound is None else ops.where(ops.isinf(x) & is_its_side, bound, result)
    return result


def _on_channels_last(formula: Any) -> Any:
    """The formula is given a batch of images."""

    def apply(x: Tracer, data_format: str | None, **options: Any) -> Any:
        axis = -3 if (data_format or keras.config.image_data_format()) == "channels_first" else -1
        images = ops.moveaxis(x if x.ndim == 4 else x[None], axis, -1)
        result = ops.moveaxis(formula(images, **options), -1, axis)
        return result if x.ndim == 4 else result[0]

    return apply


def _gaussian_blur(images: Tracer, kernel_size: Any, sigma: Any) -> Any:
    across, down = (
        ops.softmax(-0.5 * ops.square((ops.arange(size, dtype="float32") - (size - 1) / 2) / sigma[i]))
        for i, size in enumerate(kernel_size)
    )
    kernel = ops.tile(ops.outer(down, across)[..., None, None], (1, 1, images.sizes[-1], 1))
    return ops.depthwise_conv(images, ops.cast(kernel, images.dtype), 1, "same", "channels_last")


def _blurring_matrix(size: Any, sigma: Any) -> Any:
    """It stands for a kernel of about 6 sigmas, whose size may depend on the data."""

    def bell(offsets: Any) -> Any:
        is_inside = ops.abs(offsets) <= ops.floor(3 * sigma)
        return ops.where(is_inside, ops.exp(-0.5 * ops.square(offsets / sigma)), 0)

    places = ops.arange(size, dtype="float32")
    total = ops.sum(bell(ops.arange(-_WIDEST_BLUR, _WIDEST_BLUR + 1, dtype="float32")))
    return bell(places - ops.expand_dims(places, 1)) / total


def _elastic_transform(
    images: Tracer, alpha: Any, sigma: Any, interpolation: str, seed: Any, **fill: Any
) -> Any:
    noise = keras.random.normal((*images.sizes[:3], 2), stddev=sigma, seed=seed)
    down, across = (_blurring_matrix(size, sigma) for size in images.sizes[1:3])
    shifts = alpha * ops.einsum("bywc,wx->byxc", ops.einsum("bhwc,hy->bywc", noise, down), across)
    row, y, x, channel = ops.meshgrid(
        *(ops.arange(size, dtype="float32") for size in images.sizes), indexing="ij"
    )
    points = ops.stack([row, y + shifts[..., :1], x + shifts[..., 1:], channel])
    return ops.image.map_coordinates(images, points, int(interpolation == "bilinear"), **fill)


_ALWAYS: dict[str, Any] = {"ElasticTransform": _on_channels_last(_elastic_transform)}
_FOR_TENSOR_OPTIONS: dict[str, Any] = {
    "GaussianBlur": _on_channels_last(_gaussian_blur),
    "Clip": _clip,
    "Roll": _roll,
    "NanToNum": _nan_to_num,
    "LeakyRelu": lambda x, negative_slope: ops.where(x >= 0, x, negative_slope * x),
    "Elu": lambda x, alpha: ops.where(x > 0, x, alpha * ops.elu(x)),
    "Celu": lambda x, alpha: ops.relu(x) + alpha * ops.expm1(ops.minimum(x, 0) / alpha),
    "Squareplus": lambda x, b: (x + ops.sqrt(ops.square(x) + b)) / 2,
    "HardShrink": lambda x, threshold: ops.where(ops.abs(x) > threshold, x, 0),
    "SoftShrink": lambda x, threshold: ops.sign(x) * ops.relu(ops.abs(x) - threshold),
    "Threshold": lambda x, threshold, default_value: ops.where(x > threshold, x, default_value),
}


def find(name: str, options: dict[str, Any]) -> Any:
    """A function of the operand and the options, or None if the operation is recorded as it is."""
    if name in _ALWAYS or not leaves_of(options, Tracer):
        return _ALWAYS.get(name)
    if name not in _FOR_TENSOR_OPTIONS:
        raise UntraceableError(f"an option of keras.ops's {name} is a tensor; give it numbers")
    return _FOR_TENSOR_OPTIONS[name]
