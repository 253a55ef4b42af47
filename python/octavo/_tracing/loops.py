"""The loop of a recurrent layer whose cell is Python code, as one copy of the cell for each step."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from octavo._tracing.tracers import UntraceableError


def unrolled_rnn(
    step: Callable[[Any, Any], tuple[Any, Any]],
    inputs: Any,
    initial_states: Sequence[Any],
    go_backwards: bool = False,
    mask: Any = None,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
    **ignored: Any,
) -> tuple[Any, Any, list[Any]]:
    """The last output, the outputs and the last states, as from the `rnn` of Keras's backends."""
    length = None if keras.tree.is_nested(inputs) else inputs.spec.static_shape[1]
    if length is None:
        raise UntraceableError(
            "a custom recurrent cell needs one input, whose length the model's Input fixes"
        )
    states, outputs = list(initial_states), list[Any]()
    for time in reversed(range(length)) if go_backwards else range(length):
        output, new_states = step(inputs[:, time], tuple(states))
        if mask is not None:
            is_real = ops.reshape(ops.cast(mask[:, time], "bool"), (-1, *[1] * (output.ndim - 1)))
            output = ops.where(is_real, output, 0 if zero_output_for_mask or not outputs else outputs[-1])
            new_states = [ops.where(is_real, new, old) for new, old in zip(new_states, states, strict=True)]
        states = list(new_states)
        outputs.append(output)
    return outputs[-1], ops.stack(outputs if return_all_outputs else outputs[-1:], axis=1), states
