"""`python -m octavo trace`, which adds the graphs of a saved model's Python code to its file."""

import argparse
import contextlib
import importlib
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from octavo._arrays import Array
from octavo._forms import form_of_arrays
from octavo._loading import connect
from octavo._model import Model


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
    parser.add_argument(
        "--data",
        type=Path,
        help="an .npz file with a few rows, for a model without a keras.Input or with steps of its own",
    )
    parser.add_argument("--run-lambdas", action="store_true", help="run the code of the file's Lambda layers")
    return parser


def _definitions_in(modules: Sequence[str]) -> dict[str, Any]:
    """What each module defines itself, and not what it imports."""
    found: dict[str, Any] = {}
    for name in modules:
        members = vars(importlib.import_module(name))
        found |= {key: value for key, value in members.items() if getattr(value, "__module__", None) == name}
    return found


def _data_in(path: Path) -> tuple[Any, Array | None]:
    with np.load(path) as arrays:
        return arrays["x"] if "x" in arrays else {
            key: arrays[key] for key in arrays if key != "y"
        }, arrays.get("y")


def _trace(options: argparse.Namespace) -> None:
    import keras

    from octavo._mirror import Mirror

    if options.out.exists() and options.out.samefile(options.model):
        raise ValueError("--out is the model's own file; give it another name")
    definitions = _definitions_in(options.modules)
    model = keras.saving.load_model(options.model, definitions, safe_mode=not options.run_lambdas)
    mirror = Mirror(model, connect("cpu", None))
    mirror.copy_if_possible()
    if options.data is not None:
        x, y = _data_in(options.data)
        form = form_of_arrays(x, y)
        forms = [form] if y is None else [form, form.with_class_weights()]
        mirror.prepare("train" if model.compiled else "predict", form)
        for job, other in itertools.product(("train", "test"), forms if mirror.traces_steps else []):
            with contextlib.suppress(ValueError):  # not every model has a test step, or takes weights
                mirror.prepare(job, other)  # type: ignore[arg-type]
    elif mirror.copy is None or mirror.traces_steps:
        reason = "a step that has to be traced" if mirror.copy else "no keras.Input"
        raise ValueError(f"model '{model.name}' has {reason}; show its data with --data")
    Model(mirror).save(options.out)


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        _trace(options)
    except (ImportError, OSError, TypeError, ValueError) as error:
        print(f"octavo: {options.model}: {error}", file=sys.stderr)
        return 1
    return 0
