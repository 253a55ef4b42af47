"""Keras's `x`, `y` and `sample_weight`, in the order of a model's inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from octavo import _core
from octavo._arrays import Array, arrays_for, as_array


@dataclass(frozen=True)
class Rows:
    """`y` has a place for each output, and `weights` either that or one for all. Both may be empty."""

    x: list[Array]
    y: Sequence[Array | None] = ()
    weights: Sequence[Array | None] = ()

    def __post_init__(self) -> None:
        shapes = [array.shape for array in (*self.x, *self.y, *self.weights) if array is not None]
        if any(not shape or shape[0] != shapes[0][0] for shape in shapes):
            raise ValueError(f"the arrays must have the same number of rows, but their shapes are {shapes}")

    def __len__(self) -> int:
        return len(self.x[0])

    def __getitem__(self, rows: slice) -> "Rows":
        y, weights = ([None if a is None else a[rows] for a in arrays] for arrays in (self.y, self.weights))
        return Rows([array[rows] for array in self.x], y, weights)

    def split(self, share: float) -> tuple["Rows", "Rows"]:
        """The second part is that share of the rows, from the end."""
        if not 0 < share < 1:
            raise ValueError(f"validation_split must lie between 0 and 1, not {share}")
        kept = int(len(self) * (1.0 - share))
        if kept in (0, len(self)):
            raise ValueError(f"{len(self)} rows are too few to hold out a share of {share} for validation")
        return self[:kept], self[kept:]

    def data(self) -> _core.Data:
        return _core.Data.from_arrays(self.x, self.y, self.weights)

    def batch(self) -> list[Array]:
        """Copies, since the library reads ahead and a generator may fill the same buffer again."""
        ones = np.ones(len(self), np.float32)
        # The library tells a batch's parts by counting, so outputs that need no target get a stand-in.
        return [ones if array is None else array.copy() for array in (*self.x, *self.y, *self.weights)]


class RowReader:
    def __init__(self, model: _core.Model, with_targets: bool):
        self._inputs = model.input_keys() or model.input_names()
        self.input_count = len(self._inputs)
        self._outputs = model.output_keys() or model.output_names()
        self._scored = model.scored_outputs() if with_targets else []

    def read(self, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        if isinstance(x, Mapping):  # Keras passes over inputs that the model does not have
            if missing := [name for name in self._inputs if name not in x]:
                raise ValueError(f"x has no key {missing[0]!r}: it has {list(x)}, and needs {self._inputs}")
            x = {name: x[name] for name in self._inputs}
        inputs = [array for array in arrays_for(self._inputs, x, "x") if array is not None]
        if len(inputs) < len(self._inputs):
            raise ValueError(f"x needs an array for each of {self._inputs}, not None")
        return Rows(inputs, self._targets(y), self._weights(sample_weight)) if self._scored else Rows(inputs)

    def _targets(self, y: Any) -> list[Array | None]:
        if y is None:
            raise ValueError("the targets are missing; pass y, or batches of (x, y)")
        targets = arrays_for(self._outputs, y, "y")
        if missing := [self._outputs[i] for i in self._scored if targets[i] is None]:
            raise ValueError(f"y has nothing for the output {missing[0]!r}, which has a loss or a metric")
        return targets

    def _weights(self, weights: Any) -> list[Array | None]:
        if weights is None:
            return []
        is_list = isinstance(weights, list | tuple) and any(w is None or np.ndim(w) > 0 for w in weights)
        if is_list or isinstance(weights, Mapping):
            return arrays_for(self._outputs, weights, "sample_weight")
        return [as_array(weights, "sample_weight")]
