"""Pairs Keras's variables with those of a copy, and moves values between them."""

from collections.abc import Iterable, Sequence
from typing import Any

from octavo import _core
from octavo._arrays import as_array


class Link:
    __slots__ = ("assignments", "ours", "theirs")

    def __init__(self, theirs: Any, ours: _core.Variable):
        self.theirs, self.ours = theirs, ours
        self.assignments = -1  # of ours, when the two last agreed

    def push(self) -> None:
        value = as_array(self.theirs.value, f"the variable '{self.theirs.path}'")
        self.ours.assign(value.copy())  # the library keeps the memory, which PyTorch goes on changing
        self.note_agreement()

    def pull(self) -> None:
        self.theirs.assign(self.ours.value().copy())
        self.note_agreement()

    def take_over(self, earlier: "Link") -> None:
        """From the same variable's link to another copy."""
        self.ours.assign_from(earlier.ours)
        if not earlier.is_ahead:
            self.note_agreement()

    def note_agreement(self) -> None:
        self.assignments = self.ours.assignment_count()

    @property
    def is_ahead(self) -> bool:
        """Whether the copy has changed the variable."""
        return self.ours.assignment_count() != self.assignments


Pairs = Iterable[tuple[Any, _core.Variable]]


def optimizer_pairs(optimizer: Any, ours: Sequence[_core.Variable]) -> Pairs:
    """In a LossScaleOptimizer, Keras loses track of Nadam's momentum product and Adafactor's idle slots."""
    theirs = list(optimizer.variables)
    product = getattr(getattr(optimizer, "inner_optimizer", None), "_u_product", None)
    if product is not None and not any(variable is product for variable in theirs):
        yield product, next(x for x in ours if x.name() == "scalar")
        ours = [x for x in ours if x.name() != "scalar"]
    if not optimizer.built and hasattr(optimizer, "inner_optimizer"):  # the wrapper lacks its scale so far
        ours = [*ours[:2], *ours[4:]] if len(ours) == len(theirs) + 2 else ours
    if len(ours) == len(theirs):
        yield from zip(theirs, ours, strict=True)
        return
    rest = iter(ours)
    for variable in theirs:
        is_float = "float" in variable.dtype
        found = next(
            (x for x in rest if tuple(x.shape()) == tuple(variable.shape) and x.is_floating() == is_float),
            None,
        )
        if found is None:
            raise ValueError(f"the optimizer's variable '{variable.path}' has no place in Octavo's")
        yield variable, found
