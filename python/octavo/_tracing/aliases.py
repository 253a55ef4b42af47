"""What the frameworks' aliases share. An alias is a framework's function, written with keras.ops.

An alias's parameters have the framework's names. Those before a `/` are its operands: they take the leading
arguments, as tracers or Python numbers. An argument for which it has no parameter must keep its default.
"""

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops

from octavo import _keras_internals as internals
from octavo._tracing.tracers import Size, Tracer, UntraceableError

Alias = Callable[..., Any]
Table = Mapping[str, Alias]  # a key holds the paths of one or more functions, with spaces between them
_LIBRARIES = {"keras", "octavo", "tensorflow", "torch", "jax", "jaxlib", "numpy", *sys.stdlib_module_names}


def _by_entry(apply: Alias) -> tuple[Any, Any]:
    """An operator of a `SizeVector`, and its reflection."""

    def forward(left: Any, right: Any) -> Any:
        count = len(left if isinstance(left, SizeVector) else right)
        sides = [plain(side) for side in (left, right)]
        sides = [side if isinstance(side, list) else [side] * count for side in sides]
        if apply is not operator.truediv and all(holds_sizes(side) and len(side) == count for side in sides):
            return SizeVector(map(apply, *sides))
        return apply(*(ops.convert_to_tensor(v) if isinstance(v, SizeVector) else v for v in (left, right)))

    return forward, lambda right, left: forward(left, right)


class SizeVector(tuple[Any, ...]):
    """A vector of integers whose entries are still numbers and sizes, so that it can serve as a shape."""

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return SizeVector(found) if isinstance(key, slice) else found

    # A tuple's own operators would join or repeat it.
    __add__, __radd__ = _by_entry(operator.add)
    __sub__, __rsub__ = _by_entry(operator.sub)
    __mul__, __rmul__ = _by_entry(operator.mul)
    __floordiv__, __rfloordiv__ = _by_entry(operator.floordiv)
    __mod__, __rmod__ = _by_entry(operator.mod)
    __truediv__, __rtruediv__ = _by_entry(operator.truediv)

    def _refuse_comparison(self, other: Any) -> Any:
        refuse("a comparison of a whole shape")

    __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison


def is_traced(value: Any) -> bool:
    if isinstance(value, Tracer | Size | SizeVector | internals.variable_class()):
        return True
    if isinstance(value, slice):
        return is_traced((value.start, value.stop, value.step))
    if isinstance(value, dict):
        return is_traced(list(value.values()))
    return isinstance(value, list | tuple) and any(map(is_traced, value))


def holds_sizes(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(type(value) in (int, Size) for value in values)


def plain(value: Any) -> Any:
    """Constant tensors become numbers and lists, as the options of keras.ops must be."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "as_list"):
        return value.as_list()
    if isinstance(value, Tracer | internals.variable_class()) or not hasattr(value, "dtype"):
        return value
    return (value if hasattr(value, "tolist") else value.numpy()).tolist()


def as_list(value: Any) -> list[Any]:
    value = plain(value)
    return value if isinstance(value, list) else [value]


def listed(given: tuple[Any, ...], by_keyword: Any = None) -> list[Any]:
    """Sizes or axes that are given one by one, or as one sequence."""
    if by_keyword is not None:
        return as_list(by_keyword)
    return as_list(given[0] if len(given) == 1 else given)


def dtype_name(dtype: Any) -> str:
    return str(keras.backend.standardize_dtype(dtype))


def cast_if_given(x: Any, dtype: Any) -> Any:
    return x if dtype is None else ops.cast(x, dtype)


def refuse(what: str) -> NoReturn:
    raise UntraceableError(f"{what} cannot be recorded; write it with keras.ops")


def choose(argument: str, value: Any, choices: Mapping[Any, Any]) -> Any:
    return choices[value] if value in choices else refuse(f"{argument}={value!r}")


def unary(*names: str, prefix: str = "", **renamed: str) -> Table:
    """For functions that are those of keras.ops. A keyword gives Keras's name for one."""
    return _through(lambda name: lambda input, /: getattr(ops, name)(input), prefix, names, renamed)


def binary(*names: str, prefix: str = "", **renamed: str) -> Table:
    return _through(
        lambda name: lambda input, other, /: getattr(ops, name)(input, other), prefix, names, renamed
    )


def _through(make: Alias, prefix: str, names: Iterable[str], renamed: dict[str, str]) -> Table:
    pairs = {name: name for name in " ".join(names).split()} | renamed
    return {prefix + theirs: make(ours) for theirs, ours in pairs.items()}


def reduction(name: str) -> Alias:
    return lambda x, /, axis=None, keepdims=False: getattr(ops, name)(
        x, axis=plain(axis), keepdims=bool(keepdims)
    )


def filled(shape: Any, value: Any, dtype: Any) -> Any:
    return ops.broadcast_to(ops.cast(value, dtype), as_list(shape))


def clamp(input: Any, /, min: Any = None, max: Any = None) -> Any:
    input = input if min is None else ops.maximum(input, min)
    return input if max is None else ops.minimum(input, max)


def in_reverse_order(x: Any) -> Any:
    """It is its own inverse. A minus would not do for unsigned integers."""
    return -x if "float" in x.dtype else ops.bitwise_invert(x)


def along(x: Any, axis: int, key: Any) -> Any:
    return x[(slice(None),) * (axis % x.ndim) + (key,)]


def split_into(x: Any, lengths: list[Any], axis: int) -> list[Any]:
    ends = [sum(lengths[: count + 1]) for count in range(len(lengths))]
    if isinstance(x.sizes[axis], int) and isinstance(ends[-1], int) and ends[-1] != x.sizes[axis]:
        raise UntraceableError(f"parts of {lengths} do not add up to {x.sizes[axis]}")
    return [along(x, axis, slice(start, end)) for start, end in zip([0, *ends], ends, strict=False)]


def merge_axes(x: Any, first: int, last: int) -> Any:
    first, end = first % x.ndim, last % x.ndim + 1
    return ops.reshape(x, (*x.sizes[:first], math.prod(x.sizes[first:end]), *x.sizes[end:]))


def vector_norm(x: Any, order: Any, axis: Any, keepdims: bool) -> Any:
    if order == math.inf:
        return ops.max(ops.abs(x), axis=axis, keepdims=keepdims)
    if isinstance(order, str) or order <= 0:
        refuse(f"a norm of order {order!r}")
    if order == 2:
        return ops.sqrt(ops.sum(ops.square(x), axis=axis, keepdims=keepdims))
    return ops.sum(ops.abs(x) ** order, axis=axis, keepdims=keepdims) ** (1 / order)


def is_own_module(name: Any) -> bool:
    return str(name).partition(".")[0] not in _LIBRARIES


def sees_framework(caller: FrameType) -> bool:
    """Whether code is written for the backend's tensors, as opposed to Keras's symbolic ones."""
    module = caller.f_globals.get("__name__")
    return is_own_module(module) or module == "keras.src.legacy.backend"


def show_dtypes_as(patches: Any, convert: Callable[[str], Any]) -> None:
    def dtype(tracer: Tracer) -> Any:
        return convert(tracer.spec.dtype) if sees_framework(sys._getframe(1)) else tracer.spec.dtype

    # Older versions of Keras assign it in their constructor.
    patches.set(Tracer, "dtype", property(dtype, lambda tracer, value: None))


@dataclass(frozen=True)
class _Entry:
    name: str
    original: Any
    alias: Alias
    is_draw: bool


class _StandIn:
    """It has the original's attributes, and equals it, because a framework keeps tables of its functions."""

    def __init__(self, original: Any, call: Alias):
        self.__wrapped__, self._call = original, call

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


class Aliases:
    """One framework's aliases, for one trace."""

    def __init__(
        self,
        listener: Any,
        labels: Iterable[str] = (),
        synonyms: Mapping[str, str] | None = None,
        is_variable: Alias = lambda value: False,
    ):
        """`labels` are the arguments that change no result. `is_variable` knows the framework's own."""
        self._listener, self._labels, self._is_variable = listener, set(labels), is_variable
        self._synonyms = synonyms or {}
        self._entries: dict[int, _Entry] = {}

    def add(self, owner: Any, table: Table, are_draws: bool = False) -> None:
        """It skips the functions that this version of the framework lacks."""
        for paths, alias in table.items():
            for path in paths.split():
                original = functools.reduce(lambda at, name: getattr(at, name, None), path.split("."), owner)
                entry = _Entry(f"{owner.__name__}.{path}", original, alias, are_draws)
                while original is not None:  # a dispatcher may be given any of a decorator's layers
                    self._entries[id(original)] = entry
                    original = getattr(original, "__wrapped__", None)

    def takes(self, function: Any, args: Any, kwargs: Any) -> bool:
        entry = self._entries.get(id(function))
        is_draw = entry is not None and entry.is_draw
        return bool(self._listener.is_recording) and (is_draw or is_traced((args, kwargs)))

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        entry = self._entries.get(id(function))
        if entry is None:
            refuse(f"the function `{getattr(function, '__name__', function)}` of a traced tensor")
        count = len(_operand_names(entry.alias))
        return self.apply(entry.name, entry.alias, *_by_name(entry, count, args, kwargs))

    def apply(self, name: str, alias: Alias, args: Any, kwargs: dict[str, Any]) -> Any:
        args = list(args)
        kwargs = {self._synonyms.get(k, k): value for k, value in kwargs.items() if k not in self._labels}
        operands = _operand_names(alias)
        args += [kwargs.pop(key) for key in operands[len(args) :] if key in kwargs]
        try:
            inspect.signature(alias).bind(*args, **kwargs)
        except TypeError as error:
            refuse(f"this call of {name} ({error})")
        self._refuse_variables((args, list(kwargs.values())))
        return alias(*map(self._operand, args[: len(operands)]), *args[len(operands) :], **kwargs)

    def _refuse_variables(self, value: Any) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                self._refuse_variables(item)
        elif self._is_variable(value):
            raise UntraceableError("a variable that is not Keras's would stay fixed; make it with add_weight")

    def _operand(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float):  # it takes the other operand's dtype
            return value
        if isinstance(value, np.ndarray | np.generic) and value.dtype == "float64":
            value = value.astype(keras.config.floatx())
        return self._listener.tensor(value)

    def stand_in(self, patches: Any, namespaces: Iterable[ModuleType]) -> None:
        """In the framework's namespaces, and in each program's module that imported a function by name."""
        own = [module for name, module in list(sys.modules.items()) if is_own_module(name)]
        for module in (*namespaces, *(module for module in own if type(module) is ModuleType)):
            for name, value in list(vars(module).items()):
                if id(value) in self._entries:
                    self.stand_in_for(patches, module, name)

    def stand_in_for(self, patches: Any, owner: Any, name: str) -> None:
        original = getattr(owner, name)
        patches.set(owner, name, _StandIn(original, functools.partial(self.route, original)))

    def route(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.takes(function, args, kwargs):
            return self.call(function, args, kwargs)
        return function(*args, **kwargs)

    def give_methods(self, patches: Any, table: Table) -> None:
        def method(name: str, alias: Alias) -> Alias:
            return lambda *args, **kwargs: self.apply(f"a tensor's `{name}`", alias, args, kwargs)

        for names, alias in table.items():
            for name in names.split():
                patches.set(Tracer, name, method(name, alias))


def _operand_names(alias: Alias) -> list[str]:
    return list(alias.__code__.co_varnames[: alias.__code__.co_posonlyargcount])


def _by_name(entry: _Entry, operand_count: int, args: Any, kwargs: Any) -> tuple[Any, dict[str, Any]]:
    """With the framework's defaults. Where it has no plain signature, the alias's own must be the same."""
    try:
        signature = inspect.signature(entry.original)
    except (TypeError, ValueError):
        return args, kwargs
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values()):
        return args, kwargs
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    given, honoured = list(bound.arguments.items()), inspect.signature(entry.alias).parameters

    def is_default(name: str, value: Any) -> bool:
        default = signature.parameters[name].default
        return value is default or (isinstance(value, str | int | float) and value == default)

    options = {k: value for k, value in given[operand_count:] if k in honoured or not is_default(k, value)}
    return [value for _, value in given[:operand_count]], options
