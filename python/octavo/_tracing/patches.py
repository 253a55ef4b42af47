"""Replaces functions while a trace lasts, for the thread that records it."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from octavo._tracing.tracers import Size, leaves_of

if TYPE_CHECKING:
    from octavo._tracing.recorder import Recorder


class Patches(ExitStack):
    def __init__(self, recorder: "Recorder"):
        super().__init__()
        self._recorder = recorder

    def set(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def either(self, original: Callable[..., Any], recording: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return (recording if self._recorder.is_recording else original)(*args, **kwargs)

        return call

    def replace(self, owner: Any, name: str, recording: Callable[..., Any]) -> None:
        if hasattr(owner, name):
            self.set(owner, name, self.either(getattr(owner, name), recording))

    def replace_aliases(self, original: Any, recording: Callable[..., Any]) -> None:
        """Keras's modules import each other's functions by name."""
        alias = original.__name__
        for name, module in list(sys.modules.items()):
            if name.startswith("keras.src.") and vars(module).get(alias) is original:
                self.replace(module, alias, recording)

    def replace_function(self, module: Any, name: str, record: Callable[..., Any], always: bool) -> None:
        """`record` is given the function's name, and its arguments by theirs."""
        original = getattr(module, name)

        def recording(*args: Any, **kwargs: Any) -> Any:
            if not always and not leaves_of((args, kwargs), Size):
                return original(*args, **kwargs)
            bound = inspect.signature(original).bind(*args, **kwargs)
            bound.apply_defaults()
            return record(name, dict(bound.arguments))

        self.replace(module, name, recording)

    def run_plainly(self, owner: Any, name: str) -> None:
        """The function then works on real tensors, and nothing of it is recorded."""
        original = getattr(owner, name)

        def paused(*args: Any, **kwargs: Any) -> Any:
            with self._recorder.paused():
                return original(*args, **kwargs)

        self.replace(owner, name, paused)
