"""An iterator whose first batches can be had again, by Keras, after Octavo has looked at them."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

_MOST_BATCHES = 32


class Rewindable:
    def __init__(self, source: Iterator[Any]):
        self._source = source
        self._first: list[Any] = []
        self.can_rewind = True

    def __iter__(self) -> "Rewindable":
        return self

    def __next__(self) -> Any:
        try:
            batch = next(self._source)
        except (TypeError, ValueError):
            self.can_rewind = False  # the generator has ended, and Keras would take that for all the data
            raise
        self.can_rewind &= len(self._first) < _MOST_BATCHES
        if self.can_rewind:
            self._first.append(keras.tree.map_structure(_snapshot, batch))
        else:
            self._first.clear()
        return batch

    def rewound(self) -> Iterator[Any]:
        yield from self._first
        yield from self._source


def _snapshot(part: Any) -> Any:
    """A generator may fill the same buffer again."""
    return part.copy() if isinstance(part, np.ndarray) else part
