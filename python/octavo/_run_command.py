"""`python -m octavo run`, which runs a script with every Keras model accelerated."""

import argparse
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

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
    runpy.run_path(str(options.script), run_name="__main__")
