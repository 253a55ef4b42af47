"""Checks of plain arguments."""

import os
from numbers import Integral
from typing import Any, Literal

PathLike = str | os.PathLike[str]
Verbosity = Literal["auto", 0, 1, 2]


def whole_number(name: str, value: Any, least: int = 1, most: int = 2**31 - 1) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return int(value)


def count_or(default: int, name: str, value: Any) -> int:
    return default if value is None else whole_number(name, value)


def verbosity(verbose: Verbosity) -> int:
    if verbose not in ("auto", 0, 1, 2):
        raise ValueError(f"verbose must be 'auto', 0, 1 or 2, not {verbose!r}")
    return 1 if verbose == "auto" else int(verbose)


def file_to_read(path: PathLike) -> str:
    """Raises the OSError that `open` would, where the library knows only one kind of bad input."""
    name = os.fspath(path)
    os.stat(name)
    return name


def file_to_write(path: PathLike, overwrite: bool) -> str:
    name = os.fspath(path)
    os.stat(os.path.dirname(name) or ".")
    if not overwrite and os.path.exists(name):
        raise FileExistsError(f"'{name}' exists; pass overwrite=True to replace it")
    return name
