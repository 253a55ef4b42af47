"""Times `fit`, `predict` and `*_on_batch` through `octavo.accelerate`, beside Keras on each of its backends.

PYTHONPATH=build/python .deps/peers/bin/python bench/python_calls.py
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

BACKENDS = ("jax", "tensorflow", "torch")
Workload = tuple[Any, np.ndarray, np.ndarray, int]


def small(keras: Any) -> Workload:
    """Three dense layers with batch normalization and dropout, on batches of 32 rows."""
    layers = keras.layers
    hidden = [
        layer
        for width in (256, 128, 64)
        for layer in (layers.Dense(width), layers.BatchNormalization(), layers.ReLU(), layers.Dropout(0.2))
    ]
    model = keras.Sequential([keras.Input((64,)), *hidden, layers.Dense(4)])
    return model, np.random.normal(size=(16_000, 64)).astype("float32"), np.random.randint(4, size=16_000), 32


def large(keras: Any) -> Workload:
    """An encoder of DistilBERT's size, on batches of 8 texts of 128 tokens."""
    layers = keras.layers
    ids = keras.Input((128,), dtype="int32")
    x = layers.Embedding(30_522, 768)(ids)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(768)(layers.Dense(3072, "gelu")(x)))
    model = keras.Model(ids, layers.Dense(4)(layers.GlobalAveragePooling1D()(x)))
    return model, np.random.randint(30_522, size=(16, 128), dtype="int32"), np.random.randint(4, size=16), 8


def milliseconds(call: Callable[[], Any]) -> float:
    """The median over at least two calls and a second, after one that compiles."""
    call()
    times: list[float] = []
    while len(times) < 2 or sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(workload: str, is_accelerated: bool) -> dict[str, float]:
    import keras

    model, x, y, rows = {"small": small, "large": large}[workload](keras)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    if is_accelerated:
        import octavo

        octavo.accelerate(model, device="cpu")
    steps = len(x) // rows
    return {
        "fit": milliseconds(lambda: model.fit(x, y, rows, verbose=0)) / steps,
        "predict": milliseconds(lambda: model.predict(x, rows, verbose=0)) / steps,
        "train_on_batch": milliseconds(lambda: model.train_on_batch(x[:rows], y[:rows])),
        "predict_on_batch": milliseconds(lambda: model.predict_on_batch(x[:rows])),
    }


def measure_apart(workload: str, backend: str, runner: str) -> dict[str, float]:
    environment = os.environ | {"KERAS_BACKEND": backend, "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, __file__, "--one", workload, runner]
    times: dict[str, float] = json.loads(
        subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )
    return times


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def main() -> None:
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3] == "octavo")))
        return
    print("| model | call, ms a batch |", *(f"{name} |" for name in BACKENDS))
    print("|---|---|" + "--:|" * len(BACKENDS))
    for workload in sys.argv[1:] or ("small", "large"):
        pairs = [
            [measure_apart(workload, backend, runner) for runner in ("octavo", "keras")]
            for backend in BACKENDS
        ]
        for call in pairs[0][0]:
            cells = (f"{rounded(ours[call])} / {rounded(theirs[call])} |" for ours, theirs in pairs)
            print(f"| {workload} | `{call}` |", *cells, flush=True)


if __name__ == "__main__":
    main()
