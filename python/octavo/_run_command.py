"""`python -m octavo run`, which runs a script with every Keras model accelerated."""

import argparse
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from octavo._one_line import enable


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m octavo run",
        description="Runs a script with every Keras model accelerated.",
        allow_abbrev=False,
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, xla-cpu, gpu, tpu or grpc://HOST:PORT")
    parser.add_argument("--replicas", type=int, help="how many devices share each batch")
    parser.add_argument("script", type=Path, help="a Python file")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args(arguments)
    if not options.script.exists():
        parser.error(f"there is no file '{options.script}'")
    enable(device=options.device, replicas=options.replicas)
    sys.argv = [str(options.script), *options.arguments]
    sys.path[0] = str(options.script.resolve().parent)
    try:
        runpy.run_path(str(options.script), run_name="__main__")
    except Exception as error:  # noqa: BLE001, since it is shown as Python would show it
        error.__traceback__ = _from_script(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


def _from_script(traceback: TracebackType | None) -> TracebackType | None:
    """Without the frames that started it."""
    while traceback and traceback.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        traceback = traceback.tb_next
    return traceback
