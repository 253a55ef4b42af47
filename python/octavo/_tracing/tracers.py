"""What Python code is given in place of tensors and of their sizes, while it is traced."""

import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

import keras

Shape = tuple[int, ...]
BATCH_SIZES = (4, 6)  # of the first two samples


# These functions of Keras's compute with sizes, and go wrong on None.
_COUNTING = (("compile_utils", "call"), ("metrics_utils", "update_confusion_matrix_variables"))


class UntraceableError(TypeError):
    """A TypeError, so that a backend's tensor on the left of an operator leaves the work to a tracer."""


@dataclass(frozen=True)
class Spec:
    """A value's dtype, and its shape for each sample: the first, another batch size, and other lengths."""

    dtype: str
    shapes: tuple[Shape, ...]

    @property
    def static_shape(self) -> tuple[int | None, ...]:
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*self.shapes, strict=True))

    @property
    def batch_axes(self) -> list[int]:
        return [axis for axis, (a, b) in enumerate(zip(*self.shapes[:2], strict=True)) if a != b]

    @property
    def is_batch(self) -> bool:
        """Whether replicas can share it by rows. The first axis may hold several entries for each."""
        return self.batch_axes == [0] and self.has_rows

    @property
    def has_rows(self) -> bool:
        """Other axes may follow the batch size too, as in the similarities of all pairs of rows."""
        if 0 not in self.batch_axes:
            return False
        entries, rest = divmod(self.shapes[0][0], BATCH_SIZES[0])
        return rest == 0 and self.shapes[1][0] == entries * BATCH_SIZES[1]

    def without_axis(self, axis: int) -> "Spec":
        return Spec(self.dtype, tuple((*shape[:axis], *shape[axis + 1 :]) for shape in self.shapes))

    def with_axis(self, axis: int, size: "int | Size") -> "Spec":
        shapes = [(*shape[:axis], sample_of(size, i), *shape[axis:]) for i, shape in enumerate(self.shapes)]
        return Spec(self.dtype, tuple(shapes))


class Tracer(keras.KerasTensor):  # type: ignore[misc]
    """Keras takes it for a symbolic tensor, so each of its operations ends in a `symbolic_call`."""

    __array_ufunc__ = None  # NumPy's arrays then leave operators to this class
    __hash__ = object.__hash__
    variable: Any = None  # the one that it was read from

    def __init__(self, spec: Spec, graph: object, number: int):
        super().__init__(spec.static_shape, spec.dtype, name="traced")
        self.spec, self.graph, self.number = spec, graph, number

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.shape_for(sys._getframe(1))

    @shape.setter
    def shape(self, shape: Any) -> None:
        """Older versions of Keras assign it in their constructor."""

    def shape_for(self, caller: FrameType) -> tuple[Any, ...]:
        """Keras's own checks want None for an unknown size; other code computes with it."""
        module = str(caller.f_globals.get("__name__"))
        counts = (
            module.endswith(".trainer") or (module.rpartition(".")[2], caller.f_code.co_name) in _COUNTING
        )
        if module.startswith("keras.") and not counts and caller.f_code.co_name != "shape":
            return self.spec.static_shape
        return self.sizes

    @property
    def sizes(self) -> tuple["int | Size", ...]:
        by_axis = enumerate(zip(*self.spec.shapes, strict=True))
        return tuple(
            samples[0] if len(set(samples)) == 1 else Size("axis", (self, axis), samples)
            for axis, samples in by_axis
        )

    @property
    def is_batch(self) -> bool:
        return self.spec.is_batch

    def __eq__(self, other: object) -> Any:
        return False if other is None or isinstance(other, str) else keras.ops.equal(self, other)

    def __len__(self) -> int:
        return operator.index(self.sizes[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise UntraceableError("a tensor has no value yet, so `if` cannot test it; use keras.ops.where")

    def _refuse_conversion(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UntraceableError("only keras.ops and Keras's layers can take a traced tensor; use keras.ops")

    __array__ = __tf_tensor__ = __int__ = __float__ = numpy = _refuse_conversion

    @property
    def __jax_array__(self) -> NoReturn:
        raise AttributeError  # JAX's arrays then leave operators to this class


def _arithmetic(name: str, exact: Callable[[int, int], int] | None = None) -> tuple[Any, Any]:
    """An operator of sizes, and its reflection. It gives a size if it is `exact`, or else a tensor."""

    def apply(left: Any, right: Any) -> Any:
        if exact is None or not all(isinstance(side, Size | int) for side in (left, right)):
            return getattr(keras.ops, name)(left, right)
        count = len((left if isinstance(left, Size) else right).samples)
        samples = tuple(exact(sample_of(left, i), sample_of(right, i)) for i in range(count))
        return Size(name, (left, right), samples)  # even if the samples agree, as for `length // 128`

    return apply, lambda right, left: apply(left, right)


class Size:
    """A size that differs between runs. It is no `int`, or `range` and NumPy would take a sample's value."""

    __array_ufunc__ = None
    __hash__ = object.__hash__

    def __init__(self, kind: str, operands: tuple[Any, Any], samples: Shape):
        """`kind` is "axis", of a tracer and a number, or the name of an operator in keras.ops."""
        self.kind, self.operands, self.samples = kind, operands, samples

    @property
    def follows_batch(self) -> bool:
        if self.kind == "axis":
            return self.samples[0] != self.samples[1]
        return any(isinstance(operand, Size) and operand.follows_batch for operand in self.operands)

    @property
    def is_proportional(self) -> bool:
        """To the batch size, whatever that is, so that a replica can compute its share from its own rows."""
        left, right = self.operands
        follows = [isinstance(side, Size) and side.follows_batch for side in self.operands]
        if self.kind == "axis":
            return bool(left.is_batch and right == 0)
        if not all(side.is_proportional for side, does in zip(self.operands, follows, strict=True) if does):
            return False
        if self.kind == "floor_divide":
            return follows == [True, False] and left.samples[0] // BATCH_SIZES[0] % sample_of(right, 0) == 0
        return self.kind != "mod" and sum(follows) == (1 if self.kind == "multiply" else 2)

    __add__, __radd__ = _arithmetic("add", operator.add)
    __sub__, __rsub__ = _arithmetic("subtract", operator.sub)
    __mul__, __rmul__ = _arithmetic("multiply", operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic("floor_divide", operator.floordiv)
    __mod__, __rmod__ = _arithmetic("mod", operator.mod)
    __truediv__, __rtruediv__ = _arithmetic("divide")
    __pow__, __rpow__ = _arithmetic("power")
    __lt__, __gt__ = _arithmetic("less")
    __le__, __ge__ = _arithmetic("less_equal")

    def __neg__(self) -> Any:
        return 0 - self

    def __eq__(self, other: object) -> Any:
        # Code asks whether a size is None, or -1.
        if not isinstance(other, Size | Tracer | int) or (isinstance(other, int) and other < 0):
            return False
        return keras.ops.equal(self, other)

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return True if equal is False else keras.ops.logical_not(equal)

    def _refuse_conversion(self, *args: Any, **kwargs: Any) -> NoReturn:
        what = "the batch size" if self.follows_batch else "a size that the model's Input leaves as None"
        raise UntraceableError(f"{what} is not known yet, so only keras.ops can compute with it")

    __index__ = __int__ = __float__ = __array__ = _refuse_conversion

    def __bool__(self) -> bool:
        """A batch is never empty, and code tells its size from None with `or`."""
        return (self.kind == "axis" and self.is_proportional) or self._refuse_conversion()


def sample_of(size: int | Size, sample: int) -> int:
    return size.samples[sample] if isinstance(size, Size) else size


def with_leaves(structure: Any, replace: Callable[[Any], Any]) -> Any:
    """Unlike keras.tree, it looks into slices too."""
    if isinstance(structure, slice):
        return slice(*(replace(bound) for bound in (structure.start, structure.stop, structure.step)))
    if isinstance(structure, dict):
        return {key: with_leaves(item, replace) for key, item in structure.items()}
    if isinstance(structure, list | tuple):
        items = [with_leaves(item, replace) for item in structure]
        return items if isinstance(structure, list) else tuple(items)
    return replace(structure)


def leaves_of(structure: Any, kind: Any) -> list[Any]:
    leaves: list[Any] = []
    with_leaves(structure, leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, kind)]
