"""Runs Python code on tracers, and says where it fails."""

import functools
import json
import linecache
import re
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from octavo import _keras_internals as internals
from octavo._tracing import backend_gradients, by_rows, draws, jax_aliases, tensorflow_aliases, torch_aliases
from octavo._tracing.graph import Graph, is_own_code
from octavo._tracing.loops import ControlFlow
from octavo._tracing.patches import Patches
from octavo._tracing.recorder import Parts, Recorder
from octavo._tracing.tracers import BATCH_SIZES, Spec

FORMAT = 2
# For the sizes that an Input leaves open. Short ones fit a table of positions, and long ones survive pooling.
LENGTHS = ((8, 12), (96, 160))
_one_trace_at_a_time = threading.Lock()


def batch_spec(dtype: str, shape: Sequence[int | None], lengths: tuple[int, ...]) -> Spec:
    """`lengths` are the two samples for each None after the first axis, if any input has one."""
    first, *other = lengths or (0,)
    samples = [(rows, first) for rows in BATCH_SIZES] + [(BATCH_SIZES[0], length) for length in other]
    shapes = [(rows, *(length if size is None else size for size in shape[1:])) for rows, length in samples]
    return Spec(dtype, tuple(shapes))


def record(
    subject: str,
    function: Callable[..., Any],
    specs: Sequence[Spec],
    parts: Parts,
    collects_losses: bool = True,
) -> tuple[dict[str, Any], Any]:
    """The graph, and the function's results as tracers, in their structure."""
    graph = Graph(specs)
    recorder = Recorder(graph, parts, collects_losses)
    with _naming_the_line(subject), _listening(recorder):
        outputs = keras.tree.map_structure(recorder.tensor, function(*graph.inputs))
        described = []
        for output in keras.tree.flatten(outputs):
            mask = internals.mask_of(output)
            described.append(
                {"value": output.number, "mask": None if mask is None else recorder.tensor(mask).number}
            )
    return {"nodes": graph.nodes, "outputs": described}, outputs


def record_steadily(subject: str, attempt: Callable[[], tuple[Any, Any]]) -> tuple[Any, Any]:
    """Records until a graph comes out as the one before. The first may build what it needs."""
    before = json.dumps(attempt()[0])
    for _ in range(2):
        graph, outputs = attempt()
        if (text := json.dumps(graph)) == before:
            return graph, outputs
        before = text
    raise ValueError(
        f"{subject} computes something else each time that it is called; "
        "draw numbers with keras.random, and count in a variable from add_weight"
    )


@contextmanager
def _listening(recorder: Recorder) -> Iterator[None]:
    with _one_trace_at_a_time, Patches(recorder) as patches:
        create, draw = (functools.partial(function, recorder) for function in (by_rows.create, draws.draw))
        internals.hook_keras(patches, recorder, create, draw, ControlFlow(recorder))
        for module in (tensorflow_aliases, torch_aliases, jax_aliases, backend_gradients):
            module.install(patches, recorder)
        yield


@contextmanager
def _naming_the_line(subject: str) -> Iterator[None]:
    try:
        with internals.plain_tracebacks():
            yield
    except Exception as error:
        own = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_own_code(frame)]
        message = f"cannot trace {subject}: " + re.sub(r"\x1b\[\d+m", "", str(error))
        if own:
            file, line = own[-1][0].f_code.co_filename, own[-1][1]
            message += f"\n  {file}, line {line}: {linecache.getline(file, line).strip()}"
        raise ValueError(message) from error
