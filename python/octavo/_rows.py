"""Keras's `x`, `y` and `sample_weight`, in the order of a model's inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from octavo import _core
from octavo._arrays import (
    Array,
    arrays_for,
    as_array,
    as_input,
    as_strings,
    flat_arrays,
    holds_arrays,
    is_array,
    is_nested,
    items_for,
    may_be_strings,
    with_nan_for_gaps,
)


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

    def data(self) -> _core.Data:
        return _core.Data.from_arrays(self.x, self.y, self.weights)

    def copy(self) -> "Rows":
        y, weights = ([None if a is None else a.copy() for a in arrays] for arrays in (self.y, self.weights))
        return Rows([array.copy() for array in self.x], y, weights)


class RowReader:
    def __init__(self, model: _core.Model, with_targets: bool):
        self.model, self.with_targets = model, with_targets
        self._inputs = model.input_keys() or model.input_names()
        self.input_count = len(self._inputs)
        self._outputs = model.output_keys() or model.output_names()
        self._takes_any_parts = with_targets and model.has_recorded_steps()
        self._scored = model.scored_outputs() if with_targets else []

    def read(self, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        if self._takes_any_parts:
            return Rows(flat_arrays(x), flat_arrays(y), flat_arrays(sample_weight))
        inputs = self._from_columns(x) or self._from_arrays(x)
        return Rows(inputs, self._targets(y), self._weights(sample_weight)) if self._scored else Rows(inputs)

    def _from_arrays(self, x: Any) -> list[Array]:
        has_names = (isinstance(x, Mapping) or self._is_table_of_inputs(x)) and all(
            n in x for n in self._inputs
        )
        if has_names:  # Keras passes over inputs that the model does not have
            x = {name: x[name] for name in self._inputs}
        elif self.input_count > 1 and is_nested(x) and not self._lists_each_input(x):
            x = flat_arrays(x)
        elif isinstance(x, Mapping) or (hasattr(x, "columns") and self.input_count > 1):
            missing = next(name for name in self._inputs if name not in x)
            raise ValueError(f"x has no key {missing!r}: it has {list(x)}, and needs {self._inputs}")
        items = items_for(self._inputs, x, "x")
        if any(item is None for item in items):
            raise ValueError(f"x needs an array for each of {self._inputs}, not None")
        return [self._as_input(index, item, "x") for index, item in enumerate(items)]

    def _is_table_of_inputs(self, x: Any) -> bool:
        """As in Keras, a lone input takes all the columns of a DataFrame if it has room for them."""
        if not hasattr(x, "columns"):
            return False
        return self.input_count > 1 or self.model.input_shapes()[0][1:] in ([], [1])

    def _lists_each_input(self, x: Any) -> bool:
        """A list of texts may hold None, and so look like a list of arrays."""
        return (
            isinstance(x, list | tuple)
            and len(x) == self.input_count
            and all(is_array(item) or not holds_arrays(item) for item in x)
        )

    def _as_input(self, index: int, value: Any, what: str) -> Array:
        if isinstance(value, str | bytes):
            raise TypeError(f"{what} must have a row for each sample; put the string in a list")
        if self.model.takes_raw_strings(index) and may_be_strings(value):
            return as_strings(value, what)
        return as_input(value, what, self.model.takes_wide_integers(index))

    def _from_columns(self, x: Any) -> list[Array] | None:
        """None unless it is a dict or a DataFrame with columns that the command trained the model on."""
        is_named = isinstance(x, Mapping) or hasattr(x, "columns")
        if not is_named or not self.model.has_saved_columns():
            return None
        wanted = [set(map(str.lower, self.model.input_columns(i))) for i in range(self.input_count)]
        keys = [[key for key in x if str(key).lower() in names] for names in wanted]
        if not any(keys):
            return None
        return [self._joined(index, {str(key): x[key] for key in own}) for index, own in enumerate(keys)]

    def _joined(self, index: int, values: dict[str, Any]) -> Array:
        if not self.model.takes_raw_strings(index) and not self.model.takes_wide_integers(index):
            values = {
                name: with_nan_for_gaps(x, self.model.takes_floats(index)) for name, x in values.items()
            }
        columns = [(name, self._as_input(index, x, f"x[{name!r}]")) for name, x in values.items()]
        return self.model.input_from_columns(index, columns)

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
