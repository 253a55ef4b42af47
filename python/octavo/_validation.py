"""When and how `fit` validates."""

from collections.abc import Collection
from dataclasses import dataclass

from octavo import _core
from octavo._batches import Batches
from octavo._callbacks import Callbacks
from octavo._checks import whole_number
from octavo._inputs import Inputs
from octavo._logs import Logs, flat_logs, keras_logs


@dataclass(frozen=True)
class Validation:
    model: _core.Model
    inputs: Inputs
    callbacks: Callbacks
    batch_size: int
    steps: int
    frequency: int | Collection[int]
    verbose: int

    def check(self, epochs: range) -> None:
        if not isinstance(self.frequency, Collection):
            whole_number("validation_freq", self.frequency)
        self.callbacks.require_no_batch_events("test")
        runs_out = isinstance(self.inputs, Batches) and self.inputs.is_iterator and not self.steps
        if runs_out and sum(map(self._is_due, epochs)) > 1:
            raise ValueError(
                "validation_data is an iterator, which the first epoch would use up; give validation_steps, "
                "or pass a list or an object whose __iter__ starts again"
            )

    def suits_library(self, training_batch_size: int) -> bool:
        """The library validates every epoch, at the training's batch size, and tells no callback."""
        is_watched = self.callbacks.want("on_test_begin", "on_test_end")
        return self.frequency == 1 and self.batch_size == training_batch_size and not is_watched

    def run(self, epoch: int) -> Logs:
        if not self._is_due(epoch):
            return {}
        self.callbacks.tell("on_test_begin", {})
        logs = keras_logs(self.model.evaluate(self.inputs.data(), self.batch_size, 0, self.steps))
        self.callbacks.tell("on_test_end", logs)
        logs = {f"val_{name}": value for name, value in logs.items()}
        if self.verbose:
            print(" - ".join(f"{name}: {value:.4f}" for name, value in flat_logs(logs).items()), flush=True)
        return logs

    def _is_due(self, epoch: int) -> bool:
        if isinstance(self.frequency, Collection):
            return epoch + 1 in self.frequency
        return (epoch + 1) % self.frequency == 0
