import os
from pathlib import Path

import numpy as np
import pytest

# Before Keras is imported, here and in the processes that tests start.
os.environ.setdefault("KERAS_BACKEND", "jax")
os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")
if "PYTHONPATH" in os.environ:  # some of those processes run in other folders
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(folder).absolute()) for folder in folders)


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(50, 4)).astype("float32")


@pytest.fixture
def y(x):
    return (x[:, :1] + x[:, 1:2] > 0).astype("float32")


@pytest.fixture
def model():
    import support

    return support.classifier()


@pytest.fixture
def fast(model):
    import octavo

    return octavo.from_keras(model, device="cpu")


@pytest.fixture
def model_file(model, tmp_path):
    path = tmp_path / "model.keras"
    model.save(path)
    return path
