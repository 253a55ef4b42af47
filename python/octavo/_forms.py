"""The form of a model's data: its structure, dtypes and shapes, which is what Python code is traced for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from octavo._arrays import flat_arrays, map_arrays
from octavo._batches import is_batches, is_py_dataset

FreeShape = tuple[int | None, ...]
_EXAMPLE_ROWS = 3
_PEEKED_BATCHES = 8


@dataclass(frozen=True)
class Form:
    data: Any  # a few rows, as a step is given them: x, (x,), (x, y) or (x, y, sample_weight)
    shapes: tuple[FreeShape, ...]  # of its arrays, with None for the rows and for each size that varies
    rows: int | None = None  # if all the batches that were seen have as many

    @staticmethod
    def of(data: Any) -> "Form":
        rows = map_arrays(data, lambda array: array.copy(), most_rows=_EXAMPLE_ROWS)
        return Form(rows, tuple((None, *array.shape[1:]) for array in flat_arrays(rows)))

    @property
    def parts(self) -> tuple[Any, Any, Any]:
        """The inputs, targets and sample weights."""
        x, y, weights, *_ = (*(self.data if isinstance(self.data, tuple) else (self.data,)), None, None)
        return x, y, weights

    @property
    def inputs(self) -> "Form":
        x = self.parts[0]
        return Form((x,), self.shapes[: len(flat_arrays(x))])

    @property
    def outline(self) -> str:
        """All but the sizes."""
        return repr(map_arrays(self.data, lambda array: (array.dtype.name, array.ndim)))

    def covers(self, other: "Form") -> bool:
        return self.outline == other.outline and self.joined(other).shapes == self.shapes

    def joined(self, other: "Form") -> "Form":
        """With the sizes in which the two differ left free."""
        if self.outline != other.outline:
            return self
        pairs = zip(self.shapes, other.shapes, strict=True)
        return replace(
            self,
            shapes=tuple(tuple(a if a == b else None for a, b in zip(*pair, strict=True)) for pair in pairs),
        )

    def with_free_lengths(self, inputs: Sequence[FreeShape]) -> "Form":
        """Frees the sizes that these shapes of its inputs leave open, and the like ones of its targets."""
        pairs = zip(self.shapes, inputs, strict=False)
        lengths = {(i, size) for shape, free in pairs for i, size in enumerate(shape) if free[i] is None}
        others = [
            tuple(None if (i, size) in lengths else size for i, size in enumerate(shape))
            for shape in self.shapes[len(inputs) :]
        ]
        return self.joined(replace(self, shapes=(*inputs, *others)))

    def with_class_weights(self) -> "Form":
        x, y, _ = self.parts
        if y is None:
            raise ValueError("class weights need targets")
        labels, shape = flat_arrays(y)[0], self.shapes[len(flat_arrays(x))]
        rank = max(labels.ndim - 1, 1)
        return Form((x, y, np.ones(labels.shape[:rank], "float32")), (*self.shapes, shape[:rank]), self.rows)


def form_of(x: Any, y: Any = None, weights: Any = None) -> tuple[Form, Any]:
    """With what to read in place of `x`, since an iterator cannot go back."""
    if x is None:
        raise ValueError("x is missing")
    if not is_batches(x, y):
        return form_of_arrays(x, y, weights), x
    if is_py_dataset(x):
        count = min(x.num_batches or _PEEKED_BATCHES, _PEEKED_BATCHES)
        batches = [x[index] for index in range(count)]
    elif isinstance(x, Iterator):  # it may fill the same buffers again
        batches = [map_arrays(batch, np.copy) for batch in itertools.islice(x, _PEEKED_BATCHES)]
        x = itertools.chain(batches, x)
    else:
        batches = list(itertools.islice(x, _PEEKED_BATCHES))
    if not batches:
        raise ValueError("x has no batches")
    form, *others = map(Form.of, batches)
    for other in others:
        form = form.joined(other)
    marks = [map_arrays(batch, lambda array: np.empty(len(array), bool)) for batch in batches]
    counts = {len(array) for batch in marks for array in flat_arrays(batch)[:1]}
    return replace(form, rows=counts.pop() if len(counts) == 1 else None), x


def form_of_arrays(x: Any, y: Any = None, weights: Any = None) -> Form:
    form = Form.of((x, y, weights))
    x, y, weights = form.parts
    if y is None and weights is None:
        return replace(form, data=(x,) if isinstance(x, tuple) else x)
    return replace(form, data=(x, y) if weights is None else form.data)
