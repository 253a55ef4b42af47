"""Follows both sides of each `if` on a tensor, for code that can be run again, such as a layer's saving."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import keras

from octavo._tracing.tracers import Tracer, UntraceableError

_MOST_TESTS = 4  # each doubles the runs


def on_every_path(function: Callable[[], dict[str, Any]], answers: tuple[bool, ...] = ()) -> dict[str, Any]:
    """The function's tensors and variables, as the conditions choose them. Its assignments do not last."""
    conditions: list[Tracer] = []

    def answer(condition: Tracer) -> bool:
        conditions.append(condition)
        if len(conditions) > _MOST_TESTS:
            raise UntraceableError(
                f"it tests tensors with `if` over {_MOST_TESTS} times; use keras.ops.where"
            )
        return len(conditions) <= len(answers) and answers[len(conditions) - 1]

    with mock.patch.object(Tracer, "__bool__", answer), keras.StatelessScope() as scope:
        values = function()
    values = {key: _current(value, scope) for key, value in values.items()}
    for place in reversed(range(len(answers), len(conditions))):
        others = on_every_path(function, (*answers, *[False] * (place - len(answers)), True))
        if others.keys() != values.keys():
            raise UntraceableError("an `if` on a tensor decides which values there are; give the same ones")
        for key, other in others.items():
            if other is not values[key]:
                values[key] = keras.ops.where(conditions[place], other, values[key])
    return values


def _current(value: Any, scope: Any) -> Any:
    assigned = scope.get_current_value(value)
    return value if assigned is None else assigned
