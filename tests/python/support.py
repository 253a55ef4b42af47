import subprocess
import sys
import textwrap
from pathlib import Path

import keras
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
IN_ORDER = {"shuffle": False, "verbose": 0}


def classifier(optimizer=None):
    keras.utils.set_random_seed(1)
    layers = [keras.layers.Dense(6, activation="tanh"), keras.layers.Dense(1, activation="sigmoid")]
    model = keras.Sequential([keras.Input((4,)), *layers])
    model.compile(
        optimizer or keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["mse", "accuracy"]
    )
    return model


def branched(keyed):
    """Neither the inputs nor the outputs are made in the order of their names."""
    keras.utils.set_random_seed(2)
    right, left = keras.Input((1,), name="right"), keras.Input((3,), name="left")
    joined = keras.layers.Concatenate()([right, left])
    score, label = keras.layers.Dense(1, name="score")(joined), keras.layers.Dense(1, name="label")(joined)
    if keyed:
        return keras.Model({"right": right, "left": left}, {"score": score, "label": label})
    return keras.Model([right, left], [score, label])


def batches_of(*arrays, size=10):
    return [tuple(array[i : i + size] for array in arrays) for i in range(0, len(arrays[0]), size)]


def assert_close(ours, theirs):
    """The same lists and dicts, of nearly the same numbers."""
    assert isinstance(ours, dict) == isinstance(theirs, dict)
    assert isinstance(ours, list) == isinstance(theirs, list)
    if isinstance(theirs, dict):
        assert sorted(ours) == sorted(theirs)
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list):
        for one, other in zip(ours, theirs, strict=True):
            assert_close(one, other)
    else:
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-5)


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_octavo(*arguments, **options):
    command = [sys.executable, "-m", "octavo", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)


def with_peers(names, *prefixes):
    """Marks the cases that need TensorFlow or PyTorch, which `./run test-peers` installs."""
    return [
        pytest.param(name, marks=[pytest.mark.peers] if name.startswith(prefixes) else []) for name in names
    ]
