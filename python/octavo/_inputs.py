"""Tells arrays from iterables of batches, in the data arguments of `fit`, `evaluate` and `predict`."""

import warnings
from typing import Any

from octavo import _core
from octavo._arrays import is_array
from octavo._batches import Batches, is_batches
from octavo._checks import whole_number
from octavo._rows import RowReader, Rows

Inputs = Rows | Batches


def read_inputs(
    reader: RowReader, x: Any, y: Any = None, weights: Any = None, shuffle: bool = False
) -> Inputs:
    if not is_batches(x, y):
        return reader.read(x, y, weights)
    if y is not None or weights is not None:
        raise ValueError(f"x is a {type(x).__name__} of batches, so y and sample_weight belong in those")
    return Batches(x, reader, shuffle)


def holds_batches(reader: RowReader, data: Any) -> bool:
    """A tuple is always (x, y), even if x is a tuple of arrays and so looks like a batch."""
    return not isinstance(data, tuple) and is_batches(data, None) and not _lists_inputs_first(reader, data)


def read_validation(reader: RowReader, data: Any) -> Inputs:
    if holds_batches(reader, data):
        return Batches(data, reader)
    if not isinstance(data, tuple | list) or not 1 <= len(data) <= 3:
        raise ValueError(
            "validation_data must be (x, y), (x, y, sample_weight) or an iterable of such batches, "
            f"not this {type(data).__name__}"
        )
    return reader.read(*data)


def _lists_inputs_first(reader: RowReader, data: Any) -> bool:
    """As in `[[x1, x2], [y1, y2]]`. A batch for such a model would begin with a list or a dict."""
    return isinstance(data, list) and reader.input_count > 1 and all(map(is_array, data[0]))


def row_count(inputs: Inputs) -> int | None:
    return len(inputs) if isinstance(inputs, Rows) else None


def batch_size_for(rows: int | None, name: str, given: Any, steps: int) -> int:
    """As in Keras, steps without a batch size share all the rows among them. Batches have no `rows`."""
    if given is not None:
        return whole_number(name, given)
    return max(-(-rows // steps), 1) if steps and rows is not None else 32


def steps_in(inputs: Inputs, batch_size: int, rows: int | None = None) -> int | None:
    """Of arrays, only the first `rows` may count."""
    return inputs.count if isinstance(inputs, Batches) else -(-(rows or len(inputs)) // batch_size)


def first_steps(inputs: Inputs, steps: int, batch_size: int) -> _core.Data:
    """At most so many batches, or with 0 all of them."""
    if isinstance(inputs, Batches):
        return inputs.data(steps or None)
    return inputs[: steps * batch_size or None].data()


def within_data(name: str, steps: int, available: int | None) -> int:
    """As in Keras, steps beyond the end of the data are left out with a warning."""
    if not available or steps <= available:
        return steps
    warnings.warn(f"{name} is {steps}, but the data has only {available} batches", stacklevel=3)
    return available
