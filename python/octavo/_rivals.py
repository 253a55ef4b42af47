"""Finds a backend of Keras's that holds the accelerator which Octavo is about to open."""

import os
import sys
import warnings

_ADVICE = "start Python again, and call octavo.enable() before importing Keras, or {}"


def _jax_platforms() -> set[str]:
    """Those that it has opened. Asking JAX itself would make it open them."""
    return set(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", ()))


def _jax_takes_most_of_gpu() -> bool:
    preallocates = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "true").lower() not in ("false", "0")
    share = (
        os.environ.get("XLA_CLIENT_MEM_FRACTION") or os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION") or 0.75
    )
    return "cuda" in _jax_platforms() and preallocates and float(share) > 0.5


def _tensorflow_takes_most_of_gpu() -> bool:
    tensorflow = sys.modules.get("tensorflow")
    has_started = getattr(
        getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None), "_initialized", False
    )
    if not tensorflow or not has_started or os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true":
        return False
    config = tensorflow.config
    return any(not config.experimental.get_memory_growth(gpu) for gpu in config.get_visible_devices("GPU"))


def check_for_rivals(device: str) -> None:
    for_jax = _ADVICE.format("set JAX_PLATFORMS=cpu")
    if device in ("auto", "tpu") and "tpu" in _jax_platforms():
        raise RuntimeError(f"JAX holds the TPU, which serves one library at a time; {for_jax}")
    if device not in ("auto", "gpu"):
        return
    if _jax_takes_most_of_gpu():
        warnings.warn(
            f"JAX has reserved most of the GPU's memory, so a step may not fit; {for_jax}", stacklevel=4
        )
    elif _tensorflow_takes_most_of_gpu():
        advice = _ADVICE.format("set TF_FORCE_GPU_ALLOW_GROWTH=true")
        warnings.warn(
            f"TensorFlow has reserved most of the GPU's memory, so a step may not fit; {advice}", stacklevel=4
        )
