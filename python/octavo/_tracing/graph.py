"""A recorded graph, in the form that the library reads."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import keras
import numpy as np

from octavo._tracing.tracers import BATCH_SIZES, Size, Spec, Tracer, UntraceableError

_LIBRARIES = ("keras", "octavo", "jax", "tensorflow", "torch", "numpy", "optree")
MIXES_ROWS = (
    "it mixes the rows of a batch, or moves the batch from the first axis; "
    "across rows, only keras.ops.sum, mean, var, std, max and min are supported"
)


def is_own_code(frame: FrameType) -> bool:
    """As opposed to Keras's, Python's, a backend's or this package's."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def _current_line() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "octavo._tracing.recording":
        if is_own_code(frame):  # without its folder, which would go into the saved file
            return f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"
        frame = frame.f_back
    return "a layer of Keras's"


class Graph:
    def __init__(self, inputs: Sequence[Spec]):
        self.nodes: list[dict[str, Any]] = []
        self.sample_count = len(inputs[0].shapes) if inputs else len(BATCH_SIZES)
        self._value_count = 0
        self.inputs = [self._new_value(spec) for spec in inputs]

    def add(
        self, kind: str, inputs: Sequence[Tracer], results: Sequence[Spec], **fields: Any
    ) -> list[Tracer]:
        """Tracers and sizes among the fields become references to the node's inputs."""
        operands = list(inputs)
        encoded = {key: _encode(value, operands) for key, value in fields.items()}
        if any(operand.graph is not self for operand in operands):
            raise UntraceableError("it uses a tensor that an earlier call has kept; keep it in a variable")
        self.nodes.append(
            {
                "kind": kind,
                "line": _current_line(),
                "inputs": [operand.number for operand in operands],
                "results": [self._describe(spec) for spec in results],
                **encoded,
            }
        )
        return [self._new_value(spec) for spec in results]

    def same_in_all_samples(self, dtype: str, shape: Sequence[int]) -> Spec:
        return Spec(dtype, (tuple(shape),) * self.sample_count)

    def _new_value(self, spec: Spec) -> Tracer:
        self._value_count += 1
        return Tracer(spec, self, self._value_count - 1)

    def _describe(self, spec: Spec) -> dict[str, Any]:
        if spec.batch_axes:
            # The first axis may hold several entries for each row, but the same number for all.
            first, second = spec.shapes[0][0], spec.shapes[1][0]
            is_proportional = first * BATCH_SIZES[1] == second * BATCH_SIZES[0]
            if spec.batch_axes != [0] or not is_proportional or first % BATCH_SIZES[0] != 0:
                raise UntraceableError(MIXES_ROWS)
        return {"dtype": spec.dtype, "shape": spec.static_shape, "batch": bool(spec.batch_axes)}


def _place_of(tracer: Tracer, operands: list[Tracer]) -> int:
    for place, operand in enumerate(operands):
        if operand is tracer:
            return place
    operands.append(tracer)
    return len(operands) - 1


def _encode_size(size: int | Size, operands: list[Tracer]) -> Any:
    if not isinstance(size, Size):
        return size
    left, right = size.operands
    if size.kind == "axis":
        return ["axis", _place_of(left, operands), right]
    return [size.kind, _encode_size(left, operands), _encode_size(right, operands)]


def _encode(value: Any, operands: list[Tracer]) -> Any:
    """As Keras writes a call's arguments."""
    if isinstance(value, Tracer):
        return {"class_name": "__symbol__", "config": _place_of(value, operands)}
    if isinstance(value, Size):
        return {"class_name": "__size__", "config": _encode_size(value, operands)}
    if isinstance(value, slice):
        bounds = {"start": value.start, "stop": value.stop, "step": value.step}
        return {"class_name": "__slice__", "config": _encode(bounds, operands)}
    if isinstance(value, dict):
        return {key: _encode(item, operands) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, operands) for item in value]
    if value is Ellipsis:
        return {"class_name": "__ellipsis__", "config": {}}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) or keras.ops.is_tensor(value):
        array = value if isinstance(value, np.ndarray) else keras.ops.convert_to_numpy(value)
        dtype = keras.backend.standardize_dtype(value.dtype)
        values = array.astype("float32") if dtype == "bfloat16" else array
        return {"class_name": "__tensor__", "config": {"value": values.tolist(), "dtype": dtype}}
    raise UntraceableError(f"it passes a {type(value).__name__} to keras.ops, which cannot be recorded")
