"""The ways to have Keras's own models run on Octavo. Nothing here imports Keras before the user does."""

import functools
import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from octavo._estimate import StepEstimate
from octavo._loading import connect, from_keras, require_keras_model

KerasModel = TypeVar("KerasModel")


def accelerate(model: KerasModel, *, device: str = "auto", replicas: int | None = None) -> KerasModel:
    """Returns the same Keras model, whose `fit`, `evaluate`, `predict` and `*_on_batch` now run on Octavo.

    Args:
        device: "auto" (TPU if there is one, else GPU, else CPU), "cpu", "xla-cpu", "gpu", "tpu", or a
            worker's "grpc://HOST:PORT".
        replicas: How many devices share each batch; by default every core of an accelerator, or one on a CPU.
    """
    require_keras_model("accelerate", model)
    from octavo import _switch

    _switch.accelerate(model, connect(device, replicas))
    return model


def estimate_step(
    model: Any,
    x: Any = None,
    y: Any = None,
    batch_size: int = 32,
    *,
    target: str | None = None,
    training: bool = True,
) -> StepEstimate:
    """As `Model.estimate_step`, for a Keras model. One that is not accelerated is placed by default."""
    require_keras_model("estimate_step", model)
    from octavo import _switch

    if (state := _switch.accelerated(model)) is None:
        return from_keras(model).estimate_step(x, y, batch_size, target=target, training=training)
    with state.in_step() as (mirror, fast):
        mirror.copy_if_possible()
        return fast.estimate_step(x, y, batch_size, target=target, training=training)


def enable(*, device: str = "auto", replicas: int | None = None) -> None:
    """Accelerates every Keras model of the process. One that Octavo cannot take stays on Keras.

    Unless `device` is a CPU, Keras's backend is kept on the CPU, to leave the accelerator to Octavo.
    """
    if device not in ("cpu", "xla-cpu"):
        _keep_backends_on_cpu()

    def switch() -> None:
        try:
            from octavo import _switch
        except ValueError as refusal:
            print(f"octavo: every model stays on Keras: {refusal}", file=sys.stderr)
            return

        _switch.install()
        _switch.connect_for_all = functools.cache(lambda: connect(device, replicas))

    _after_import("keras", switch)


def disable() -> None:
    """Undoes `enable`, but for where the backend runs. It leaves what `accelerate` did."""
    sys.meta_path[:] = [x for x in sys.meta_path if not (isinstance(x, _AfterImport) and x.name == "keras")]
    if switch := sys.modules.get("octavo._switch"):
        switch.connect_for_all = None  # type: ignore[attr-defined]


def _keep_backends_on_cpu() -> None:
    """It has no effect on a backend that has already opened its devices."""
    os.environ.update(JAX_PLATFORMS="cpu", KERAS_TORCH_DEVICE="cpu")
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_platforms", "cpu")
    _after_import("tensorflow", _hide_gpus_from_tensorflow)


def _hide_gpus_from_tensorflow() -> None:
    try:
        sys.modules["tensorflow"].config.set_visible_devices([], "GPU")
    except RuntimeError:
        pass  # it has them already, which `connect` reports


def _after_import(name: str, action: Callable[[], None]) -> None:
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _AfterImport(name, action))


class _AfterImport(importlib.abc.MetaPathFinder):
    """A script chooses Keras's backend before it imports Keras, so Octavo must not import it first."""

    def __init__(self, name: str, action: Callable[[], None]):
        self.name, self._action = name, action

    def find_spec(
        self, fullname: str, path: Any, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != self.name:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(fullname, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: Any) -> None:
            execute(module)
            self._action()

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec
