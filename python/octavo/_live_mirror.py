"""A copy that stays in step with its Keras model. A value moves only if it has changed and is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from octavo import _core, _storage
from octavo import _keras_internals as internals
from octavo._arrays import Array
from octavo._forms import Form
from octavo._linked_copy import Copy
from octavo._links import Link
from octavo._live_metrics import MetricVariable, has_other_state, metric_variables
from octavo._mirror import Job, Mirror
from octavo._outline import Outline


class LiveLink(Link):
    __slots__ = ("_stamp", "counts_foreign_steps")

    def __init__(self, theirs: Any, ours: _core.Variable):
        super().__init__(theirs, ours)
        self.counts_foreign_steps = False  # whether it is the counter of an optimizer that Keras has run too

    def _current_stamp(self) -> tuple[Any, Any]:
        holder = _storage.holder_of(self.theirs)
        if isinstance(holder, LiveLink):  # another model, which shares the variable, has trained it
            return (id(holder), holder.ours.assignment_count()), holder
        return _storage.stamp_of(self.theirs)

    def note_agreement(self) -> None:
        super().note_agreement()
        self._stamp = self._current_stamp()

    def push(self) -> None:
        holder = _storage.holder_of(self.theirs)
        if isinstance(holder, LiveLink):
            self.ours.assign_from(holder.ours)
            self.note_agreement()
        else:
            super().push()
            self.counts_foreign_steps |= self.theirs.name == "iteration" and bool(self.ours.value())

    def take_over(self, earlier: Link) -> None:
        self._stamp = None, None
        self.counts_foreign_steps = isinstance(earlier, LiveLink) and earlier.counts_foreign_steps
        super().take_over(earlier)

    def push_if_changed(self) -> None:
        if _storage.holder_of(self.theirs) is not self and self._current_stamp()[0] != self._stamp[0]:
            self.push()

    def publish(self) -> None:
        if _storage.holder_of(self.theirs) is not self and self.is_ahead:
            _storage.defer(self.theirs, self)
            self._stamp = None, None

    def fetch(self) -> Array:
        return self.ours.value()

    def note_fetched(self) -> None:
        self.note_agreement()


class LiveMirror(Mirror):
    def __init__(self, source: Any, strategy: _core.Strategy):
        super().__init__(source, strategy, link_class=LiveLink)
        self.outline = Outline(source)
        self._prepared: set[Job] = set()
        self._linked: Copy | None = None
        self._links: list[Any] = []
        self._shared_weights: list[Any] = []
        self._metric_variables: list[MetricVariable] | None = None

    def _compile_arguments(self) -> dict[str, Any] | None:
        arguments = super()._compile_arguments()
        return arguments and arguments | internals.metrics_in_force(self.source)

    def needs_batch_for(self, job: Job) -> bool:
        return job not in self._prepared or super().needs_batch_for(job)

    def _needs_traced_steps(self) -> bool:
        metrics = keras.tree.flatten(
            [(self._arguments or {}).get(key) for key in ("metrics", "weighted_metrics")]
        )
        return any(map(has_other_state, metrics)) or super()._needs_traced_steps()

    def prepare(self, job: Job, form: Form | None) -> _core.Model:
        core = super().prepare(job, form)
        if job in self._prepared and self._linked is self.copy:
            return core
        assert self.copy is not None
        self._prepared.add(job)
        new = self.copy.link(zip(_recurrent_states(self.source), core.recurrent_states(), strict=True))
        if form and job != "predict" and core.is_compiled() and not self.traces_steps:
            internals.build_scores(self.source, form.parts, self._symbolic_outputs(core))
            new += self.link_optimizer(builds=job == "train")
        for link in new:
            link.push()
        self._list_links()
        if not self._is_fitting:  # what a callback has changed must still be noticed
            self.outline = Outline(self.source)
        return core

    def _symbolic_outputs(self, core: _core.Model) -> Any:
        outputs = [
            keras.KerasTensor([None if size < 0 else size for size in shape])
            for shape in core.output_shapes()
        ]
        structure = self.output_structure
        return keras.tree.pack_sequence_as(
            internals.symbolic_outputs(self.source) if structure is None else structure, outputs
        )

    def _list_links(self) -> None:
        assert self.copy is not None
        self._linked, self._links, self._metric_variables = self.copy, list(self.copy.links.values()), None
        self._shared_weights = self.source.weights if _storage.BACKEND.is_shared else []

    def push_changes(self) -> None:
        """Before the library runs."""
        if self._linked is not self.copy:
            self._list_links()
        for link in self._links:
            link.push_if_changed()

    def publish(self) -> None:
        """Before Python code runs. Weights that graphs or modules may hold directly cannot wait."""
        if self._linked is not self.copy:
            self._list_links()
        for link in self._links:
            link.publish()
        for variable in self._found_metric_variables():
            variable.publish()
        for weight in self._shared_weights:
            _storage.fetch(weight)
        # A step of the user's own may be a graph that holds the optimizer's variables.
        if self._shared_weights and any(link.counts_foreign_steps for link in self._links):
            self._fetch_all()

    def _fetch_all(self) -> None:
        for link in self._links:
            _storage.fetch(link.theirs)

    @contextmanager
    def fetching_after_fit(self) -> Iterator[None]:
        """Graphs may hold the optimizer's variables too. Once for a whole run, it costs little."""
        try:
            yield
        finally:
            if self.copy and _storage.BACKEND.is_shared:
                self.publish()
                self._fetch_all()

    def _found_metric_variables(self) -> list[MetricVariable]:
        if self._metric_variables is not None:
            return self._metric_variables
        if (
            self.copy is None
            or self.traces_steps
            or self._prepared <= {"predict"}
            or not self.outline.still_holds()
        ):
            return []
        core = self.copy.core
        sums = dict(zip(core.log_names(True), core.log_variables(), strict=True))
        metrics = internals.metrics_by_log_name(self.source)
        found = [
            variable
            for name, metric in metrics.items()
            if sums.get(name)
            for variable in metric_variables(metric, sums[name])
        ]
        if all(sums.values()):  # some make theirs at the first batch
            self._metric_variables = found
        return found


def _recurrent_states(model: Any) -> list[Any]:
    layers = [layer for layer in _in_order(model) if isinstance(layer, keras.layers.RNN) and layer.stateful]
    return [state for layer in layers for state in keras.tree.flatten(layer.states)]


def _in_order(layer: Any) -> list[Any]:
    return [layer, *(inner for child in internals.inner_layers(layer) for inner in _in_order(child))]
