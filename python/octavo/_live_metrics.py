"""Gives Keras's metric objects the state of the library's, which keep other sums for some of them."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from octavo import _core, _storage
from octavo._arrays import Array

_COUNTS = ("true_positives", "false_positives", "true_negatives", "false_negatives")


class MetricVariable:
    """One of Keras's, which is computed from the library's sums when it is read."""

    def __init__(self, theirs: Any, sums: Sequence[_core.Variable], compute: Callable[..., Array]):
        self.theirs, self._sums, self._compute = theirs, sums, compute
        self._assignments = -1

    def publish(self) -> None:
        assignments, self._assignments = self._assignments, self._sums[0].assignment_count()
        if assignments != self._assignments and _storage.holder_of(self.theirs) is not self:
            _storage.defer(self.theirs, self)

    def fetch(self) -> Array:
        return np.reshape(self._compute(*(total.value() for total in self._sums)), tuple(self.theirs.shape))

    def note_fetched(self) -> None:
        pass


def has_other_state(metric: Any) -> bool:
    """The library keeps too little to fill in its confusion matrix."""
    return hasattr(metric, "total_cm")


def metric_variables(metric: Any, sums: Sequence[_core.Variable]) -> list[MetricVariable]:
    formulas = _formulas_for(metric)
    if formulas is None:
        pairs = zip(metric.variables, sums, strict=True)
        return [MetricVariable(theirs, [ours], np.asarray) for theirs, ours in pairs]
    return [
        MetricVariable(getattr(metric, name), sums, f)
        for name, f in formulas.items()
        if hasattr(metric, name)
    ]


def _formulas_for(metric: Any) -> dict[str, Callable[..., Array]] | None:
    """By the name of Keras's variable. It gives None where the two have the same variables."""
    if not type(metric).__module__.startswith("keras."):
        return None
    if isinstance(metric, keras.metrics.FBetaScore):
        return {
            "true_positives": lambda hits, predicted, targets: hits,
            "false_positives": lambda hits, predicted, targets: predicted - hits,
            "false_negatives": lambda hits, predicted, targets: targets - hits,
            "intermediate_weights": lambda hits, predicted, targets: targets,
        }
    if isinstance(metric, keras.metrics.R2Score):
        names = ("count", "sum", "squared_sum", "total_mse", "num_samples")
        return {name: _item(index) for index, name in enumerate(names)}
    for name in _COUNTS:  # such as TruePositives, which has that count alone
        if type(metric).__name__.lower() == name.replace("_", ""):
            return {"accumulator": _count(name)}
    return (
        {name: _count(name) for name in _COUNTS} if any(hasattr(metric, name) for name in _COUNTS) else None
    )


def _item(index: int) -> Callable[..., Array]:
    return lambda *sums: sums[index]


def _count(name: str) -> Callable[..., Array]:
    def count(histogram: Array) -> Array:
        """Its rows say how many thresholds a score exceeds, and its halves whether the target is true."""
        of_false, of_true = np.split(histogram, 2, axis=1)
        part = of_true if name in ("true_positives", "false_negatives") else of_false
        above = np.cumsum(part[::-1], axis=0)[::-1][1:]
        return np.asarray(above if name.endswith("positives") else part.sum(axis=0) - above)

    return count
