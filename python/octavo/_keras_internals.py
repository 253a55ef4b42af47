"""Every private name of Keras's that tracing leans on."""

import importlib
import inspect
import json
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import keras

from octavo._tracing import jax_aliases, tensorflow_aliases, torch_aliases
from octavo._tracing.loops import unrolled_rnn
from octavo._tracing.tracers import Size, Tracer, UntraceableError, leaves_of

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_OTHER_OPERATORS = ("neg", "abs", "invert", "getitem", "eq", "ne", "lt", "le", "gt", "ge", "bool", "array")
_VARIABLE_OPERATORS = (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHER_OPERATORS)
# keras.ops hands these to the backend even when it is given a size in place of a number.
_TAKE_SIZES = ("zeros", "ones", "full", "eye", "tri", "tile", "repeat", "broadcast_to")
_one_trace_at_a_time = threading.Lock()


class Listener(Protocol):
    @property
    def is_recording(self) -> bool: ...
    def operation(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def layer(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def create(self, name: str, arguments: dict[str, Any]) -> Any: ...
    def draw(self, name: str, arguments: dict[str, Any]) -> Any: ...
    def tensor(self, value: Any) -> Tracer: ...
    def read(self, variable: Any) -> Tracer: ...
    def assign(self, variable: Any, value: Any) -> Any: ...
    def add_loss(self, loss: Any) -> None: ...


def _private(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"keras.src.{module}"), name)
    except (ImportError, AttributeError):
        raise ValueError(
            f"Keras {keras.__version__} has no keras.src.{module}.{name}, which tracing Python code needs; "
            "install a newer Octavo, or an older Keras"
        ) from None


def _backend_module(name: str) -> Any:
    backend = importlib.import_module("keras.src.backend")
    return getattr(getattr(backend, "ops", backend), name, None) or _private("backend", name)


def mask_of(tensor: Any) -> Any:
    return getattr(tensor, "_keras_mask", None)


def set_mask(tensor: Tracer, mask: Tracer | None) -> None:
    tensor._keras_mask = mask


def read_dtype(variable: Any) -> str:
    """In a layer with a mixed policy, that is not the variable's own."""
    scope = _private("backend", "get_autocast_scope")()
    casts = scope and scope.dtype and variable._autocast and "float" in variable.dtype
    return str(scope.dtype if casts else variable.dtype)


def output_spec(function: Callable[..., Any], *tensors: Any) -> Any:
    """By the backend's own rules for shapes and dtypes."""
    return _private("backend", "compute_output_spec")(function, *tensors)


def variable_class() -> Any:
    return _private("backend", "Variable")


def wrap_loss_function(function: Callable[..., Any]) -> Any:
    return _private("losses.losses", "LossFunctionWrapper")(function)


def takes_training(layer: Any) -> bool:
    return bool(layer._call_has_training_arg)


def serialize_or_name(value: Any) -> dict[str, Any]:
    """As in a file. A class without `get_config` trains as any other; only Keras cannot make it again."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The object being serialized includes a `lambda`")
            serialized: dict[str, Any] = json.loads(json.dumps(keras.saving.serialize_keras_object(value)))
            return serialized
    except (NotImplementedError, TypeError):
        return {"class_name": type(value).__name__, "config": {}}


def serialize_architecture(model: Any) -> dict[str, Any]:
    """Without the compile config, and with shared layers marked as such."""
    was_compiled, model.compiled = model.compiled, False
    try:
        with _private("saving.serialization_lib", "ObjectSharingScope")():
            return serialize_or_name(model)
    finally:
        model.compiled = was_compiled


@contextmanager
def plain_tracebacks() -> Iterator[None]:
    """Keras otherwise adds each enclosing layer's arguments to an error's message."""
    was_filtering = keras.config.is_traceback_filtering_enabled()
    keras.config.disable_traceback_filtering()
    try:
        yield
    finally:
        if was_filtering:
            keras.config.enable_traceback_filtering()


def all_layers(layer: Any) -> list[Any]:
    return list(layer._flatten_layers())


def own_metrics(layer: Any) -> list[Any]:
    compiled = [getattr(layer, name, None) for name in ("_loss_tracker", "_compile_metrics")]
    return [metric for metric in layer._metrics if not any(metric is other for other in compiled)]


def symbolic_inputs(model: Any) -> Any:
    """In their structure, or None for a model without a keras.Input."""
    return getattr(getattr(model, "_functional", model), "_inputs_struct", None)


def saved_paths(model: Any) -> dict[int, str]:
    """Where a weights file keeps each variable, by its `id`."""
    groups: dict[str, dict[str, Any]] = {}

    def make(self: Any, path: str, metadata: Any = None) -> dict[str, Any]:
        return groups.setdefault(f"{path}/vars".lstrip("/"), {})

    members = {"__init__": lambda self: None, "__bool__": lambda self: True, "make": make}
    store = type("Store", (_private("saving.saving_lib", "H5IOStore"),), members)()
    _private("saving.saving_lib", "_save_state")(model, store, None, "", set())
    return {id(value): f"{path}/{key}" for path, group in groups.items() for key, value in group.items()}


class _Patches(ExitStack):
    def __init__(self, listener: Listener):
        super().__init__()
        self._listener = listener

    def set(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def either(self, original: Callable[..., Any], recording: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return (recording if self._listener.is_recording else original)(*args, **kwargs)

        return call

    def replace(self, owner: Any, name: str, recording: Callable[..., Any]) -> None:
        if hasattr(owner, name):
            self.set(owner, name, self.either(getattr(owner, name), recording))

    def replace_aliases(self, original: Any, recording: Callable[..., Any]) -> None:
        """Keras's modules import each other's functions by name."""
        alias = original.__name__
        for name, module in list(sys.modules.items()):
            if name.startswith("keras.src.") and vars(module).get(alias) is original:
                self.replace(module, alias, recording)

    def replace_function(self, module: Any, name: str, record: Callable[..., Any], always: bool) -> None:
        """`record` is given the function's name, and its arguments by theirs."""
        original = getattr(module, name)

        def recording(*args: Any, **kwargs: Any) -> Any:
            if not always and not leaves_of((args, kwargs), Size):
                return original(*args, **kwargs)
            bound = inspect.signature(original).bind(*args, **kwargs)
            bound.apply_defaults()
            return record(name, dict(bound.arguments))

        self.replace(module, name, recording)


def _is_traced(args: Any = None, kwargs: Any = None) -> bool:
    return bool(leaves_of((args, kwargs), (keras.KerasTensor, Size, variable_class())))


def _hook_variables(patches: _Patches, listener: Listener) -> None:
    variable = variable_class()

    def forwarded(name: str) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: getattr(listener.read(self), name)(*args, **kwargs)

    for name in ("numpy", *(f"__{name}__" for name in _VARIABLE_OPERATORS)):
        patches.replace(variable, name, forwarded(name))
    patches.set(variable, "value", property(patches.either(variable.value.fget, listener.read)))
    patches.replace(variable, "assign", listener.assign)


def _hook_direct_calls(patches: _Patches, listener: Listener) -> None:
    """Keras's own layers call these without going through keras.ops."""
    backend = importlib.import_module("keras.src.backend")

    def through_ops(name: str) -> Callable[..., Any]:
        original = getattr(backend, name)

        def convert(x: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not _is_traced(x):
                return original(x, dtype, *args, **kwargs)
            tensor = listener.tensor(x)
            return tensor if dtype is None else keras.ops.cast(tensor, dtype)

        return convert

    for name in ("convert_to_tensor", "cast"):
        if hasattr(backend, name):
            patches.replace(backend, name, through_ops(name))
    patches.replace(backend, "rnn", unrolled_rnn)


def _refuse_custom_gradients(patches: _Patches) -> None:
    """PyTorch would run the forward function on tracers, and drop the gradient. The others refuse them."""

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise UntraceableError("a custom gradient is not supported; write it with keras.ops.stop_gradient")

    if autograd := sys.modules.get("torch.autograd"):
        method = inspect.getattr_static(autograd.Function, "apply")

        def apply(cls: Any, *args: Any, **kwargs: Any) -> Any:
            return method.__get__(None, cls)(*args, **kwargs)

        patches.set(autograd.Function, "apply", classmethod(patches.either(apply, refuse)))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """While the listener `is_recording`, it gets the calls that would reach the backend."""
    with _one_trace_at_a_time, _Patches(listener) as patches:
        patches.replace(
            keras.Operation, "symbolic_call", lambda self, *a, **k: listener.operation(self, a, k)
        )
        patches.replace(keras.Layer, "symbolic_call", lambda self, *a, **k: listener.layer(self, a, k))
        patches.replace(keras.Layer, "add_loss", lambda self, loss: listener.add_loss(loss))
        patches.replace_aliases(_private("backend", "any_symbolic_tensors"), _is_traced)
        # A traced call must not count among a layer's calls in a functional model.
        patches.replace(sys.modules[keras.Layer.__module__], "Node", lambda **kwargs: None)
        patches.replace(_private("ops", "operation_utils"), "validate_reshape_shape", lambda *a, **k: None)
        _hook_variables(patches, listener)
        _hook_direct_calls(patches, listener)
        _refuse_custom_gradients(patches)
        for framework in (tensorflow_aliases, torch_aliases, jax_aliases):
            framework.install(patches, listener)
        for name in _TAKE_SIZES:
            patches.replace_function(_backend_module("numpy"), name, listener.create, always=False)
        random = _backend_module("random")
        for name in dir(keras.random):
            if name.islower() and inspect.isfunction(getattr(random, name, None)):
                patches.replace_function(random, name, listener.draw, always=True)
        yield
