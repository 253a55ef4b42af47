"""From whatever users hold to the arrays that the library can use in place."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_array(value: Any, what: str) -> Array:
    """Copies only if the layout or the dtype needs it. As in Keras on JAX, there are no 64-bit types."""
    if hasattr(value, "detach"):  # PyTorch gives NumPy only tensors on the host that need no gradient
        value = value.detach().cpu()
    array = _dense(value)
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


def as_input(value: Any, what: str, takes_wide_integers: bool = False) -> Array:
    """An input may also be strings, which become an array of objects."""
    if _starts_with_text(value):
        return as_strings(value, what)
    if hasattr(value, "detach"):
        return as_array(value, what)
    array = _dense(value)
    if array.dtype.kind in "UST" or (array.dtype.kind == "O" and any(map(_is_text, array.flat))):
        return as_strings(array, what)
    if takes_wide_integers and array.dtype.kind in "iu" and not np.array_equal(array, array.astype(np.int32)):
        return array.astype(np.int64).astype(str).astype(object)
    return as_array(array if array.dtype.kind != "O" else value, what)


def with_nan_for_gaps(column: Any, as_floats: bool) -> Any:
    """A column of numbers may have None or pandas's NA, and for an input of floats, integers of any size."""
    if hasattr(column, "detach"):
        return column
    array = np.asarray(column)
    if array.dtype.kind == "O" and not any(map(_is_text, array.flat)):
        return np.reshape([np.nan if _is_missing(item) else float(item) for item in array.flat], array.shape)
    return (
        array.astype(np.float32) if as_floats and array.dtype.kind in "iu" and array.itemsize > 4 else array
    )


def dtype_name(array: Array) -> str:
    """As Keras has it."""
    return "string" if array.dtype.hasobject else array.dtype.name


def _is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


def _starts_with_text(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and (_is_text(value[0]) or _starts_with_text(value[0]))
    )


def _is_missing(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float | np.floating) and bool(np.isnan(item)))
    )


def _objects(value: Any) -> Array:
    """NumPy's own strings are all as wide as the longest, drop zero bytes, and spell NaN out."""
    return (
        np.array(value, object)
        if isinstance(value, list | tuple)
        else _dense(value).astype(object, copy=False)
    )


def may_be_strings(value: Any) -> bool:
    """Whether it starts with a string, after any missing values, or has nothing else."""
    if hasattr(value, "detach"):
        return False
    items = _objects(value) if isinstance(value, list | tuple) else _dense(value)
    return _is_text(next((item for item in items.flat if not _is_missing(item)), ""))


def as_strings(value: Any, what: str) -> Array:
    """A missing text is the empty one, as in a CSV file."""
    array = _objects(value)
    if all(issubclass(kind, str | bytes) for kind in set(map(type, array.flat))):
        return array
    filled = array.copy()
    for index, item in np.ndenumerate(array):
        if _is_missing(item):
            filled[index] = ""
        elif not _is_text(item):
            raise TypeError(
                f"{what} must be a dense array of numbers or of strings, but it has both strings and "
                f"{item!r:.40}; give each kind an input of its own"
            )
    return filled


def _dense(value: Any) -> Array:
    if hasattr(value, "toarray"):  # SciPy's sparse matrices
        return np.asarray(value.toarray())
    if not hasattr(value, "iloc"):
        return np.asarray(value)
    table = value.to_frame() if value.ndim == 1 else value  # Keras takes a Series as one column
    kinds = {dtype.kind for dtype in table.dtypes}
    if not kinds <= set("biuf"):
        return np.asarray(table)
    return np.asarray(table.to_numpy("float32" if "f" in kinds else "bool" if kinds == {"b"} else "int64"))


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


def holds_arrays(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_arrays, value))
    return isinstance(value, Mapping) or (is_array(value) and len(value.shape) > 0)


def _holds_parts(value: Any) -> bool:
    """As opposed to a list of numbers, or of rows."""
    if not isinstance(value, list | tuple):
        return isinstance(value, Mapping)
    if isinstance(value, tuple) and any(isinstance(item, list) for item in value):
        return True
    return any(
        item is None or _holds_parts(item) or (is_array(item) and len(item.shape) > 0) for item in value[:3]
    )


def is_nested(value: Any) -> bool:
    """Whether it has lists or dicts of arrays inside it."""
    return _holds_parts(value) and any(
        map(_holds_parts, value.values() if isinstance(value, Mapping) else value)
    )


def map_arrays(value: Any, function: Callable[[Array], Any], most_rows: int | None = None) -> Any:
    """As Keras hands them to a step, lists become tuples."""
    if isinstance(value, Mapping):
        kind = OrderedDict if isinstance(value, OrderedDict) else dict
        return kind((key, map_arrays(item, function, most_rows)) for key, item in value.items())
    if _holds_parts(value):
        return tuple(map_arrays(item, function, most_rows) for item in value)
    if value is None:
        return None
    if most_rows is not None and not hasattr(value, "toarray"):
        value = getattr(value, "iloc", value)[:most_rows]
    value = value.tocsr()[:most_rows] if hasattr(value, "tocsr") else value
    return function(_as_part(value, is_example=most_rows is not None))


def _as_part(value: Any, is_example: bool) -> Array:
    """Integers beyond 32 bits are for the model to take or refuse. Of an example, only the form counts."""
    if "int64" not in str(getattr(value, "dtype", "")) or hasattr(value, "detach"):
        return as_input(value, "the data")
    wide = _dense(value)
    narrow = wide.astype(np.uint32 if wide.dtype.kind == "u" else np.int32, order="C")
    return narrow if is_example or np.array_equal(narrow, wide) else wide


def flat_arrays(value: Any) -> list[Array]:
    """In the order in which Keras flattens them, without the Nones."""
    if isinstance(value, Mapping):
        value = [value[key] for key in (value if isinstance(value, OrderedDict) else sorted(value))]
    elif not _holds_parts(value):
        return [] if value is None else [as_input(value, "the data")]
    return [array for item in value for array in flat_arrays(item)]


def arrays_for(names: Sequence[str], value: Any, what: str) -> list[Array | None]:
    return [None if item is None else as_array(item, what) for item in items_for(names, value, what)]


def items_for(names: Sequence[str], value: Any, what: str) -> list[Any]:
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
    return items
