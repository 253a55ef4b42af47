"""What a model's step depends on besides the variables' values."""

from typing import Any

import numpy as np

from octavo import _keras_internals as internals

_PLAIN = (int, float, np.generic, type(None))


class Outline:
    """Each call compares it, so it is cheap. It keeps the layers alive, so their ids are not used again."""

    def __init__(self, model: Any):
        self._model, self._layers, self._weights = model, internals.all_layers(model), model.weights
        self._objects, self._values = self._current_objects(), self._current_values()

    def _optimizer(self) -> Any:
        optimizer = getattr(self._model, "optimizer", None)
        return getattr(optimizer, "inner_optimizer", optimizer)

    def _current_objects(self) -> list[Any]:
        model = self._model
        return [getattr(model, "optimizer", None), *internals.compiled_objects(model, self._optimizer())]

    def _current_values(self) -> list[Any]:
        options = getattr(self._optimizer(), "__dict__", {})
        return [
            [(layer.trainable, internals.parts_of(layer)) for layer in self._layers],
            [weight.trainable for weight in self._weights],
            [value for value in options.values() if isinstance(value, _PLAIN)],
        ]

    def still_holds(self) -> bool:
        is_same = all(a is b for a, b in zip(self._objects, self._current_objects(), strict=True))
        return is_same and self._values == self._current_values()
