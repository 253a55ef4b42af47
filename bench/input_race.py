#!/usr/bin/env python3
"""Times Octavo's input pipeline beside tf.data's best setting, and prints a Markdown table.

Run it on an idle machine. docs/benchmarks.md gives the method.
"""

import argparse
import json
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from race import describe_host, names_from
from racing.heat import BENCH
from racing.process import ProcessError, run
from racing.tables import markdown

# The least that tf.data's time over Octavo's should be.
TARGETS = {"raw_bytes": 3.0, "int64_list": 3.0, "float_list": 3.0, "jpeg": 1.0}
PASSES = 5
Result = dict[str, Any]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", type=names_from(TARGETS), default=list(TARGETS), help=",".join(TARGETS))
    add("--data", type=os.path.abspath, help="a folder of IDX files (default: Debian's Fashion-MNIST)")
    add("--quick", action="store_true", help="a few records, to see that everything runs")
    add("--json", type=Path, help="write the results, with every setting tried, to this file too")
    add("--bin", type=Path, default=BENCH.parent / "build/bin", help="default: %(default)s")
    options = parser.parse_args()
    if not (options.bin / "input_pipeline").is_file():
        parser.error(
            f"{options.bin} has no input_pipeline; run `cmake --build build --target input_pipeline`"
        )
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def ask_tensorflow(*arguments: object) -> Result:
    command = [sys.executable, "-m", "racing.tf_data_peer", *arguments]
    result: Result = json.loads(run(command, BENCH, {"CUDA_VISIBLE_DEVICES": ""}).last_line)
    return result


def run_workload(name: str, options: argparse.Namespace) -> Result:
    rows = (640 if name == "jpeg" else 60_000) // (40 if options.quick else 1)
    with tempfile.TemporaryDirectory(prefix="octavo-race-") as folder:
        result = ask_tensorflow("write", name, folder, options.data or "", rows)
        os.sync()  # or the kernel would be writing the files out during the passes
        theirs = ask_tensorflow("time", name, folder, PASSES)
        line = run(
            [options.bin.resolve() / "input_pipeline", name, "*.tfrecord", PASSES], Path(folder)
        ).last_line
    figures = [float(word) for word in line.split()]
    ours = {"sums": figures[:2], "passes": figures[2:]}
    tolerance = 1e-2 if name == "jpeg" else 1e-9  # decoders of JPEG round differently
    if not all(
        math.isclose(a, b, rel_tol=tolerance) for a, b in zip(ours["sums"], theirs["sums"], strict=True)
    ):
        raise ProcessError(f"the images and labels sum to {ours['sums']}, but in tf.data to {theirs['sums']}")
    return result | {"octavo": ours, "tf.data": theirs}


def report(results: dict[str, Result], quick: bool) -> tuple[str, bool]:
    """The table with its notes, and whether any target was missed."""
    rows, notes = [], []
    for name, result in results.items():
        ours, theirs = (result["records"] / min(result[who]["passes"]) for who in ("octavo", "tf.data"))
        verdict = "not judged" if quick else "met" if ours / theirs >= TARGETS[name] else "missed"
        rows.append(
            [
                name,
                verdict,
                f"{ours:,.0f}",
                f"{theirs:,.0f}",
                f"{ours / theirs:.2f}x",
                f"{TARGETS[name]:.2f}x",
            ]
        )
        setting = ", ".join(
            f"{key}={'AUTOTUNE' if value == -1 else value}"
            for key, value in result["tf.data"]["setting"].items()
        )
        notes.append(
            f"- {name}: {result['records']:,} records of {result['data']}. tf.data's best: {setting}."
        )
    header = ["workload", "verdict", "Octavo, records/s", "tf.data, records/s", "ratio", "target"]
    text = "\n".join([markdown(header, rows, text_columns=2), "", *notes, f"- Host: {describe_host()}."])
    return text, any("missed" in row for row in rows)


def main() -> int:
    options = parse_options()
    results = {}
    for name in options.workloads:
        print(name, file=sys.stderr)
        try:
            results[name] = run_workload(name, options)
        except ProcessError as error:
            print(f"cannot race {name}: {error}", file=sys.stderr)
            return 2
        if options.json:
            options.json.write_text(json.dumps(results, indent=2) + "\n")
    text, missed = report(results, options.quick)
    print(text)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
