"""A recorded graph, in the form that the library reads."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import keras
import numpy as np

from octavo._tracing.tracers import BATCH_SIZES, Size, Spec, Tracer, UntraceableError, leaves_of, sample_of

_LIBRARIES = ("keras", "octavo", "jax", "tensorflow", "torch", "numpy", "optree")
Node = dict[str, Any]
Uses = tuple[Sequence[Tracer], Sequence[int]]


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


@dataclass
class Origin:
    """Where a value was computed, and what a gradient would flow on to."""

    block: list[Node]
    index: int
    operands: list[Tracer]
    weights: Sequence[int]


class Graph:
    def __init__(self, inputs: Sequence[Spec]):
        self.nodes: list[Node] = []  # those of the innermost open block
        self.sample_count = len(inputs[0].shapes) if inputs else len(BATCH_SIZES)
        self.origins: list[Origin | None] = []  # by the values' numbers
        self.stops_gradients: Callable[[], bool] = lambda: False
        self._blocks = [self.nodes]
        self.inputs = [self._new_value(spec, None) for spec in inputs]

    def add(
        self,
        kind: str,
        inputs: Sequence[Tracer],
        results: Sequence[Spec],
        /,
        *,
        uses: Uses = ((), ()),
        **fields: Any,
    ) -> list[Tracer]:
        """Tracers and sizes among the fields become references to the node's inputs.

        `uses` are the tracers and weights that the results depend on besides those.
        """
        values = self._add(kind, inputs, results, uses, fields)
        if kind in ("read", "constant") or not self.stops_gradients():
            return values
        return [self._stopped(value) if "float" in value.dtype else value for value in values]

    def _add(
        self, kind: str, inputs: Sequence[Tracer], results: Sequence[Spec], uses: Uses, fields: Node
    ) -> list[Tracer]:
        operands = list(inputs)
        blocks = {"blocks": fields.pop("blocks")} if "blocks" in fields else {}
        encoded = {key: _encode(value, operands) for key, value in fields.items()}
        self.require_visible(operands)
        node = {
            "kind": kind,
            "line": _current_line(),
            "inputs": [operand.number for operand in operands],
            **blocks,
            "results": [describe(spec) for spec in results],
            **encoded,
        }
        specs = [*(operand.spec for operand in operands), *results]
        if any(spec.batch_axes and not spec.is_batch for spec in specs):
            node["whole"] = True
        flows = (
            []
            if fields.get("class_name") == "StopGradient"
            else [*inputs, *leaves_of(fields, Tracer), *uses[0]]
        )
        origin = Origin(self.nodes, len(self.nodes), flows, uses[1])
        self.nodes.append(node)
        return [self._new_value(spec, origin) for spec in results]

    def _stopped(self, value: Tracer) -> Tracer:
        fields = {"class_name": "StopGradient", "options": {}, "arguments": {"args": [value], "kwargs": {}}}
        return self._add("operation", [], [value.spec], ((), ()), fields)[0]

    def require_visible(self, tracers: Sequence[Tracer]) -> None:
        for tracer in tracers:
            if tracer.graph is not self:
                raise UntraceableError(
                    "it uses a tensor that an earlier call has kept; keep it in a variable"
                )
            origin = self.origins[tracer.number] if tracer.number < len(self.origins) else None
            if origin and not any(origin.block is block for block in self._blocks):
                raise UntraceableError(
                    "it uses a tensor from inside a loop; return that from the loop's body"
                )

    @property
    def is_in_loop(self) -> bool:
        return len(self._blocks) > 1

    def block(self, specs: Sequence[Spec], body: Callable[..., list[Tracer]]) -> tuple[Node, list[Tracer]]:
        """A loop's body, and its outputs. It must go into the next node, unless that is `on_trial`."""
        self.nodes = []
        self._blocks.append(self.nodes)
        try:
            origin = Origin(self.nodes, 0, [], ())
            outputs = body(*[self._new_value(spec, origin) for spec in specs])
            self.require_visible(outputs)
            numbers = [{"value": output.number} for output in outputs]
            return {
                "parameters": list(map(describe, specs)),
                "nodes": self.nodes,
                "outputs": numbers,
            }, outputs
        finally:
            self._blocks.pop()
            self.nodes = self._blocks[-1]

    def on_trial(self, specs: Sequence[Spec], body: Callable[..., list[Tracer]]) -> list[Spec]:
        """What a body gives, with nothing recorded."""
        count = len(self.origins)
        outputs = self.block(specs, body)[1]
        del self.origins[count:]
        return [output.spec for output in outputs]

    def same_in_all_samples(self, dtype: str, shape: Sequence[int]) -> Spec:
        return Spec(dtype, (tuple(shape),) * self.sample_count)

    def spec_of(self, dtype: str, sizes: Sequence[Any]) -> Spec:
        if not all(isinstance(size, Size) or hasattr(size, "__index__") for size in sizes):
            raise UntraceableError("a shape must be a tuple of numbers and of sizes from keras.ops.shape")
        samples = range(self.sample_count)
        return Spec(dtype, tuple(tuple(int(sample_of(size, i)) for size in sizes) for i in samples))

    def _new_value(self, spec: Spec, origin: Origin | None) -> Tracer:
        self.origins.append(origin)
        return Tracer(spec, self, len(self.origins) - 1)


def describe(spec: Spec) -> dict[str, Any]:
    return {"dtype": spec.dtype, "shape": spec.static_shape, "batch": spec.is_batch}


def as_rows(output: Any) -> Any:
    """Replicas share a model's output by its first axis, also where the batch is another one too."""
    if not isinstance(output, Tracer) or output.is_batch or not output.spec.has_rows:
        return output
    graph: Any = output.graph
    copy = graph.add("copy", [output], [output.spec])[0]
    graph.nodes[-1]["results"][0]["batch"] = True
    return copy


def is_constant_array(value: Any) -> bool:
    return not isinstance(value, Tracer) and (isinstance(value, np.ndarray) or keras.ops.is_tensor(value))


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
    if is_constant_array(value):
        array = value if isinstance(value, np.ndarray) else keras.ops.convert_to_numpy(value)
        dtype = keras.backend.standardize_dtype(value.dtype)
        values = array.astype("float32") if dtype == "bfloat16" else array
        return {"class_name": "__tensor__", "config": {"value": values.tolist(), "dtype": dtype}}
    raise UntraceableError(f"it passes a {type(value).__name__} to keras.ops, which cannot be recorded")
