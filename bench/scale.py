"""Time one model through a worker on the loopback, or on two MPI processes, beside a plain run.

    python3 bench/scale.py worker mnist_mlp.keras --data mnist.npz --batch-size 1200
    python3 bench/scale.py processes fashion_cnn.keras --data fashion.npz --batch-size 512 --steps-per-epoch 2

The remaining arguments go to `octavo train`. The two ways take turns, so that they meet the same noise.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

ROUNDS = 3


def epoch_seconds(train: list[str]) -> list[float]:
    """The first epoch pays for compiling, and is dropped."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = ["--out", f"{folder}/out.keras", "--history", f"{folder}/history.json"]
        subprocess.run([*train, "--epochs", "4", "--seed", "0", "--quiet", *outputs], check=True)
        return list(json.loads(Path(folder, "history.json").read_text())["seconds"][1:])


def compare(plain: list[str], other: list[str], name: str) -> None:
    rounds = [(epoch_seconds(plain), epoch_seconds(other)) for _ in range(ROUNDS)]
    first, second = (statistics.median(s for both in rounds for s in both[way]) for way in (0, 1))
    print(f"an epoch takes {first:.3f} s plainly and {second:.3f} s {name}: {first / second:.2f}x the speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--octavo", default="build/bin/octavo")
    parser.add_argument("way", choices=["worker", "processes"])
    options, rest = parser.parse_known_args()
    train = [options.octavo, "train", *rest]
    if options.way == "processes":
        one_thread = [*train, "--device", "cpu", "--threads", "1"]
        compare(one_thread, ["mpirun", "--allow-run-as-root", "-n", "2", *one_thread], "on two processes")
        return
    serve = [options.octavo, "worker", "--device", "cpu", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout is not None
            address = worker.stdout.readline().strip()
            compare([*train, "--device", "cpu"], [*train, "--device", address], "through a worker")
        finally:
            worker.terminate()


if __name__ == "__main__":
    main()
