"""A compiled model's optimizer, as far as callbacks and users steer it."""

import math
from collections.abc import Callable

from octavo import _core


class Optimizer:
    """Get it from `Model.optimizer`. To change anything but the rate, compile the model again."""

    __slots__ = ("_find",)  # so that setting an option of Keras's is an error

    def __init__(self, find: Callable[[], _core.Optimizer]):
        self._find = find

    @property
    def _optimizer(self) -> _core.Optimizer:
        return self._find()  # tracing a step for new data replaces it

    @property
    def iterations(self) -> int:
        """The updates so far. With `gradient_accumulation_steps` they are fewer than the batches."""
        return self._optimizer.iterations() // self._optimizer.accumulation_steps()

    @property
    def learning_rate(self) -> float:
        """The rate that the next update will use. It can be set, unless it follows a schedule."""
        return self._optimizer.learning_rate()

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        if self._optimizer.has_schedule():
            raise TypeError(
                "the learning rate follows a schedule, so it cannot be set; compile with a number"
            )
        if not math.isfinite(rate):
            raise ValueError(f"the learning rate must be finite, not {rate}")
        self._optimizer.set_learning_rate(float(rate))

    def __repr__(self) -> str:
        return f"<octavo.Optimizer {self._optimizer.class_name()}>"
