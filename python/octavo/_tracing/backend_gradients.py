"""TensorFlow's gradient tapes, PyTorch's `backward` and JAX's `grad`, on tracers."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import keras
from keras import ops

from octavo import _keras_internals as internals
from octavo._tracing.patches import Patches
from octavo._tracing.recorder import Recorder
from octavo._tracing.tape import Tape, variable_behind, weighted_total
from octavo._tracing.tracers import Tracer, UntraceableError


def install(patches: Patches, recorder: Recorder) -> None:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        patches.replace(
            sys.modules[backend], "GradientTape", lambda *a, **k: _GradientTape(recorder, *a, **k)
        )
        for name in ("assign", "assign_add", "assign_sub"):
            patches.set(Tracer, name, _on_variable(name))
    elif backend == "torch":
        _Autograd(recorder).install(patches, sys.modules[backend])
    elif backend == "jax":
        jax = sys.modules[backend]
        patches.replace(jax, "value_and_grad", lambda *a, **k: _value_and_grad(recorder, *a, **k))
        patches.replace(jax, "grad", lambda *a, **k: _grad(recorder, *a, **k))


def _on_variable(name: str) -> Callable[..., Any]:
    return lambda tracer, value: getattr(tracer.variable, name)(value)


class _GradientTape:
    def __init__(self, recorder: Recorder, persistent: bool = False, watch_accessed_variables: bool = True):
        self._recorder, self._tape = recorder, Tape(recorder)
        self._watches_variables = watch_accessed_variables
        self._watched: list[Any] = []
        self._first_value = len(recorder.graph.origins)

    def __enter__(self) -> Any:
        self._tape.switch()
        return self

    def __exit__(self, *details: object) -> None:
        self._tape.switch()

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        self._tape.switch()
        yield
        self._tape.switch()

    def reset(self) -> None:
        self._tape.clear()

    def watch(self, tensor: Any) -> None:
        self._watched += keras.tree.flatten(tensor)

    def _is_watched(self, source: Any) -> bool:
        variable = variable_behind(source)
        if any(
            item is source or (variable is not None and variable_behind(item) is variable)
            for item in self._watched
        ):
            return True
        if variable is not None:
            return self._watches_variables and internals.is_watched_by_tapes(variable)
        return not isinstance(source, Tracer) or source.number >= self._first_value

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: Any = "none"
    ) -> Any:
        is_open = self._tape.is_running
        if not is_open:
            self._tape.switch()  # joining several targets is part of the computation
        weights = None if output_gradients is None else keras.tree.flatten(output_gradients)
        total = weighted_total(keras.tree.flatten(target), weights)
        if not is_open:
            self._tape.switch()
        flat = keras.tree.flatten(sources)
        found = iter(self._tape.gradients(total, [source for source in flat if self._is_watched(source)]))
        gradients = [next(found) if self._is_watched(source) else None for source in flat]
        if getattr(unconnected_gradients, "value", unconnected_gradients) == "zero":
            gradients = _with_zeros(gradients, flat)
        return keras.tree.pack_sequence_as(sources, gradients)

    def jacobian(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UntraceableError("a tape's Jacobians are not supported; take the gradient of each output")

    batch_jacobian = jacobian


def _with_zeros(gradients: list[Any], sources: list[Any]) -> list[Any]:
    return [
        ops.zeros_like(x) if gradient is None else gradient
        for gradient, x in zip(gradients, sources, strict=True)
    ]


def _value_and_grad(
    recorder: Recorder, fun: Callable[..., Any], argnums: Any = 0, has_aux: bool = False
) -> Callable[..., Any]:
    def copy(leaf: Any) -> Tracer:
        value = recorder.tensor(leaf)
        return recorder.graph.add("copy", [value], [value.spec])[0]

    def call(*args: Any, **kwargs: Any) -> Any:
        given = list(args)
        for place in keras.tree.flatten(argnums):
            given[place] = keras.tree.map_structure(copy, args[place])
        sources = given[argnums] if isinstance(argnums, int) else tuple(given[place] for place in argnums)
        tape, flat = Tape(recorder), keras.tree.flatten(sources)
        tape.switch()
        result = fun(*given, **kwargs)
        gradients = tape.gradients(result[0] if has_aux else result, flat)
        return result, keras.tree.pack_sequence_as(sources, _with_zeros(gradients, flat))

    return call


def _grad(
    recorder: Recorder, fun: Callable[..., Any], argnums: Any = 0, has_aux: bool = False
) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        result, gradients = _value_and_grad(recorder, fun, argnums, has_aux)(*args, **kwargs)
        return (gradients, result[1]) if has_aux else gradients

    return call


class _Autograd:
    """PyTorch tapes everything outside `no_grad`, and adds each gradient to its tensor's `grad`."""

    def __init__(self, recorder: Recorder):
        self._recorder, self._tape = recorder, Tape(recorder)
        self._tape.switch()
        self._leaves: list[Tracer] = []
        self._totals: dict[int, Any] = {}  # by the `id` of a variable or a leaf
        self._zeroed: set[int] = set()
        self._read_before_zeroed: dict[int, Any] = {}

    def install(self, patches: Patches, torch: Any) -> None:
        patches.enter_context(torch.enable_grad())
        self._recorder.graph.stops_gradients = lambda: not torch.is_grad_enabled()
        patches.set(Tracer, "backward", lambda *args, **kwargs: self._backward(*args, **kwargs))
        patches.set(Tracer, "grad", property(self._total_for, self._set_total))
        patches.set(Tracer, "requires_grad_", lambda x, requires_grad=True: self._add_leaf(x))
        patches.replace(torch.autograd, "grad", self._grad)
        patches.replace(torch.nn.Module, "zero_grad", self._zero)
        hook = sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(self._refuse_optimizer)
        patches.callback(hook.remove)
        self._refuse_custom_gradients(patches, torch.autograd.Function)
        patches.push(lambda failure, *_: None if failure else self._require_no_carry_over())

    def _add_leaf(self, tensor: Tracer) -> Tracer:
        self._leaves.append(tensor)
        self._zeroed.add(id(tensor))
        return tensor

    def _backward(
        self, loss: Tracer, gradient: Any = None, retain_graph: Any = None, create_graph: bool = False
    ) -> None:
        sources = [
            *(variable for variable in self._recorder.parts.variables if variable.trainable),
            *self._leaves,
        ]
        gradients = self._tape.gradients(weighted_total([loss], [gradient]), sources)
        for source, found in zip(sources, gradients, strict=True):
            if found is not None:
                earlier = self._totals.get(id(source))
                self._totals[id(source)] = found if earlier is None else earlier + found

    def _total_for(self, tensor: Tracer) -> Any:
        owner = tensor if tensor.variable is None else tensor.variable
        if id(owner) not in self._zeroed:
            self._read_before_zeroed[id(owner)] = owner
        return self._totals.get(id(owner))

    def _set_total(self, tensor: Tracer, value: Any) -> None:
        key = id(tensor if tensor.variable is None else tensor.variable)
        self._totals[key] = value
        self._zeroed.add(key)

    def _zero(self, module: Any, set_to_none: bool = True) -> None:
        for weight in module.weights:
            self._totals.pop(id(weight), None)
            self._zeroed.add(id(weight))

    def _require_no_carry_over(self) -> None:
        if any(self._totals.get(key) is not None for key in self._read_before_zeroed):
            raise UntraceableError(
                "gradients add up from step to step; call zero_grad in each, "
                "and give the optimizer gradient_accumulation_steps"
            )

    def _grad(
        self,
        outputs: Any,
        inputs: Any,
        grad_outputs: Any = None,
        retain_graph: Any = None,
        create_graph: bool = False,
        only_inputs: bool = True,
        allow_unused: Any = None,
    ) -> tuple[Any, ...]:
        weights = None if grad_outputs is None else keras.tree.flatten(grad_outputs)
        gradients = self._tape.gradients(
            weighted_total(keras.tree.flatten(outputs), weights), keras.tree.flatten(inputs)
        )
        return tuple(x if create_graph or x is None else ops.stop_gradient(x) for x in gradients)

    def _refuse_optimizer(self, *args: Any) -> None:
        if self._recorder.is_recording:
            raise UntraceableError("an optimizer of PyTorch's is not supported; use one of Keras's")

    @staticmethod
    def _refuse_custom_gradients(patches: Patches, function_class: Any) -> None:
        """PyTorch would run the forward function on tracers, and drop the gradient."""
        method = inspect.getattr_static(function_class, "apply")

        def apply(cls: Any, *args: Any, **kwargs: Any) -> Any:
            return method.__get__(None, cls)(*args, **kwargs)

        def refuse(*args: Any, **kwargs: Any) -> None:
            raise UntraceableError(
                "a custom gradient is not supported; write it with keras.ops.stop_gradient"
            )

        patches.set(function_class, "apply", classmethod(patches.either(apply, refuse)))
