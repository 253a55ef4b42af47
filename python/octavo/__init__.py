"""Trains Keras models on TPU, GPU or CPU.

octavo.accelerate(model)  # `fit`, `evaluate` and `predict` now run on Octavo
history = model.fit(x, y, batch_size=1024, epochs=20, validation_split=0.2)
"""

from octavo import _core
from octavo._callbacks import History, HtmlReport
from octavo._estimate import StepEstimate
from octavo._loading import from_keras, load_model
from octavo._model import Model
from octavo._one_line import accelerate, disable, enable, estimate_step
from octavo._optimizer import Optimizer
from octavo._profile import Profile, profile
from octavo._settings import DeviceKind, devices, set_matmul_precision, set_random_seed, set_thread_count

__version__: str = _core.version
__all__ = [
    "DeviceKind",
    "History",
    "HtmlReport",
    "Model",
    "Optimizer",
    "Profile",
    "StepEstimate",
    "accelerate",
    "devices",
    "disable",
    "enable",
    "estimate_step",
    "from_keras",
    "load_model",
    "profile",
    "set_matmul_precision",
    "set_random_seed",
    "set_thread_count",
]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext octavo`."""
    enable()


def unload_ipython_extension(shell: object) -> None:
    disable()
