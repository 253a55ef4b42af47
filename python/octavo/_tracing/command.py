"""`python -m octavo trace`, which adds the graphs of a saved model's Python code to its file."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from octavo._keras import needs_data
from octavo._loading import from_keras


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m octavo trace", description="Records a model's Python code."
    )
    parser.add_argument("model", type=Path, help="a .keras file")
    parser.add_argument("--out", type=Path, required=True, help="the .keras file to write")
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that defines the model's classes and functions; it may be given several times",
    )
    parser.add_argument("--data", type=Path, help="an .npz file, for a model without a keras.Input")
    parser.add_argument("--run-lambdas", action="store_true", help="run the code of the file's Lambda layers")
    return parser


def _definitions_in(modules: Sequence[str]) -> dict[str, Any]:
    """What each module defines itself, and not what it imports."""
    found: dict[str, Any] = {}
    for name in modules:
        members = vars(importlib.import_module(name))
        found |= {key: value for key, value in members.items() if getattr(value, "__module__", None) == name}
    return found


def _inputs_in(path: Path) -> Any:
    with np.load(path) as arrays:
        return arrays["x"] if "x" in arrays else {key: arrays[key] for key in arrays if key != "y"}


def _trace(options: argparse.Namespace) -> None:
    import keras

    if options.out.exists() and options.out.samefile(options.model):
        raise ValueError("--out is the model's own file; give it another name")
    definitions = _definitions_in(options.modules)
    model = keras.saving.load_model(options.model, definitions, safe_mode=not options.run_lambdas)
    fast = from_keras(model, device="cpu")
    if needs_data(model):
        if options.data is None:
            raise ValueError(f"model '{model.name}' has no keras.Input; show its inputs with --data")
        fast.predict(_inputs_in(options.data), steps=1, batch_size=1, verbose=0)
    fast.save(options.out)


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        _trace(options)
    except (ImportError, OSError, TypeError, ValueError) as error:
        print(f"octavo: {options.model}: {error}", file=sys.stderr)
        return 1
    return 0
