"""The two ways to get a model."""

import warnings
from typing import Any

from octavo import _core
from octavo._checks import PathLike, count_or, file_to_read
from octavo._model import Model
from octavo._refusals import python_advice
from octavo._rivals import check_for_rivals
from octavo._seed import seeded_from_numpy
from octavo._turns import claim_process


def from_keras(
    model: Any, *, device: str = "auto", replicas: int | None = None, compile: bool = True
) -> Model:
    """Copies a Keras 3 model, with its optimizer's state. `Model.sync_to_keras` copies the results back.

    Python code in the model is traced once. A model without a `keras.Input` is copied at its first batch.

    Args:
        device: "auto" (TPU if there is one, else GPU, else CPU), "cpu", "xla-cpu", "gpu", "tpu", or a
            worker's "grpc://HOST:PORT".
        replicas: How many devices share each batch; by default every core of an accelerator, or one on a CPU.
        compile: Whether to take the loss, the metrics and the optimizer too.
    """
    require_keras_model("from_keras", model)
    from octavo._mirror import Mirror

    mirror = Mirror(model, connect(device, replicas), bool(compile))
    mirror.copy_if_possible()
    return Model(mirror)


def require_keras_model(function: str, source: Any) -> None:
    if not any(
        base.__name__ == "Model" and base.__module__.startswith("keras.") for base in type(source).__mro__
    ):
        raise TypeError(f"{function} needs a Keras 3 model, not {source!r}; load_model reads any saved model")


def load_model(
    filepath: PathLike, *, device: str = "auto", replicas: int | None = None, compile: bool = True
) -> Model:
    """Reads a .keras, .h5 or .json file, without Keras. The options are those of `from_keras`."""
    path = file_to_read(filepath)
    strategy = connect(device, replicas)
    with python_advice(), seeded_from_numpy():  # a file without weights leaves them to the initializers
        loaded = _core.load_model(path, bool(compile), strategy)
    if steps := _core.describe_array_steps(loaded):
        advice = "only named columns get that in memory, so do the same to your arrays"
        warnings.warn(f"when the command reads data for {path}, {steps}; {advice}", stacklevel=2)
    return Model(loaded)


def connect(device: str, replicas: int | None) -> _core.Strategy:
    claim_process()
    if not isinstance(device, str):
        raise TypeError(f"device must be a name such as 'auto', 'cpu' or 'tpu', not {device!r}")
    check_for_rivals(device)
    return _core.Strategy.connect(device, count_or(0, "replicas", replicas))
