"""Where the built-in CPU engine spends its time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from octavo import _core
from octavo._checks import PathLike, file_to_write


@dataclass
class Profile:
    summary: str = ""
    """Tables of time by layer and by kernel, once the block has ended."""

    def __str__(self) -> str:
        return self.summary


@contextmanager
def profile(trace: PathLike | None = None) -> Iterator[Profile]:
    """Times each kernel that this thread runs on the CPU engine. `trace` is a file for Perfetto."""
    path = None if trace is None else file_to_write(trace, overwrite=True)
    result, profiling = Profile(), _core.Profiling()
    try:
        yield result
    finally:
        result.summary = profiling.finish(path)
