"""Every private name of Keras's that tracing leans on."""

import functools
import importlib
import inspect
import itertools
import json
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from unittest import mock

import keras

from octavo._arrays import dtype_name
from octavo._tracing.patches import Patches
from octavo._tracing.tracers import Size, Tracer, leaves_of
from octavo._vocabularies import vocabularies_in_configs

if TYPE_CHECKING:
    from octavo._tracing.recorder import Recorder

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_OTHER_OPERATORS = ("neg", "abs", "invert", "getitem", "eq", "ne", "lt", "le", "gt", "ge", "bool", "array")
_VARIABLE_OPERATORS = (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHER_OPERATORS)
# keras.ops hands these to the backend even when it is given a size in place of a number.
_CREATE = ("zeros", "ones", "full", "eye", "identity", "tri")
_TAKE_SIZES = (*_CREATE, "tile", "repeat", "broadcast_to")
_CONTROL_FLOW = (
    "associative_scan",
    "cond",
    "fori_loop",
    "map",
    "scan",
    "switch",
    "vectorized_map",
    "while_loop",
)


# The last argument of these operations' calls in older versions, which has since become an option.
_BECAME_OPTIONS = {
    **dict.fromkeys(("Arange", "Array", "FullLike", "OnesLike", "ZerosLike"), "dtype"),
    **dict.fromkeys(("Scatter", "Slice"), "shape"),
    "Isclose": "equal_nan",
}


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
    scope = _private("backend.common.variables", "get_autocast_scope")()
    casts = scope and scope.dtype and variable._autocast and "float" in variable.dtype
    return str(scope.dtype) if casts else own_dtype(variable)


def own_dtype(variable: Any) -> str:
    return str(variable._dtype)


def _autocast_scope_class() -> Any:
    """Wherever it is, which Keras 3.16 changed."""
    module = _private("backend.common.variables", "get_autocast_scope").__module__
    return _private(module.removeprefix("keras.src."), "AutocastScope")


def without_autocast() -> Any:
    return _autocast_scope_class()(None)


def stateless_scope() -> Any:
    return _private("backend.common.stateless_scope", "get_stateless_scope")()


@contextmanager
def outside_stateless_scope() -> Iterator[None]:
    state = _private("backend.common", "global_state")
    scope = stateless_scope()
    state.set_global_attribute("stateless_scope", None)
    try:
        yield
    finally:
        state.set_global_attribute("stateless_scope", scope)


def is_watched_by_tapes(variable: Any) -> bool:
    """TensorFlow goes by its own flag, which freezing a layer later does not change."""
    return bool(variable._value.trainable)


def output_spec(function: Callable[..., Any], *tensors: Any) -> Any:
    """By the backend's own rules for shapes and dtypes."""
    return _private("backend", "compute_output_spec")(function, *tensors)


@functools.cache
def variable_class() -> Any:
    """In older Keras, `keras.Variable` is a subclass, of which a layer's variables are no instances."""
    return _private("backend", "Variable")


def wrap_loss_function(function: Callable[..., Any]) -> Any:
    return _private("losses.losses", "LossFunctionWrapper")(function)


def takes_training(layer: Any) -> bool:
    return bool(layer._call_has_training_arg)


def call_in_mode(model: Any, x: Any, training: bool) -> Any:
    return model(x, **({"training": training} if takes_training(model) else {}))


def serialize_or_name(value: Any) -> dict[str, Any]:
    """As in a file. A class without `get_config` trains as any other; only Keras cannot make it again."""
    serialized = _as_json(lambda: keras.saving.serialize_keras_object(value))
    return serialized or {"class_name": type(value).__name__, "config": {}}


def _as_json(serialize: Callable[[], Any]) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The object being serialized includes a `lambda`")
            return json.loads(json.dumps(serialize()))
    except (NotImplementedError, TypeError):
        return None


def serialize_architecture(model: Any) -> dict[str, Any]:
    """Without the compile config, and with shared layers marked as such."""
    was_compiled, model.compiled = model.compiled, False
    try:
        with _private("saving.serialization_lib", "ObjectSharingScope")(), vocabularies_in_configs(model):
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


def build_on(model: Any, x: Any) -> None:
    """Only TensorFlow has tensors of strings, so for those a symbolic call has to do."""
    if any(array.dtype.hasobject for array in keras.tree.flatten(x)):
        x = keras.tree.map_structure(_symbolic, x)
    model(x)


def _symbolic(x: Any) -> Any:
    return None if x is None else keras.KerasTensor((None, *x.shape[1:]), dtype_name(x))


def all_layers(layer: Any) -> list[Any]:
    return list(layer._flatten_layers())


def own_metrics(layer: Any) -> list[Any]:
    compiled = [getattr(layer, name, None) for name in ("_loss_tracker", "_compile_metrics")]
    return [metric for metric in layer._metrics if not any(metric is other for other in compiled)]


def compile_arguments(model: Any) -> dict[str, Any] | None:
    saved = getattr(model, "_compile_config", None)
    return dict(saved.config) if saved else None


def metrics_in_force(model: Any) -> dict[str, Any]:
    """A later `compile` that names no metrics keeps the earlier ones."""
    container = getattr(model, "_compile_metrics", None)
    return {
        name: getattr(container, f"_user_{name}") for name in ("metrics", "weighted_metrics") if container
    }


def saved_compile_config(model: Any) -> Any:
    """As in a file. It is empty if Keras could not write it."""
    return _as_json(model.get_compile_config) or {}


def built_for(optimizer: Any) -> list[Any]:
    """The variables that it has slots for."""
    return list(getattr(getattr(optimizer, "inner_optimizer", optimizer), "_trainable_variables", []))


def clear_losses(model: Any) -> None:
    model._clear_losses()


def build_for_step(model: Any, batch: Any) -> None:
    """As `fit` and `evaluate` do first. On TensorFlow, the step itself builds what it uses."""
    if keras.backend.backend() != "tensorflow":
        model._symbolic_build(data_batch=batch)


def final_logs(model: Any, logs: Any) -> dict[str, Any]:
    """What `fit` or `evaluate` would report after a step that returned these, in the order of their list."""
    flat: dict[str, Any] = {}
    for name, value in (model._get_metrics_result_or_logs(logs) or {}).items():
        flat |= value if isinstance(value, dict) else {name: value}
    listed = (
        keras.tree.flatten(model._flatten_metrics_in_order({name: name for name in flat})) if flat else []
    )
    return {name: flat[name] for name in (*listed, *flat)}


def flat_metrics(model: Any) -> list[Any]:
    """With the compiled metrics in place of their container."""
    container = _private("trainers.compile_utils", "CompileMetrics")
    return [
        one
        for metric in model.metrics
        for one in (metric.metrics if isinstance(metric, container) else [metric])
    ]


def metrics_by_log_name(model: Any) -> dict[str, Any]:
    """Only the container knows the prefixes, so it is asked for results while each metric gives itself."""
    container: Any = getattr(model, "_compile_metrics", None)
    compiled = container.metrics if container is not None and container.built else []
    named = {metric.name: metric for metric in model.metrics if metric is not container}
    try:
        for metric in compiled:
            vars(metric)["result"] = lambda metric=metric: metric
        return named | (container.result() if compiled else {})
    finally:
        for metric in compiled:
            vars(metric).pop("result", None)


def direction_of(metric: Any) -> str | None:
    return getattr(metric, "_direction", None)


def inner_layers(layer: Any) -> list[Any]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def parts_of(layer: Any) -> list[Any]:
    """It changes when a layer is added, replaced or adapted, or a weight is added, as by `enable_lora`."""
    attributes = vars(layer)
    counts = len(layer._trainable_variables), len(layer._non_trainable_variables)
    boundaries = attributes.get("bin_boundaries")
    adapted = attributes.get("lookup_table"), None if boundaries is None else list(boundaries)
    return [*map(id, layer._layers), *counts, *adapted]


def compiled_objects(model: Any, optimizer: Any) -> list[Any]:
    """Each `compile` replaces the first. The others are replaced by a new schedule or new exclusions."""
    options = [getattr(optimizer, name, None) for name in ("_learning_rate", "_exclude_from_weight_decay")]
    return [getattr(model, "_compile_config", None), *options]


def build_scores(model: Any, batch: tuple[Any, Any, Any], y_pred: Any) -> None:
    """Makes the compiled metrics' variables, without a call of the model."""
    y, weights = keras.tree.map_structure(_symbolic, batch[1:])  # x may be strings, which few backends have
    if model._compile_loss is not None and not model._compile_loss.built:
        model._compile_loss.build(y, y_pred)
    if model._compile_metrics is not None and not model._compile_metrics.built:
        _private("backend", "compute_output_spec")(
            model.compute_metrics, None, y, y_pred, sample_weight=weights
        )


def restored_epoch(model: Any) -> int | None:
    """BackupAndRestore sets it."""
    return getattr(model, "_initial_epoch", None)


def symbolic_outputs(model: Any) -> Any:
    return getattr(model, "_functional", model)._outputs_struct


def symbolic_inputs(model: Any) -> Any:
    """In their structure, or None for a model without a keras.Input."""
    return getattr(getattr(model, "_functional", model), "_inputs_struct", None)


def saved_values(model: Any) -> dict[str, Any]:
    """What a weights file holds at each path: a variable, or a tensor that is computed for it."""
    groups: dict[str, dict[str, Any]] = {}

    def make(self: Any, path: str, metadata: Any = None) -> dict[str, Any]:
        return groups.setdefault(f"{path}/vars".lstrip("/"), {})

    members = {"__init__": lambda self: None, "__bool__": lambda self: True, "make": make}
    store = type("Store", (_private("saving.saving_lib", "H5IOStore"),), members)()
    numpy = variable_class().numpy
    saver = threading.get_ident()  # optimizers store their variables' values
    with mock.patch.object(
        variable_class(), "numpy", lambda v: v if threading.get_ident() == saver else numpy(v)
    ):
        _private("saving.saving_lib", "_save_state")(model, store, None, "", set())
    return {f"{path}/{key}": value for path, group in groups.items() for key, value in group.items()}


def _backend_namespaces() -> list[Any]:
    """Each has the backend's core functions under their own names."""
    backend = importlib.import_module("keras.src.backend")
    return [backend, *([backend.ops] if hasattr(backend, "ops") else []), _backend_module("core")]


def _is_traced(args: Any = None, kwargs: Any = None) -> bool:
    return bool(leaves_of((args, kwargs), (keras.KerasTensor, Size, variable_class())))


def _is_call_traced(args: Any = None, kwargs: Any = None) -> bool:
    """A function of keras.ops asks only about its operands, but an option may be traced too."""
    if _is_traced(args, kwargs):
        return True
    given = sys._getframe(2).f_locals
    if "self" not in given:
        return sys._getframe(2).f_globals["__name__"].startswith("keras.src.ops.") and _is_traced(given)
    operation = given["self"]
    is_function = type(operation).__module__.startswith("keras.src.ops.")
    return is_function and bool(leaves_of(vars(operation), (Tracer, Size)))


def _hook_variables(patches: Patches, recorder: "Recorder") -> None:
    variable = variable_class()

    def forwarded(name: str) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: getattr(recorder.read(self), name)(*args, **kwargs)

    for name in ("numpy", *(f"__{name}__" for name in _VARIABLE_OPERATORS)):
        patches.replace(variable, name, forwarded(name))
    patches.set(variable, "value", property(patches.either(variable.value.fget, recorder.read)))
    patches.replace(variable, "assign", recorder.assign)
    patches.run_plainly(variable, "__init__")
    patches.replace(variable, "__init__", outside_stateless_scope()(variable.__init__))
    patches.set(keras, "Variable", variable)  # in Keras 3.4 it is a subclass, which weights are not of


def _hook_layers(patches: Patches, recorder: "Recorder") -> None:
    add_loss = keras.Layer.add_loss
    patches.replace(keras.Layer, "symbolic_call", lambda self, *a, **k: recorder.layer(self, a, k))
    patches.replace(
        keras.Layer, "add_loss", lambda self, x: recorder.add_loss(x, lambda term: add_loss(self, term))
    )
    patches.run_plainly(keras.Layer, "_maybe_build")
    # A traced call must not count among a layer's calls in a functional model.
    patches.replace(sys.modules[keras.Layer.__module__], "Node", lambda **kwargs: None)


def _unsharded(
    model: Any,
    trainable_variables: Any = None,
    non_trainable_variables: Any = None,
    optimizer_variables: Any = None,
    metrics_variables: Any = None,
) -> tuple[Any, ...]:
    """In older versions a step on JAX ends with this, and only `fit` prepares for it."""
    return trainable_variables, non_trainable_variables, optimizer_variables, metrics_variables


def _inherited(kind: Any, name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(super(kind, self), name)(*args, **kwargs)


def _hook_optimizers(patches: Patches) -> None:
    """Each backend replaces parts of the base class, which is written with keras.ops."""
    base = _private("optimizers.base_optimizer", "BaseOptimizer")
    for kind in base.__subclasses__():
        for name in list(vars(kind)) if kind.__module__.startswith("keras.src.backend") else []:
            if name in ("_var_key", "add_variable_from_reference"):
                patches.run_plainly(kind, name)
            elif not name.startswith("__") and inspect.isfunction(vars(base).get(name)):
                patches.replace(kind, name, _inherited(kind, name))
    patches.replace(keras.Model, "_enforce_jax_state_sharding", _unsharded)
    scaler = keras.optimizers.LossScaleOptimizer
    patches.replace(scaler, "_tf_apply", lambda self, *args, **kwargs: self._common_apply(*args, **kwargs))


class _OpsAsBackend:
    """What Keras's preprocessing layers get as `self.backend`."""

    def __getattr__(self, name: str) -> Any:
        if name in ("core", "linalg", "math", "nn", "numpy", "ops"):
            return self
        if name == "random":
            return keras.random
        return getattr(keras.ops, name, None) or getattr(importlib.import_module("keras.src.backend"), name)


def _hook_direct_calls(patches: Patches, recorder: "Recorder") -> None:
    """Keras's own code calls these without going through keras.ops."""

    def through_ops(original: Callable[..., Any]) -> Callable[..., Any]:
        def convert(x: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not _is_traced(x):
                return original(x, dtype, *args, **kwargs)
            tensor = recorder.tensor(x)
            return tensor if dtype is None else keras.ops.cast(tensor, dtype)

        return convert

    is_tensor = _backend_module("core").is_tensor
    for module in _backend_namespaces():
        for name in ("convert_to_tensor", "cast"):
            if hasattr(module, name):
                patches.replace(module, name, through_ops(getattr(module, name)))
        patches.replace(module, "is_tensor", lambda x: isinstance(x, Tracer) or is_tensor(x))
    constant = type(_backend_module("core").convert_to_tensor(0))
    get_item = constant.__getitem__
    patches.replace(
        constant,
        "__getitem__",
        lambda x, key: keras.ops.get_item(recorder.tensor(x), key) if _is_traced(key) else get_item(x, key),
    )
    dynamic = _private("utils.backend_utils", "DynamicBackend")
    patches.replace(dynamic, "__getattr__", lambda self, name: getattr(_OpsAsBackend(), name))


@functools.cache
def _with_option(kind: Any, option: str) -> Any:
    def call(self: Any, *args: Any) -> Any:
        return kind.call(self, *args, getattr(self, option))

    def initialize(self: Any, **options: Any) -> None:
        vars(self).update(options)

    parameter = inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY)
    vars(initialize)["__signature__"] = inspect.Signature([parameter])
    return type(kind.__name__, (), {"__module__": kind.__module__, "__init__": initialize, "call": call})


def _in_present_layout(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, Any]:
    kind: Any = type(operation)
    option = _BECAME_OPTIONS.get(kind.__name__) if kind.__module__.startswith("keras.") else None
    if option is None or option not in (signature := inspect.signature(operation.call)).parameters:
        return operation, args, kwargs
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return _with_option(kind, option)(**{option: bound.args[-1]}), bound.args[:-1], {}


def _redirect(patches: Patches, module: Any, name: str, symbolic: Callable[..., Any]) -> None:
    original = getattr(module, name)
    patches.replace(module, name, lambda *a, **k: (symbolic if _is_traced(a, k) else original)(*a, **k))


def _hook_backend_operations(patches: Patches) -> None:
    """From Keras 3.16 on, its layers, metrics and optimizers call these in place of keras.ops."""
    backend_ops = getattr(_backend_namespaces()[0], "ops", None)
    if backend_ops is None:
        return
    for part in ("image", "linalg", "math", "nn", "numpy"):
        module, public = getattr(backend_ops, part), getattr(keras.ops, part, keras.ops)
        for name in set(vars(module)) & set(vars(public)) - set(_CREATE):
            if inspect.isfunction(getattr(public, name)):
                _redirect(patches, module, name, getattr(public, name))
    for name in ("scatter", "scatter_update", "slice", "slice_update", "stop_gradient", "unstack"):
        _redirect(patches, backend_ops, name, getattr(keras.ops, name))


def _hook_unchecked_functions(patches: Patches) -> None:
    """Older versions of keras.ops hand these to the backend without a look at their arguments."""

    def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
        return _private("ops.numpy", "Arange")().symbolic_call(start, stop, step, dtype)

    _redirect(
        patches,
        _backend_module("core"),
        "stop_gradient",
        lambda x: _private("ops.core", "StopGradient")().symbolic_call(x),
    )
    if "dtype" in inspect.signature(_private("ops.numpy", "Arange").call).parameters:
        _redirect(patches, _backend_module("numpy"), "arange", arange)


def hook_keras(
    patches: Patches,
    recorder: "Recorder",
    create: Callable[..., Any],
    draw: Callable[..., Any],
    control_flow: Any,
) -> None:
    """While the recorder `is_recording`, it and those others get the calls that would reach the backend."""
    patches.replace(
        keras.Operation,
        "symbolic_call",
        lambda self, *a, **k: recorder.operation(*_in_present_layout(self, a, k)),
    )
    patches.replace_aliases(_private("backend.common.keras_tensor", "any_symbolic_tensors"), _is_call_traced)
    patches.replace(_private("ops", "operation_utils"), "validate_reshape_shape", lambda *a, **k: None)
    _hook_variables(patches, recorder)
    _hook_layers(patches, recorder)
    _hook_optimizers(patches)
    _hook_direct_calls(patches, recorder)
    _hook_unchecked_functions(patches)
    for name in _TAKE_SIZES:
        patches.replace_function(_backend_module("numpy"), name, create, always=False)
    _hook_backend_operations(patches)
    for module, name in itertools.product(_backend_namespaces(), _CONTROL_FLOW):
        patches.replace(module, name, getattr(control_flow, name))
    rnn = _private("backend", "rnn")  # a module from Keras 3.16 on
    patches.replace(rnn if inspect.ismodule(rnn) else _backend_namespaces()[0], "rnn", control_flow.rnn)
    random = _backend_module("random")
    for name in dir(keras.random):
        if name.islower() and inspect.isfunction(getattr(random, name, None)):
            patches.replace_function(random, name, draw, always=True)
