"""Times one epoch on a CSV file of numbers and categories, by the command and by Keras with tf.data.

    python bench/table_race.py [--rows 1000000] [--batch-size 256] [--only octavo|keras] [--folder DIR]

Both get the same model, with its preprocessing layers adapted, and both shuffle. The command is timed
from its start to its end, and Keras in `fit` alone. It needs TensorFlow and pandas. With --folder, the
table and the model are kept.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.update(KERAS_BACKEND="tensorflow", TF_CPP_MIN_LOG_LEVEL="3")

# The typical size of each column of numbers, and how many values each of the others has.
NUMBERS = {"income": 50_000, "age": 40, "visits": 12, "balance": 900, "tenure": 5, "score": 1}
CATEGORIES = {"plan": 3, "region": 12, "channel": 5, "city": 1000}


def values_of(category: str) -> list[str]:
    return [f"{category}_{number}" for number in range(CATEGORIES[category])]


def write_table(path: Path, rows: int) -> None:
    import numpy as np
    import pandas as pd

    random, piece = np.random.default_rng(0), 500_000
    for first in range(0, rows, piece):
        count = min(piece, rows - first)
        table = pd.DataFrame({"id": np.arange(first, first + count)})
        for name, size in NUMBERS.items():
            table[name] = (size * random.lognormal(0, 0.5, count)).round(2)
        for name in CATEGORIES:
            table[name] = random.choice(values_of(name), count)
        table["left"] = ((table["income"] < NUMBERS["income"]) & (table["plan"] != "plan_0")).astype(int)
        table.to_csv(path, mode="a" if first else "w", header=not first, index=False)


def save_model(path: Path) -> None:
    import keras
    from keras import layers

    inputs: dict[str, Any] = {}
    features = []
    for name, size in NUMBERS.items():
        inputs[name] = keras.Input((1,), name=name)
        features.append(layers.Normalization(mean=size, variance=size**2 / 3)(inputs[name]))
    for name, count in CATEGORIES.items():
        inputs[name] = keras.Input((1,), name=name, dtype="string")
        if count > 100:
            ids = layers.StringLookup(vocabulary=values_of(name))(inputs[name])
            features.append(layers.Flatten()(layers.Embedding(count + 1, 8)(ids)))
        else:
            one_hot = layers.StringLookup(vocabulary=values_of(name), output_mode="one_hot")(inputs[name])
            features.append(keras.ops.cast(one_hot, "float32"))
    hidden = layers.Dense(32, "relu")(layers.Dense(64, "relu")(layers.Concatenate()(features)))
    model = keras.Model(inputs, layers.Dense(1, "sigmoid")(hidden))
    model.compile("adam", "binary_crossentropy")
    model.save(path)


def time_octavo(command: Path, model: Path, table: Path, batch_size: int) -> str:
    files = ["--data", str(table), "--out", str(model.with_name("trained.keras"))]
    flags = ["--label", "left", "--batch-size", str(batch_size), "--device", "cpu", "--quiet"]
    start = time.perf_counter()
    subprocess.run([command, "train", model, *files, *flags], check=True)
    return f"{time.perf_counter() - start:.2f} s"


def time_keras(model_path: Path, table: Path, batch_size: int) -> str:
    import keras
    import tensorflow as tf

    # Parsing a whole batch of lines at once is the fastest way that tf.data has.
    def parse(lines: Any) -> Any:
        defaults = [0.0] * len(NUMBERS) + [""] * len(CATEGORIES) + [0.0]
        *cells, label = tf.io.decode_csv(lines, defaults, select_cols=[*range(1, len(defaults) + 1)])
        return {name: cell[:, None] for name, cell in zip([*NUMBERS, *CATEGORIES], cells, strict=True)}, label

    model = keras.saving.load_model(model_path)
    lines = tf.data.TextLineDataset(str(table)).skip(1).shuffle(10_000)
    batches = lines.batch(batch_size).map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    start = time.perf_counter()
    model.fit(batches, shuffle=False, verbose=0)
    return f"{time.perf_counter() - start:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--only", choices=["octavo", "keras"])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build" / "bin")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = flags.folder or Path(scratch)
        model, table = folder / "model.keras", folder / f"{flags.rows}.csv"
        folder.mkdir(exist_ok=True)
        if not table.exists():
            write_table(table, flags.rows)
        if not model.exists():
            save_model(model)
        if flags.only != "keras":
            print("Octavo:", time_octavo(flags.bin / "octavo", model, table, flags.batch_size), flush=True)
        if flags.only != "octavo":
            print("Keras with tf.data:", time_keras(model, table, flags.batch_size))


if __name__ == "__main__":
    main()
