"""Gradients, as the backends' own ways of asking for them all need them."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from octavo._tracing.recorder import Recorder
from octavo._tracing.tracers import Tracer, UntraceableError


class Tape:
    """Gradients flow through the nodes that were recorded while it ran."""

    def __init__(self, recorder: Recorder):
        self._recorder, self._graph = recorder, recorder.graph
        self._block = self._graph.nodes
        self._edges: list[int] = []  # where it started and stopped, in turn

    @property
    def is_running(self) -> bool:
        return len(self._edges) % 2 == 1

    def switch(self) -> None:
        """Starts or stops it."""
        self._edges.append(len(self._block))

    def clear(self) -> None:
        self._edges = [len(self._block)] if self.is_running else []

    def gradients(self, target: Any, sources: Sequence[Any]) -> list[Tracer | None]:
        """Of the target's sum, for variables and tracers. It is None where the target does not use one."""
        if self._graph.nodes is not self._block:
            raise UntraceableError("a gradient must be taken in the same loop's body as its computation")
        target, edges = self._recorder.tensor(target), [*self._edges, len(self._block)]
        spans = list(zip(edges[::2], edges[1::2], strict=False))
        values, weights = self._reached_from(target, spans)
        keys = [self._key_of(source) for source in sources]
        wanted = {
            key: source
            for key, source in zip(keys, sources, strict=True)
            if key[1] in (weights if key[0] else values)
        }
        if not wanted:
            return [None] * len(sources)
        order = sorted(wanted)  # tracers first
        tracers = [wanted[key] for key in order if not key[0]]
        variables = [variable_behind(wanted[key]) for key in order if key[0]]
        specs = [self._graph.same_in_all_samples(variable.dtype, variable.shape) for variable in variables]
        indices = [key[1] for key in order if key[0]]
        results = self._graph.add(
            "gradients",
            [target, *tracers],
            [*(x.spec for x in tracers), *specs],
            weights=indices,
            spans=spans,
        )
        found = dict(zip(order, results, strict=True))
        return [found.get(key) for key in keys]

    def _key_of(self, source: Any) -> tuple[bool, int]:
        """Whether it is a variable, and its number."""
        if (variable := variable_behind(source)) is not None:
            return True, self._recorder.parts.weight_index(variable)
        if not isinstance(source, Tracer):
            raise UntraceableError(
                "a gradient's source must be a Keras variable, or a tensor that the step computes"
            )
        return False, source.number

    def _reached_from(self, target: Tracer, spans: list[tuple[int, int]]) -> tuple[set[int], set[int]]:
        """The numbers of the values and the weights that a gradient flows to."""
        taped = {index for first, end in spans for index in range(first, end)}
        values, weights, pending = set[int](), set[int](), [target]
        while pending:
            value = pending.pop()
            if value.number in values or "float" not in value.dtype:
                continue
            values.add(value.number)
            origin = self._graph.origins[value.number]
            if origin and (
                origin.block is not self._block or origin.index in taped or value.variable is not None
            ):
                weights.update(origin.weights)
                pending += origin.operands
        return values, weights


def variable_behind(source: Any) -> Any:
    """The backends take a variable's `value` for the variable. It gives None for any other tensor."""
    return source.variable if isinstance(source, Tracer) else source if hasattr(source, "path") else None


def weighted_total(targets: Sequence[Any], weights: Sequence[Any] | None) -> Any:
    """One target that has the gradients of several, each pulled back from its weight."""
    pairs = zip(targets, weights or [None] * len(targets), strict=True)
    terms = [target if weight is None else target * ops.stop_gradient(weight) for target, weight in pairs]
    return terms[0] if len(terms) == 1 else sum(ops.sum(term) for term in terms)
