"""Octavo's copy of a live Keras model.

What Keras's config describes is read from that. Any other `call` is traced, and so are the steps of a model
whose training the library's own losses, metrics and optimizers cannot express.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import keras

from octavo import _core
from octavo import _keras_internals as internals
from octavo._arrays import flat_arrays
from octavo._compile_config import decay_exclusions, has_custom_scores, serialize_arguments
from octavo._custom_code import has_custom_code, is_built_in_optimizer, own_methods
from octavo._forms import Form
from octavo._linked_copy import Copy
from octavo._links import Link, Pairs, optimizer_pairs
from octavo._refusals import python_advice
from octavo._tracing.check import require_same_prediction
from octavo._tracing.functions import ForeignVariableError, usual_targets
from octavo._tracing.model import LengthsNeededError, Recording, is_flat
from octavo._tracing.tracers import UntraceableError
from octavo._unsaved import has_default_epsilon, is_as_configured
from octavo._vocabularies import host_layers

Job = Literal["predict", "test", "train"]


class Mirror:
    def __init__(
        self, source: Any, strategy: _core.Strategy, compile: bool = True, link_class: type[Link] = Link
    ):
        self.source, self._strategy, self._link_class = source, strategy, link_class
        self.copy: Copy | None = None  # until a batch shows what a model without a keras.Input takes
        self._next: Copy | None = None  # a newer one, which has to wait for the end of `fit`
        self._is_fitting = False
        self._recording: Recording | None = None
        self.traces_steps = False
        self._flags = _trainable_flags(source)
        self._optimizer: Any = (
            getattr(source, "optimizer", None) if compile else None
        )  # whose state the copy has
        self._arguments = self._compile_arguments() if compile else None
        self._has_custom_scores = has_custom_scores(self._arguments)
        self._is_compiled_apart = False  # whether the Keras model has yet to be given those

    def _compile_arguments(self) -> dict[str, Any] | None:
        arguments, optimizer = internals.compile_arguments(self.source), self._optimizer
        if arguments is None:
            return None
        # Under float16, compile wraps the optimizer that it was given. It may also have been replaced since.
        was_wrapped = arguments["optimizer"] is getattr(optimizer, "inner_optimizer", False)
        return arguments | {
            "optimizer": arguments["optimizer"] if was_wrapped else optimizer,
            "auto_scale_loss": was_wrapped,
        }

    @property
    def loss(self) -> Any:
        return (self._arguments or {}).get("loss")

    @property
    def output_structure(self) -> Any:
        """None where the library's names and keys say it."""
        return self._recording and self._recording.output_structure

    def as_outputs(self, arrays: list[Any]) -> Any:
        return keras.tree.pack_sequence_as(self.output_structure, arrays)

    def needs_batch_for(self, job: Job) -> bool:
        """Whether `prepare` has to be called."""
        if self.copy is None or self.traces_steps or (job != "predict" and self._has_custom_scores):
            return True
        return self._recording is not None and self._recording.call_form is not None

    def copy_if_possible(self) -> None:
        if self.copy is None and self.source.built and internals.symbolic_inputs(self.source) is not None:
            with suppress(LengthsNeededError):
                self.prepare("predict", None)

    @contextmanager
    def fitting(self) -> Iterator[None]:
        self._is_fitting = True
        try:
            yield
        finally:
            self._is_fitting = False
            if self._next and self.copy:
                self._next.take_over(self.copy, with_optimizer=True)
                self.copy, self._next = self._next, None

    def prepare(self, job: Job, form: Form | None) -> _core.Model:
        """A copy that can do the job on such data, with the latest values of all the variables."""
        with python_advice():
            newer = self._copy_for(job, form, is_due=self.copy is None)
        if self._is_fitting and self.copy:
            self._next = newer or self._next
            if self._next:
                self._next.take_over(self.copy, with_optimizer=True)
        elif newer:
            self._adopt(newer, with_optimizer=True)
        current = self._next or self.copy
        assert current is not None
        return current.core

    def _adopt(self, newer: Copy, with_optimizer: bool) -> None:
        if self.copy:
            newer.take_over(self.copy, with_optimizer)
        else:
            for link in newer.links.values():
                link.push()
            newer.core.note_starting_weights()
        self.copy = newer

    def _copy_for(self, job: Job, form: Form | None, is_due: bool) -> Copy | None:
        """None if the present one will do."""
        source = self.source
        if is_due:
            self._choose_what_to_trace(job, form)
        has_new_call = self._trace_call(job, form)
        if self._arguments and not self.traces_steps and not self._library_can_score(job, form):
            self._trace_steps_from_now_on()
            is_due = True
        has_new_step = self._trace_step(job, form)
        if not (is_due or has_new_call or has_new_step):
            return None
        try:
            copy = self._read()
        except ValueError as refusal:
            return self._trace_more(job, form, refusal)
        if self._recording and self._recording.unchecked_example is not None:
            for link in copy.links.values():
                link.push()
            require_same_prediction(source, copy.core, self._recording.unchecked_example)
            self._recording.unchecked_example = None
        return copy

    def _choose_what_to_trace(self, job: Job, form: Form | None) -> None:
        source = self.source
        if self._arguments and self._needs_traced_steps():
            self._trace_steps_from_now_on()
        if (
            not source.built
            and form
            and (job == "predict" or not own_methods(source, ["train_step", "test_step"]))
        ):
            internals.build_on(source, form.parts[0])
        if self._recording is None and (has_custom_code(source) or not is_as_configured(source)):
            self._recording = Recording(source)

    def _needs_traced_steps(self) -> bool:
        source, arguments = self.source, self._arguments or {}
        keeps_metrics = any(
            internals.own_metrics(layer) and (layer is source or not isinstance(layer, keras.Model))
            for layer in internals.all_layers(source)
        )
        weights = set(map(id, source.weights))
        trains_others = any(id(variable) not in weights for variable in internals.built_for(self._optimizer))
        is_unusual = arguments.get("loss") is None or not is_built_in_optimizer(arguments.get("optimizer"))
        return (
            bool(own_methods(source))
            or keeps_metrics
            or trains_others
            or is_unusual
            or not has_default_epsilon()
        )

    def _trace_steps_from_now_on(self) -> None:
        """Keras's own objects are then part of the recording, so they must be the ones with the state."""
        if self.copy and self.copy.core.is_compiled() and not self.traces_steps:
            self.link_optimizer()
        self._compile_source()
        self._recording = self._recording or Recording(self.source)
        self.traces_steps = True

    def _library_can_score(self, job: Job, form: Form | None) -> bool:
        recording = self._recording
        structure = recording and recording.output_structure
        is_unnamed = isinstance(structure, list | tuple) and not getattr(self.source, "output_names", None)
        if is_unnamed or not is_flat(structure):
            return False
        if job == "predict" or form is None or not self._has_custom_scores:
            return True
        targets = form.shapes[len(flat_arrays(form.parts[0])) :][: len(flat_arrays(form.parts[1]))]
        outputs = self._output_shapes()
        return all(
            any(_fits(y, usual) for output in outputs for usual in usual_targets(output)) for y in targets
        )

    def _output_shapes(self) -> list[tuple[int | None, ...]]:
        if self._recording and self._recording.call:
            return [tuple(output["shape"]) for output in self._recording.call["outputs"]]
        return [(None, *output.shape[1:]) for output in self.source.outputs]

    def _trace_call(self, job: Job, form: Form | None) -> bool:
        recording = self._recording
        if recording is None:
            return False
        if not recording.needs_form:
            is_needed = recording.call is None
        else:
            is_known = form is None or (
                recording.call_form is not None and recording.call_form.covers(form.inputs)
            )
            is_needed = not is_known and (job == "predict" or not self.traces_steps)
        if is_needed:
            recording.add_call(form)
        return is_needed

    def _trace_step(self, job: Job, form: Form | None) -> bool:
        recording = self._recording
        if (
            not (recording and self.traces_steps and form)
            or job == "predict"
            or recording.has_step(job == "train", form)
        ):
            return False
        recording.add_step(job == "train", form)
        if recording.call is None and all(layer.built for layer in internals.all_layers(self.source)):
            try:  # so that a saved file can predict too
                recording.add_call(form)
            except ValueError:
                pass  # its `call` takes something else than its step
        return True

    def _trace_more(self, job: Job, form: Form | None, refusal: ValueError) -> Copy | None:
        """The library lacks a class or an option, which Keras's own code can stand in for."""
        if isinstance(refusal.__cause__, UntraceableError) and not isinstance(
            refusal.__cause__, ForeignVariableError
        ):
            raise refusal
        if any(f"layer '{layer.name}'" in str(refusal) for layer in host_layers(self.source)):
            raise refusal  # its code is TensorFlow's
        try:
            if self._recording is None:
                self._recording = Recording(self.source)
            elif (
                self._arguments
                and not self.traces_steps
                and (not self._is_compiled_apart or self._has_custom_scores)
            ):
                self._trace_steps_from_now_on()
            else:
                raise refusal
            return self._copy_for(job, form, is_due=True)
        except ValueError as failure:
            if failure is refusal or str(failure) == str(refusal):
                raise refusal from None
            raise ValueError(f"{refusal}\nand {failure}") from failure.__cause__

    def _read(self) -> Copy:
        source, recording = self.source, self._recording
        config: dict[str, Any] = internals.serialize_architecture(source) | {
            "keras_version": keras.__version__,
            "compile_config": {},
        }
        if self.traces_steps:
            config["compile_config"] = internals.saved_compile_config(source)
        elif self._arguments:
            config["compile_config"] = serialize_arguments(self._arguments, self._output_shapes())
        traced = recording and recording.member(self.traces_steps) | {"architecture": config["config"]}
        core = _core.parse_model(
            json.dumps(config), json.dumps(traced) if traced else "", bool(self._arguments), self._strategy
        )
        copy = Copy(core, self._link_class)
        if recording:
            copy.link(zip(recording.parts.variables, core.recorded_variables(), strict=True))
        else:
            copy.link(_weight_pairs(source, core))
        if self._arguments and not self.traces_steps:
            if any(id(variable) in copy.links for variable in getattr(self._optimizer, "variables", ())):
                raise ValueError("the model reads its optimizer's variables, so its steps must be traced")
            optimizer = self._arguments["optimizer"]
            core.exclude_from_weight_decay(decay_exclusions(optimizer, source, core))
            if self._is_compiled_apart:
                core.set_steps_per_execution(self._arguments["steps_per_execution"] or 0)
            else:
                copy.link(self._optimizer_pairs(copy))
        return copy

    def _optimizer_pairs(self, copy: Copy) -> Pairs:
        trained = [copy.links[id(variable)].ours for variable in internals.built_for(self._optimizer)]
        return optimizer_pairs(self._optimizer, copy.core.optimizer_variables(trained))

    def compile(self, arguments: dict[str, Any]) -> None:
        """Compiles the copy alone, with the layers frozen as they now are in Keras."""
        before = dict(vars(self))
        try:
            # Keras goes by the model's own policy, and not by its layers'.
            scales = arguments["auto_scale_loss"] and self.source.dtype_policy.name == "mixed_float16"
            self._arguments, self._is_compiled_apart = arguments | {"auto_scale_loss": bool(scales)}, True
            self._has_custom_scores = has_custom_scores(arguments)
            self._optimizer, had_steps, self.traces_steps = None, self.traces_steps, False
            self._flags, flags = _trainable_flags(self.source), self._flags
            earlier_form = self._recording.call_form if self._recording else None
            if had_steps or flags != self._flags:
                self._recording = None
            if (earlier := self.copy) is None:
                return
            self.copy = None  # its optimizer is not carried over
            if internals.symbolic_inputs(self.source) is None and earlier_form is None:
                raise ValueError(
                    f"compile model '{self.source.name}' in Keras, and give it to from_keras again"
                )
            with python_advice():
                newer = self._copy_for("predict", earlier_form, is_due=True)
            assert newer is not None
            self.copy = earlier
            self._adopt(newer, with_optimizer=False)
        except BaseException:
            vars(self).update(before)
            raise

    def _compile_source(self) -> None:
        if self._is_compiled_apart and self._arguments:
            self.source.compile(
                **self._arguments | {"steps_per_execution": self._arguments["steps_per_execution"] or 1}
            )
            self._optimizer, self._is_compiled_apart = self.source.optimizer, False

    def link_optimizer(self, builds: bool = False) -> list[Link]:
        """Gives Keras's optimizer a place for all that the copy's has. Returns the new links."""
        assert self.copy is not None
        self._compile_source()
        if (builds or self.copy.core.optimizer().built()) and not self._optimizer.built:
            self._optimizer.build([w for w in self.source.weights if self.copy.links[id(w)].ours.trainable()])
        return self.copy.link(self._optimizer_pairs(self.copy))

    def update_source(self) -> None:
        if self.copy is None:
            return  # nothing has changed yet
        source = self.source
        if self._arguments and not self._is_compiled_apart and source.optimizer is not self._optimizer:
            raise ValueError(
                f"model '{source.name}' has been compiled again since from_keras, so the optimizer's state "
                "does not fit it; for the weights alone, call its set_weights with this model's get_weights()"
            )
        if self._arguments and not self.traces_steps:
            self.link_optimizer()
        own = set(map(id, (*source.weights, *(self._optimizer.variables if self._optimizer else ()))))
        for key, link in self.copy.links.items():
            if key in own or link.is_ahead:
                link.pull()
        for layer in internals.all_layers(source):
            if isinstance(layer, keras.layers.Normalization):  # it computes from a copy of its weights
                layer.finalize_state()


def _trainable_flags(source: Any) -> list[bool]:
    return [part.trainable for part in (*internals.all_layers(source), *source.weights)]


def _weight_pairs(source: Any, core: _core.Model) -> Pairs:
    pairs = list(zip(source.weights, core.weights(), strict=True))
    for theirs, ours in pairs:
        if theirs.trainable != ours.trainable() or tuple(theirs.shape) != tuple(ours.shape()):
            raise ValueError(f"the weight '{theirs.path}' is not as its layer's config says")
    return pairs


def _fits(shape: tuple[int | None, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(shape) == len(wanted) and all(b is None or a == b for a, b in zip(shape, wanted, strict=True))
