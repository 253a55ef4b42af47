"""Sends the training methods of Keras's models to the library, for chosen models or for all.

They are replaced in Keras's trainer class, so a subclass's own `fit` still comes first, and a model stays
a plain one.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import keras

from octavo import _core
from octavo._accelerated import Accelerated
from octavo._batches import is_py_dataset
from octavo._rewindable import Rewindable

_ATTRIBUTE = "_octavo"
connect_for_all: Callable[[], _core.Strategy] | None = None  # set while every model is accelerated


def accelerate(model: Any, strategy: _core.Strategy) -> None:
    install()
    vars(model)[_ATTRIBUTE] = Accelerated(model, strategy)  # Keras would track an attribute that is set


def accelerated(model: Any) -> Accelerated | None:
    """None for a model that runs on Keras."""
    if _ATTRIBUTE not in vars(model) and connect_for_all:
        vars(model)[_ATTRIBUTE] = Accelerated(model, connect_for_all(), is_optional=True)
    state: Accelerated | None = vars(model).get(_ATTRIBUTE)
    return state if state and (connect_for_all or not state.is_optional) else None


@functools.cache
def install() -> None:
    trainer = next(base for base in keras.Model.__mro__ if "train_on_batch" in vars(base))
    for name in ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch", "predict_on_batch"):
        setattr(trainer, name, _switched(name, getattr(trainer, name)))
    for name in ("make_train_function", "make_test_function", "make_predict_function"):
        setattr(trainer, name, _noticing_force(getattr(trainer, name)))


def _noticing_force(original: Callable[..., Any]) -> Callable[..., Any]:
    """That is how users have Keras see an attribute that they have changed."""

    @functools.wraps(original)
    def make_function(model: Any, force: bool = False) -> Any:
        if force and (state := accelerated(model)):
            state.forget_copy()
        return original(model, force)

    return make_function


def _switched(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    positional = list(inspect.signature(original).parameters)[1:]

    @functools.wraps(original)
    def method(model: Any, *args: Any, **kwargs: Any) -> Any:
        state = accelerated(model)
        # Keras has its own words for a model that is not compiled.
        if state is None or not (model.compiled or name.startswith("predict")):
            return original(model, *args, **kwargs)
        arguments = dict(zip(positional, args, strict=False), **kwargs)
        if state.is_optional:
            return _run_or_leave_to_keras(state, name, arguments, functools.partial(original, model))
        return state.run(name, arguments)

    return method


def _run_or_leave_to_keras(
    state: Accelerated, name: str, arguments: dict[str, Any], on_keras: Callable[..., Any]
) -> Any:
    iterators = {
        key: Rewindable(value)
        for key, value in arguments.items()
        if isinstance(value, Iterator) and not is_py_dataset(value)
    }
    events_before = state.events_told
    try:
        return state.run(name, arguments | iterators)
    except (TypeError, ValueError) as refusal:
        if state.events_told > events_before or not all(one.can_rewind for one in iterators.values()):
            raise
        print(f"octavo: model '{state.model.name}' stays on Keras: {refusal}", file=sys.stderr)
    vars(state.model)[_ATTRIBUTE] = None
    try:
        return on_keras(**arguments | {key: iterator.rewound() for key, iterator in iterators.items()})
    except Exception:
        del vars(state.model)[_ATTRIBUTE]  # the fault was the call's, so the next one may run on Octavo
        raise
