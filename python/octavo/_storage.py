"""How Keras's backends hold a variable's value, and how Octavo can keep that until it is read.

A deferred variable has no `_value` of its own, so Python finds the one of its class, which fetches it.
Every other variable is as fast as ever.
"""

import sys
from typing import Any, Protocol

import keras
import numpy as np

from octavo._arrays import Array

_DEFERRED = "_octavo_deferred"


class Holder(Protocol):
    def fetch(self) -> Array: ...
    def note_fetched(self) -> None: ...


class _Jax:
    """Its arrays never change, and nothing but the variable refers to the current one."""

    is_shared = False

    def write(self, variable: Any, storage: Any, value: Array) -> Any:
        jax = sys.modules["jax"]
        with jax.ensure_compile_time_eval():
            return jax.numpy.array(value, variable._dtype)

    def stamp(self, storage: Any) -> tuple[Any, Any]:
        """What changes with the value, and what must be kept alive for that to hold."""
        return id(storage), storage


class _TensorFlow:
    """Its variables are updated in place, unless someone holds their buffer."""

    is_shared = True

    def __init__(self) -> None:
        self._tf = sys.modules["tensorflow"]
        # The variables' own methods take ten times as long as these.
        self._ops = sys.modules["tensorflow.python.ops.gen_resource_variable_ops"]

    def write(self, variable: Any, storage: Any, value: Array) -> Any:
        if not self._tf.executing_eagerly():  # it is read inside a tf.function
            with self._tf.init_scope():
                return self.write(variable, storage, value)
        self._ops.assign_variable_op(storage.handle, value.astype(variable._dtype))
        return storage

    def stamp(self, storage: Any) -> tuple[Any, Any]:
        if not self._tf.executing_eagerly():
            with self._tf.init_scope():
                return self.stamp(storage)
        view = np.asarray(memoryview(self._ops.read_variable_op(storage.handle, storage.dtype)))
        return view.ctypes.data, view


class _Torch:
    """A write through `data` passes its count of versions by, so the bytes are summed as well."""

    is_shared = True

    def write(self, variable: Any, storage: Any, value: Array) -> Any:
        if storage.is_cpu:
            np.copyto(storage.detach().numpy(), value, casting="unsafe")
        else:
            storage.data.copy_(sys.modules["torch"].tensor(value))
        return storage

    def stamp(self, storage: Any) -> tuple[Any, Any]:
        values = storage.detach().cpu().numpy().reshape(-1)
        total = values.view(f"u{values.itemsize}").sum(dtype=np.uint64)
        return (storage.data_ptr(), storage._version, int(total)), None


def _backend() -> _Jax | _TensorFlow | _Torch:
    kinds: dict[str, type[_Jax | _TensorFlow | _Torch]] = {
        "jax": _Jax,
        "tensorflow": _TensorFlow,
        "torch": _Torch,
    }
    if keras.backend.backend() not in kinds:
        raise ValueError(
            f"Keras's backend is {keras.backend.backend()}; set KERAS_BACKEND to one of {list(kinds)}"
        )
    return kinds[keras.backend.backend()]()


BACKEND = _backend()


def holder_of(variable: Any) -> Any:
    """None unless the variable is deferred."""
    attributes = variable.__dict__
    return None if "_value" in attributes else attributes[_DEFERRED][0]


def stamp_of(variable: Any) -> tuple[Any, Any]:
    variable.__dict__.pop(_DEFERRED, None)  # on JAX, an assignment leaves it behind
    return BACKEND.stamp(variable._value)


def defer(variable: Any, holder: Holder) -> None:
    kind: Any = type(variable)
    attributes = variable.__dict__
    if not isinstance(vars(kind).get("_value"), _Fetcher):
        kind._value, kind.__getstate__ = _Fetcher(), _state_with_value
    storage = attributes["_value"] if "_value" in attributes else attributes[_DEFERRED][1]
    attributes[_DEFERRED] = holder, storage if BACKEND.is_shared else None
    attributes.pop("_value", None)


def fetch(variable: Any) -> Any:
    attributes = variable.__dict__
    if "_value" not in attributes:
        holder, storage = attributes[_DEFERRED]
        attributes["_value"] = BACKEND.write(variable, storage, holder.fetch())
        attributes.pop(_DEFERRED, None)
        holder.note_fetched()
    return attributes["_value"]


class _Fetcher:
    def __get__(self, variable: Any, kind: Any = None) -> Any:
        if variable is None or _DEFERRED not in variable.__dict__:
            raise AttributeError("_value")
        return fetch(variable)


def _state_with_value(variable: Any) -> dict[str, Any]:
    """For copies and pickles."""
    if _DEFERRED in variable.__dict__:
        fetch(variable)
    return {name: value for name, value in variable.__dict__.items() if name != _DEFERRED}
