"""Tells arrays from iterables of batches, in the data arguments of `fit`, `evaluate` and `predict`."""

from typing import Any

from octavo._batches import Batches, is_batches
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


def read_validation(reader: RowReader, data: Any) -> Inputs:
    # A tuple is always (x, y), even if x is a tuple of arrays and so looks like a batch.
    if not isinstance(data, tuple) and is_batches(data, None):
        return Batches(data, reader)
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise ValueError(
            "validation_data must be (x, y), (x, y, sample_weight) or an iterable of such batches, "
            f"not this {type(data).__name__}"
        )
    return reader.read(*data)


def steps_in(inputs: Inputs, batch_size: int) -> int | None:
    return inputs.count if isinstance(inputs, Batches) else -(-len(inputs) // batch_size)
