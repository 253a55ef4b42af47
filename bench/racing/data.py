"""Writes the rows that every contestant gets, and prints where they came from.

Usage: python -m racing.data WORKLOAD ROWS OUT.npz [SOURCE]
"""

import gzip
import sys
from pathlib import Path

import numpy as np

from racing.workloads import WORKLOADS, DenseData, Workload

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
Rows = tuple[np.ndarray, np.ndarray]


def seeded_reviews(count: int, length: int) -> Rows:
    """About 55% is padding at the front, and 128 rows hold about 4,000 distinct ids, as in the examples."""
    vocabulary, first_word = 10_000, 4
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, (count, 1))
    ranks = (vocabulary - first_word) ** (random.random((count, length)) ** 1.25)  # close to Zipf's law
    words = first_word - 1 + ranks.astype(np.int64)
    words = np.where(random.random(words.shape) < 0.05, 200 - 100 * labels + words % 50, words)
    starts = length - random.lognormal(5.25, 0.65, (count, 1)).round().clip(10, length)
    positions = np.arange(length)
    return np.select([positions < starts, positions == starts], [0, 1], words), labels


def seeded_images(count: int) -> Rows:
    """A noisy pattern for each class. Half of the pixels are zero, as in Fashion-MNIST."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 10, count)
    patterns = random.integers(0, 2, (10, 784), np.uint8)
    return patterns[labels] * random.integers(1, 256, (count, 784), np.uint8), labels


def seeded_dense_rows(count: int, row: tuple[int, ...], data: DenseData) -> Rows:
    """Normal numbers, or ids that are as frequent as words are."""
    random = np.random.default_rng(0)
    labels = random.integers(0, data.classes, (count, *data.label))
    if not data.vocabulary:
        return random.standard_normal((count, *row), np.float32), labels
    shares = 1 / np.arange(1, data.vocabulary + 1)
    return random.choice(data.vocabulary, (count, *row), p=shares / shares.sum()), labels


def read_idx_folder(folder: Path) -> Rows:
    def read(name: str, header: int) -> np.ndarray:
        plain = folder / name
        raw = plain.read_bytes() if plain.exists() else gzip.decompress((folder / f"{name}.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)

    return read("train-images-idx3-ubyte", 16).reshape(-1, 784), read("train-labels-idx1-ubyte", 8)


def find_rows(workload: Workload, count: int, source: Path | None) -> tuple[Rows, str]:
    if source and not source.is_dir():
        with np.load(source) as arrays:
            return (arrays["x"], arrays["y"]), source.name
    if workload.dense_data:
        return seeded_dense_rows(count, workload.row, workload.dense_data), "seeded dense rows"
    if workload.takes_tokens:
        return seeded_reviews(count, *workload.row), "seeded token rows that resemble IMDB's"
    if source:
        return read_idx_folder(source), f"the IDX files in {source.resolve().name}"
    if FASHION_MNIST.is_dir():
        return read_idx_folder(FASHION_MNIST), "Debian's Fashion-MNIST"
    return seeded_images(count), "seeded stand-in images, as Debian's Fashion-MNIST is not installed"


def write_rows(workload: Workload, count: int, out: Path, source: Path | None) -> str:
    (x, y), origin = find_rows(workload, count, source)
    label = workload.dense_data.label if workload.dense_data else ()
    if len(x) == 0 or y.size != len(x) * np.prod(label) or x[0].size != np.prod(workload.row):
        raise ValueError(f"it needs rows of {workload.row} and labels of {label}, not {x.shape}, {y.shape}")
    if len(x) < count:
        origin += f" ({len(x):,} rows, repeated to make {count:,})"
    chosen = np.arange(count) % len(x)
    x, y = x[chosen].reshape(count, *workload.row), y[chosen].reshape(count, *label)
    if workload.takes_tokens:
        labels = y.astype(np.int32) if workload.dense_data else y.astype(np.float32)[:, None]
        np.savez(out, x=x.astype(np.int32), y=labels)
    else:
        scale = 255 if x.dtype == np.uint8 else 1
        np.savez(out, x=x.astype(np.float32) / np.float32(scale), y=y.astype(np.int32))
    return origin


def main(name: str, count: str, out: str, source: str = "") -> None:
    try:
        print(write_rows(WORKLOADS[name], int(count), Path(out), Path(source) if source else None))
    except (OSError, KeyError, ValueError) as error:
        sys.exit(f"cannot take the data of {name} from {source or FASHION_MNIST}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
