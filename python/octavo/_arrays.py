"""From whatever users hold to the arrays that the library can use in place."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_array(value: Any, what: str) -> Array:
    """Copies only if the layout or the dtype needs it. As in Keras on JAX, there are no 64-bit types."""
    if hasattr(value, "detach"):  # PyTorch gives NumPy only tensors on the host that need no gradient
        value = value.detach().cpu()
    array = np.asarray(value)
    if array.dtype in (np.bool_, np.uint8):
        dtype = array.dtype
    elif array.dtype.kind == "f" or array.dtype.name == "bfloat16":
        dtype = np.dtype(np.float32)
    elif array.dtype.kind in "iu":
        dtype = np.dtype(np.uint32 if array.dtype.kind == "u" and array.itemsize >= 4 else np.int32)
        _require_fit(array, dtype, what)
    else:
        raise TypeError(
            f"{what} must be a dense array of numbers, but it is a {type(value).__name__} "
            f"with dtype {array.dtype}; convert it to float32 or int32"
        )
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _require_fit(array: Array, dtype: np.dtype[Any], what: str) -> None:
    if array.itemsize <= 4 or array.size == 0:
        return
    for value in (int(array.min()), int(array.max())):
        if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise ValueError(
                f"{what} holds {value}, which does not fit in {dtype}; store it as a float, "
                "or renumber it if it is an id"
            )


def is_array(value: Any) -> bool:
    return hasattr(value, "shape")


def arrays_for(names: Sequence[str], value: Any, what: str) -> list[Array | None]:
    """One for each name, from an array, a list or a dict. What is left out is None."""
    if isinstance(value, Mapping):
        if unknown := [key for key in value if key not in names]:
            raise ValueError(f"{what} has the key {unknown[0]!r}, but the model's names are {list(names)}")
        items = [value.get(name) for name in names]
    elif isinstance(value, list | tuple) and (len(names) > 1 or (len(value) == 1 and is_array(value[0]))):
        items = list(value)
    elif isinstance(value, list | tuple) and value and is_array(value[0]) and value[0].shape:
        raise ValueError(f"{what} has {len(value)} arrays, but the model has only {list(names)}")
    else:
        items = [value]
    if len(items) != len(names):
        raise ValueError(
            f"{what} has {len(items)} array(s), but the model needs one for each of {list(names)}"
        )
    return [None if item is None else as_array(item, what) for item in items]
