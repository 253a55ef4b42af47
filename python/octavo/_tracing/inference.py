"""The dtypes and shapes of a call's results, by the rules of Keras's backend."""

from collections.abc import Callable
from typing import Any

import keras

from octavo import _keras_internals as internals
from octavo._copies import copy_with
from octavo._tracing.tracers import Size, Tracer, leaves_of, with_leaves

_MOST_REMEMBERED = 20_000
_remembered: dict[tuple[Any, ...], Any] = {}


def sampled(structure: Any, sample: int) -> Any:
    def replace(leaf: Any) -> Any:
        if isinstance(leaf, Tracer):
            return keras.KerasTensor(leaf.spec.shapes[sample], leaf.dtype, name="sample")
        return leaf.samples[sample] if isinstance(leaf, Size) else leaf

    return with_leaves(structure, replace)


def infer_call(function: Callable[..., Any], arguments: Any, sample: int) -> Any:
    given = sampled(arguments, sample)

    def call(*tensors: Any) -> Any:
        """Numbers and constants stay as they are, as in the user's own call."""
        rest = iter(tensors)
        args, kwargs = with_leaves(
            given, lambda leaf: next(rest) if isinstance(leaf, keras.KerasTensor) else leaf
        )
        return function(*args, **kwargs)

    return internals.output_spec(call, *leaves_of(given, keras.KerasTensor))


def infer_operation(operation: Any, options: dict[str, Any], arguments: Any, sample: int) -> Any:
    """Blocks and optimizers repeat the same few calls, and asking the backend takes milliseconds."""
    text = _text_of((options, arguments), sample)
    key = type(operation), keras.config.floatx(), text
    if key in _remembered:
        return _remembered[key]
    given = sampled(options, sample)
    if isinstance(given.get("axis"), list):  # an operation may keep one, which JAX then refuses
        given["axis"] = tuple(given["axis"])
    results = infer_call(copy_with(operation, **given).call, arguments, sample)
    if text and len(_remembered) < _MOST_REMEMBERED:
        _remembered[key] = results
    return results


def _text_of(structure: Any, sample: int) -> str | None:
    """None if an argument is more than its text says."""
    is_plain = True

    def described(leaf: Any) -> Any:
        nonlocal is_plain
        if isinstance(leaf, Tracer):
            return f"<{leaf.dtype}{leaf.spec.shapes[sample]}>"
        is_plain &= leaf is None or leaf is Ellipsis or isinstance(leaf, Size | str | int | float)
        return leaf.samples[sample] if isinstance(leaf, Size) else leaf

    text = with_leaves(structure, described)
    return repr(text) if is_plain else None
