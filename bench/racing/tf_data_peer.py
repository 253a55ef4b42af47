"""TensorFlow's side of input_race.py. It prints one line of JSON.

Usage: python -m racing.tf_data_peer write WORKLOAD FOLDER SOURCE ROWS
       python -m racing.tf_data_peer time WORKLOAD FOLDER PASSES
"""

import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from racing.data import find_rows
from racing.workloads import WORKLOADS

SHARDS = 4
AUTOTUNE = tf.data.AUTOTUNE
Setting = dict[str, Any]

# The search starts from the first value of each, and keeps any single change that is faster.
CHOICES: dict[str, list[Any]] = {
    "parse": ["after batching", "before batching"],
    "num_parallel_calls": [AUTOTUNE, None, 2],
    "num_parallel_reads": [None, AUTOTUNE],
    "buffer_size": [None, 8 << 20],
    "prefetch": [AUTOTUNE, 0, 8],
    "deterministic": [True, False],
    "loop": ["reduce", "Python"],
}


def seeded_photos(count: int) -> Iterator[bytes]:
    """Noise at every scale, weaker where it is finer, which compresses as a photograph does."""
    random = np.random.default_rng(0)
    for _ in range(count):
        size = random.permutation([375, 500]) + random.integers(-20, 21, 2)
        image = np.float32(128)
        for cells, strength, channels in [(4, 40, 3), (12, 22, 3), (40, 16, 1), (120, 11, 1), (330, 7, 1)]:
            noise = strength * random.standard_normal((cells, cells, channels), np.float32)
            image = image + tf.image.resize(noise, size).numpy()
        yield tf.io.encode_jpeg(np.clip(image, 0, 255).astype(np.uint8), quality=90).numpy()


def write(workload: str, folder: str, source: str, rows: str) -> dict[str, Any]:
    images: Any
    if workload == "jpeg":
        images = list(seeded_photos(int(rows)))
        labels = np.arange(len(images)) % 10
        origin = f"seeded JPEGs of about 500 x 375 and {statistics.mean(map(len, images)) / 1000:.0f} kB"
    else:
        (images, labels), origin = find_rows(
            WORKLOADS["mnist_mlp"], int(rows), Path(source) if source else None
        )
        images, labels = images[: int(rows)].reshape(-1, 784).astype(np.uint8), labels.reshape(-1)
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(f"{folder}/{shard}.tfrecord") as writer:
            for row in range(shard, len(images), SHARDS):
                example = tf.train.Example()
                image = example.features.feature["image"]
                if workload == "int64_list":
                    image.int64_list.value.extend(images[row].tolist())
                elif workload == "float_list":
                    image.float_list.value.extend((images[row] / 255).tolist())
                else:
                    image.bytes_list.value.append(bytes(images[row]))
                example.features.feature["label"].int64_list.value.append(int(labels[row]))
                writer.write(example.SerializeToString())
    return {"data": origin, "records": len(images)}


def pipeline(workload: str, files: list[str], setting: Setting) -> Any:
    listed = {"int64_list": tf.int64, "float_list": tf.float32}.get(workload)
    image = tf.io.FixedLenFeature([28, 28], listed) if listed else tf.io.FixedLenFeature([], tf.string)
    features = {"image": image, "label": tf.io.FixedLenFeature([], tf.int64)}

    def parse(records: Any) -> tuple[Any, Any]:
        parser = tf.io.parse_example if records.shape.rank else tf.io.parse_single_example
        parsed = parser(records, features)
        pixels = parsed["image"]
        if workload == "raw_bytes":
            pixels = tf.reshape(tf.io.decode_raw(pixels, tf.uint8), [-1] * records.shape.rank + [28, 28])
        return pixels, parsed["label"]

    def decode(jpeg: Any, label: Any) -> tuple[Any, Any]:
        return tf.image.resize(tf.io.decode_jpeg(jpeg, channels=3), (224, 224)), label

    calls = {"num_parallel_calls": setting["num_parallel_calls"]}
    batch_first = setting["parse"] == "after batching"
    data = tf.data.TFRecordDataset(
        files, buffer_size=setting["buffer_size"], num_parallel_reads=setting["num_parallel_reads"]
    )
    if workload == "jpeg" and batch_first:
        data = data.batch(32).map(parse).unbatch().map(decode, **calls).batch(32)
    elif workload == "jpeg":
        data = data.map(lambda record: decode(*parse(record)), **calls).batch(32)
    elif batch_first:
        data = data.shuffle(10_000).batch(128).map(parse, **calls)
    else:
        data = data.shuffle(10_000).map(parse, **calls).batch(128)
    options = tf.data.Options()
    options.deterministic = setting["deterministic"]
    return (data.prefetch(setting["prefetch"]) if setting["prefetch"] else data).with_options(options)


def time_passes(data: Any, loop: str, count: int) -> list[float]:
    """With `reduce`, no batch passes through Python. It is traced before the clock starts."""
    in_graph = tf.function(
        lambda: data.reduce(0, lambda n, _: n + 1), autograph=False
    ).get_concrete_function()
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        int(in_graph()) if loop == "reduce" else sum(1 for _ in data)
        seconds.append(time.perf_counter() - start)
    return seconds


def time_best(workload: str, folder: str, passes: str) -> dict[str, Any]:
    files = sorted(map(str, Path(folder).glob("*.tfrecord")))
    best = {name: values[0] for name, values in CHOICES.items()}
    sums = np.zeros(2)
    for batch in pipeline(workload, files, best):
        sums += [part.numpy().sum(dtype=np.float64) for part in batch]

    def trial(setting: Setting, to_beat: float) -> float:
        data = pipeline(workload, files, setting)
        (first,) = time_passes(data, setting["loop"], 1)
        return first if first > 1.5 * to_beat else min(first, *time_passes(data, setting["loop"], 1))

    tried = [(trial(best, float("inf")), best)]
    for name, values in CHOICES.items():
        for value in values[1:]:
            least, best = min(tried, key=lambda pair: pair[0])
            tried.append((trial(best | {name: value}, least), best | {name: value}))
    least, best = min(tried, key=lambda pair: pair[0])
    seconds = [least, *time_passes(pipeline(workload, files, best), best["loop"], int(passes))]
    return {
        "sums": sums.tolist(),
        "passes": seconds,
        "setting": best,
        "tried": tried,
        "version": tf.__version__,
    }


def main(action: str, *arguments: str) -> None:
    try:
        print(json.dumps(write(*arguments) if action == "write" else time_best(*arguments)))
    except (OSError, KeyError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
