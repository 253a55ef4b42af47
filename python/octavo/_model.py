"""The model, with the methods and arguments of Keras's."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from octavo import _core
from octavo._arrays import Array, as_array
from octavo._batches import Batches
from octavo._callbacks import Callbacks, History, is_from_keras
from octavo._checks import (
    PathLike,
    Verbosity,
    count_or,
    file_to_read,
    file_to_write,
    verbosity,
    whole_number,
)
from octavo._class_weights import class_weights, weighs_classes
from octavo._compile_config import decay_exclusions, serialize_arguments
from octavo._estimate import StepEstimate, copy_estimate
from octavo._forms import form_of
from octavo._hooks import FitHooks, Hooks
from octavo._inputs import (
    Inputs,
    batch_size_for,
    first_steps,
    holds_batches,
    read_inputs,
    read_validation,
    row_count,
    steps_in,
    within_data,
)
from octavo._logs import Results, in_keras_order, keras_logs
from octavo._optimizer import Optimizer
from octavo._refusals import python_advice
from octavo._rows import RowReader, Rows
from octavo._seed import seeded_from_numpy
from octavo._turns import Turns

if TYPE_CHECKING:
    from octavo._mirror import Job, Mirror


class Model:
    """Get one from `from_keras` or `load_model`. The methods take Keras's arguments and give its results."""

    # So that setting what only Keras has, such as `trainable`, is an error.
    __slots__ = (
        "__weakref__",
        "_is_seeded",
        "_loaded",
        "_loss",
        "_mirror",
        "_turns",
        "history",
        "stop_evaluating",
        "stop_predicting",
        "stop_training",
    )

    def __init__(self, model: "_core.Model | Mirror", turns: Turns | None = None):
        self._loaded = model if isinstance(model, _core.Model) else None
        self._mirror = None if isinstance(model, _core.Model) else model
        self._loss: Any = None  # that a loaded model was last compiled with
        self._is_seeded = False
        self._turns = turns or Turns()
        self.history: History | None = None
        """That of the last `fit`, even if it was interrupted."""
        self.stop_training = False
        """A callback sets it to end `fit`."""
        self.stop_evaluating = self.stop_predicting = False
        """The same for `evaluate` or a validation, and for `predict`."""

    @property
    def _is_waiting(self) -> bool:
        return self._mirror is not None and self._mirror.copy is None

    @property
    def _model(self) -> _core.Model:
        if self._mirror and self._mirror.copy:
            return self._mirror.copy.core
        if self._loaded is None:
            raise ValueError(
                f"model '{self.name}' has no keras.Input, so it is copied at its first batch; "
                "call fit, evaluate or predict first"
            )
        return self._loaded

    def _ready_for(
        self, job: "Job", x: Any, y: Any = None, weights: Any = None, by_class: bool = False
    ) -> tuple[_core.Model, Any]:
        """A model that takes such data, and what to read in place of `x`."""
        model = self._loaded
        if self._mirror and self._mirror.needs_batch_for(job):
            form, x = form_of(x, y, weights)
            with self._turns.take():
                model = self._mirror.prepare(job, form.with_class_weights() if by_class else form)
        model = model or self._model
        if job != "predict":
            model.optimizer()  # refuses a model that is not compiled
        return model, x

    @property
    def name(self) -> str:
        return str(self._mirror.source.name) if self._mirror else self._model.name()

    @property
    def devices(self) -> tuple[str, ...]:
        """One name for each replica, such as "/TPU:0"."""
        return tuple(device.name() for device in self._model.devices())

    @property
    def input_names(self) -> list[str]:
        """The keys of an `x` that is a dict, and the order of one that is a list."""
        return self._model.input_keys() or self._model.input_names()

    @property
    def output_names(self) -> list[str]:
        """The same for `y`."""
        return self._model.output_keys() or self._model.output_names()

    @property
    def input_shape(self) -> Any:
        return _one_or_list(_with_nones(self._model.input_shapes()))

    @property
    def output_shape(self) -> Any:
        return _one_or_list(_with_nones(self._model.output_shapes()))

    @property
    def optimizer(self) -> Optimizer | None:
        """None until the model is compiled."""
        return Optimizer(lambda: self._model.optimizer()) if self._model.is_compiled() else None

    def __repr__(self) -> str:
        if self._is_waiting:
            return f"<octavo.Model '{self.name}', which waits for its first batch>"
        return f"<octavo.Model '{self.name}' on {', '.join(self.devices)}>"

    def count_params(self) -> int:
        return self._model.count_params()

    def summary(self, *, print_fn: Callable[[str], object] = print) -> None:
        print_fn(self._model.summary().rstrip("\n"))

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        *,
        steps_per_execution: int | None = None,
        auto_scale_loss: bool = True,
    ) -> None:
        """Takes names or Keras's objects, alone or in lists and dicts by output. The optimizer starts anew.

        Layers are frozen as they now are in the Keras model that this one was copied from.
        By default, `steps_per_execution` is chosen from the device and the step's cost.
        With `auto_scale_loss`, the optimizer of a `mixed_float16` model is wrapped in a LossScaleOptimizer.
        """
        arguments = {
            "optimizer": optimizer,
            "loss": loss,
            "loss_weights": loss_weights,
            "metrics": metrics,
            "weighted_metrics": weighted_metrics,
        }
        steps = count_or(0, "steps_per_execution", steps_per_execution)
        with self._turns.take_outside_fit("compile"), python_advice():
            if self._mirror:
                self._mirror.compile(
                    arguments | {"steps_per_execution": steps, "auto_scale_loss": auto_scale_loss}
                )
                return
            excluded = decay_exclusions(optimizer, None, self._model)
            serialized = serialize_arguments(arguments, _with_nones(self._model.output_shapes()))
            self._model.compile(json.dumps(serialized | {"auto_scale_loss": bool(auto_scale_loss)}))
            self._model.set_steps_per_execution(steps)
            self._model.exclude_from_weight_decay(excluded)
            self._loss = loss

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Verbosity = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | Literal["batch"] | None = None,
        class_weight: Mapping[int, float] | Literal["balanced"] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Collection[int] = 1,
        *,
        checkpoint_dir: PathLike | None = None,
        checkpoint_every: int | None = None,
        checkpoint_seconds: float = 300,
        terminate_on_nan: bool = True,
    ) -> History:
        """Trains on arrays, or on an iterable of `(x, y)` or `(x, y, sample_weight)`.

        Args:
            shuffle: By default, unless the model is stateful.
            class_weight: "balanced" counts the classes, and gives each the same total weight.
            checkpoint_dir: The run is saved there as it goes, and the same call goes on from it.
            checkpoint_every: Saves after so many steps, besides every `checkpoint_seconds`.
            terminate_on_nan: Raises FloatingPointError once the loss or a weight is not finite.
        """
        x, validation_data = self._ready_to_fit(
            x, y, sample_weight, weighs_classes(class_weight), validation_split, validation_data
        )
        listeners = Callbacks(callbacks)
        options = _core.FitOptions()
        options.epochs = whole_number("epochs", epochs, 0)
        options.initial_epoch = whole_number("initial_epoch", initial_epoch, 0)
        options.steps_per_epoch = count_or(0, "steps_per_epoch", steps_per_epoch)
        options.verbose = verbosity(verbose)
        options.shuffle = _core.shuffles(self._model, options) if shuffle is None else bool(shuffle)
        options.balance_classes = isinstance(class_weight, str) and class_weight == "balanced"
        options.class_weight = {} if options.balance_classes else class_weights(class_weight, self._model)
        options.checkpoint_dir = checkpoint_dir or ""
        options.checkpoint_every = count_or(0, "checkpoint_every", checkpoint_every)
        if not isinstance(checkpoint_seconds, Real):
            raise TypeError(f"checkpoint_seconds must be a number, not {checkpoint_seconds!r}")
        options.checkpoint_seconds = checkpoint_seconds
        stops_itself = any(is_from_keras(callback, "TerminateOnNaN") for callback in listeners.items)
        options.terminate_on_nan = terminate_on_nan and not stops_itself

        reader = RowReader(self._model, with_targets=True)
        training = read_inputs(reader, x, y, sample_weight, options.shuffle)
        if shuffle == "batch" and isinstance(training, Rows):
            options.shuffle = False  # Keras then reorders rows within each batch, which changes no result
        rows, held_out_rows = row_count(training), None
        held_out = training

        options.validation_steps = count_or(0, "validation_steps", validation_steps)
        validates = validation_data is not None or bool(validation_split)
        if validates:
            options.validation_freq = _frequency(validation_freq)
        if validation_data is not None:
            held_out = read_validation(reader, validation_data)
            _check_validation_iterator(held_out, options)
            options.validation_data = _data_for_fit(held_out, listeners.is_steering)
            held_out_rows = row_count(held_out)
        elif validation_split:
            options.validation_split = validation_split
            if rows is not None:
                kept = _core.training_rows(rows, validation_split)
                rows, held_out_rows = kept, rows - kept
        options.batch_size = batch_size_for(rows, "batch_size", batch_size, options.steps_per_epoch)
        given = validation_batch_size if validates and validation_batch_size is not None else batch_size
        options.validation_batch_size = batch_size_for(
            held_out_rows, "validation_batch_size", given, options.validation_steps
        )
        _check_iterator(training, options)
        available = steps_in(training, options.batch_size, rows)
        options.steps_per_epoch = within_data("steps_per_epoch", options.steps_per_epoch, available)
        options.validation_steps = within_data(
            "validation_steps",
            options.validation_steps,
            steps_in(held_out, options.validation_batch_size, held_out_rows) if validates else None,
        )
        steps = options.steps_per_epoch or available
        with (
            self._turns.take_for_fit(),
            seeded_from_numpy(),
            self._mirror.fitting() if self._mirror else nullcontext(),
        ):
            return self._fit(training, steps, listeners, options)

    def _ready_to_fit(
        self, x: Any, y: Any, weights: Any, by_class: bool, split: float, held_out: Any
    ) -> tuple[Any, Any]:
        """What to read in place of `x` and of `validation_data`."""
        _, x = self._ready_for("train", x, y, weights, by_class)
        if held_out is None and split:
            self._ready_for("test", x, y, weights)
        elif held_out is not None and holds_batches(RowReader(self._model, with_targets=True), held_out):
            _, held_out = self._ready_for("test", held_out)
        elif isinstance(held_out, tuple | list) and len(held_out) <= 3:
            self._ready_for("test", *held_out)
        return x, held_out

    def _fit(
        self, training: Inputs, steps: int | None, callbacks: Callbacks, options: _core.FitOptions
    ) -> History:
        iterator = training if isinstance(training, Batches) and training.is_iterator else None
        if iterator:  # each epoch is a pass of its own, which may be a short one
            data, options.steps_per_epoch = iterator.data(steps), 0
        else:
            data = _data_for_fit(training, callbacks.is_steering)

        def has_run_out(epochs: int) -> bool:
            return bool(iterator and steps and not iterator.lasts_beyond(epochs * steps))

        self.history = History({"verbose": options.verbose, "epochs": options.epochs, "steps": steps})
        self.stop_training = False
        callbacks.settle_modes(self._model)
        callbacks.attach(self, self.history.params)
        hooks = FitHooks(self, callbacks, self.history, options.initial_epoch, has_run_out)
        self._model.fit(data, options, hooks, callbacks.events, callbacks.tensorboard_dirs, callbacks.reports)
        return self.history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Sequence[Any] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """The loss; or if there are metrics, a list that starts with it; or with `return_dict`, a dict."""
        model, x = self._ready_for("test", x, y, sample_weight)
        inputs = read_inputs(RowReader(model, with_targets=True), x, y, sample_weight)
        limit, level = count_or(0, "steps", steps), verbosity(verbose)
        size = batch_size_for(row_count(inputs), "batch_size", batch_size, limit)
        limit = within_data("steps", limit, steps_in(inputs, size))
        with self._turns.take():
            listeners = self._attach(callbacks, level, limit or steps_in(inputs, size))
            hooks = Hooks(self, listeners)
            results = model.evaluate(
                first_steps(inputs, limit, size), size, level, 0, hooks, listeners.events
            )
            return self._as_returned(model, results, False, return_dict)

    def _as_returned(self, model: _core.Model, results: Results, training: bool, return_dict: bool) -> Any:
        logs = keras_logs(results)
        if return_dict:
            return logs
        names = in_keras_order(model, self._mirror.loss if self._mirror else self._loss, training)
        return _one_or_list([logs[name] for name in names])

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        steps: int | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Any:
        """An array, or a list or dict of them if the model's outputs are. Targets in batches are ignored."""
        model, x = self._ready_for("predict", x)
        inputs = read_inputs(RowReader(model, with_targets=False), x)
        limit, level = count_or(0, "steps", steps), verbosity(verbose)
        size = batch_size_for(row_count(inputs), "batch_size", batch_size, limit)
        data = first_steps(inputs, limit, size)
        runs_users_code = bool(callbacks) or isinstance(inputs, Batches)
        with self._turns.take() if runs_users_code else self._turns.share():
            listeners = self._attach(callbacks, level, limit or steps_in(inputs, size))
            hooks = Hooks(self, listeners, self._arrange)
            return self._arrange(model.predict(data, size, level, hooks, listeners.events))

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """One update. It gives this batch's loss and metrics, in the form that `evaluate` does."""
        model, x = self._ready_for("train", x, y, sample_weight, by_class=weighs_classes(class_weight))
        batch = RowReader(model, with_targets=True).read(x, y, sample_weight).data()
        with (
            self._turns.take_outside_fit("train_on_batch"),
            nullcontext() if self._is_seeded else seeded_from_numpy(),
        ):
            self._is_seeded = True
            return self._as_returned(
                model, model.train_on_batch(batch, class_weights(class_weight, model)), True, return_dict
            )

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        model, x = self._ready_for("test", x, y, sample_weight)
        batch = RowReader(model, with_targets=True).read(x, y, sample_weight).data()
        with self._turns.take():
            return self._as_returned(model, model.test_on_batch(batch), False, return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        model, x = self._ready_for("predict", x)
        rows = RowReader(model, with_targets=False).read(x)
        with self._turns.share():
            return self._arrange(model.predict_on_batch(rows.x))

    def _arrange(self, outputs: list[Array]) -> Any:
        arrays = [output if output.flags.writeable else output.copy() for output in outputs]
        keys = self._model.output_keys()
        if self._mirror and self._mirror.output_structure is not None:
            return self._mirror.as_outputs(arrays)
        return dict(zip(keys, arrays, strict=True)) if keys else _one_or_list(arrays)

    def _attach(self, given: Any, verbose: int, steps: int | None) -> Callbacks:
        callbacks = Callbacks(given)
        callbacks.require_none_for_fit()
        callbacks.attach(self, {"verbose": verbose, "epochs": 1, "steps": steps})
        return callbacks

    def estimate_step(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int = 32,
        *,
        target: str | None = None,
        training: bool = True,
    ) -> StepEstimate:
        """Compiles the step of `fit`, or without `training` that of `predict`, and runs nothing.

        Args:
            x: With `y`, a few rows like the real ones. They are needed only if the model leaves sizes open.
            target: Devices that need not be here, such as "h100x2" or "v5e-8". By default, the model's own.
        """
        size = whole_number("batch_size", batch_size)
        model = self._model if x is None else self._ready_for("train" if training else "predict", x, y)[0]
        like = Rows([]) if x is None else RowReader(model, with_targets=training).read(x, y)
        with self._turns.take():
            return copy_estimate(_core.estimate_step(model, size, target or "", training, like.data()))

    def get_weights(self) -> list[Array]:
        with self._turns.take():
            return [weight.copy() for weight in self._model.get_weights()]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Changes nothing unless every shape matches."""
        copies = [as_array(weight, "a weight").copy() for weight in weights]
        with self._turns.take():
            self._model.set_weights(copies)

    def reset_state(self) -> None:
        """Zeroes the states of stateful recurrent layers."""
        with self._turns.take():
            self._model.reset_state()

    def save(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Writes a .keras file, with the optimizer's state."""
        with self._turns.take():
            self._model.save(file_to_write(filepath, overwrite))

    def save_weights(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Writes a .weights.h5 file."""
        with self._turns.take():
            self._model.save_weights(file_to_write(filepath, overwrite))

    def load_weights(self, filepath: PathLike) -> None:
        """Reads a .weights.h5, .keras or .h5 file. Nothing changes unless every weight fits."""
        with self._turns.take():
            self._model.load_weights(file_to_read(filepath))

    def sync_to_keras(self) -> None:
        """Copies the weights and the optimizer's state into the model that `from_keras` was given.

        If `compile` has been called here, that model is first compiled in the same way.
        """
        if self._mirror is None:
            raise ValueError("this model came from a file; call save, and then keras.saving.load_model")
        with self._turns.take():
            self._mirror.update_source()


def _data_for_fit(inputs: Inputs, steered: bool) -> _core.Data:
    return inputs.data(steered=steered) if isinstance(inputs, Batches) else inputs.data()


def _frequency(given: int | Collection[int]) -> int | list[int]:
    if isinstance(given, Collection):
        return [whole_number("an epoch in validation_freq", epoch, 0) for epoch in given]
    return whole_number("validation_freq", given)


_RESTART = "pass a list or an object whose __iter__ starts again"


def _check_iterator(inputs: Inputs, options: _core.FitOptions) -> None:
    if not isinstance(inputs, Batches) or not inputs.is_iterator:
        return
    if options.epochs - options.initial_epoch > 1 and not options.steps_per_epoch:
        raise ValueError(
            f"x is an iterator, which the first epoch would use up; give steps_per_epoch, or {_RESTART}"
        )
    if options.has_checkpoints():
        raise ValueError(f"x is an iterator, which a resumed run could not read again; {_RESTART}")


def _check_validation_iterator(inputs: Inputs, options: _core.FitOptions) -> None:
    if not isinstance(inputs, Batches) or not inputs.is_iterator or options.validation_steps:
        return
    if sum(map(options.validates_after, range(options.initial_epoch, options.epochs))) > 1:
        raise ValueError(
            "validation_data is an iterator, which the first epoch would use up; "
            f"give validation_steps, or {_RESTART}"
        )


def _with_nones(shapes: list[list[int]]) -> list[tuple[int | None, ...]]:
    return [tuple(None if size < 0 else size for size in shape) for shape in shapes]


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
