"""The package as a whole: its neighbours in a process, its output, its command and its notebook."""

import os
import re
import subprocess
import sys

import keras
import nbclient
import nbformat
import numpy as np
import octavo
import pytest
from support import ROOT, run_python, with_peers

TRAINING = """
import octavo
for device in ("cpu", "xla-cpu"):
    fast = octavo.load_model(sys.argv[1], device=device)
    fast.compile("sgd", "mse", metrics=["mae"])
    losses = fast.fit(np.ones((64, 4)), np.ones(64), epochs=2, verbose=0).history["loss"]
    fast.save(sys.argv[1] + ".again.keras")
    print(losses[1] < losses[0])
"""
NEIGHBOURS = {
    "tensorflow": "import tensorflow as tf; print(int(tf.reduce_sum(tf.ones((64, 64)) @ tf.ones((64, 64)))))",
    "jax": "import jax.numpy as jnp; print(int((jnp.ones((64, 64)) @ jnp.ones((64, 64))).sum()))",
    "torch": "import torch; print(int((torch.ones(64, 64) @ torch.ones(64, 64)).sum()))",
    "h5py": "import h5py\nwith h5py.File(sys.argv[1] + '.h5', 'w') as f: f['a'] = 64**3; print(f['a'][()])",
}


@pytest.mark.parametrize("octavo_first", [False, True])
@pytest.mark.parametrize("neighbour", with_peers(NEIGHBOURS, "tensorflow", "torch"))
def test_works_beside(model_file, neighbour, octavo_first):
    parts = [TRAINING, NEIGHBOURS[neighbour]] if octavo_first else [NEIGHBOURS[neighbour], TRAINING]
    printed = run_python("\n".join(["import sys, numpy as np", *parts, *parts]), model_file)
    assert sorted(printed.split()) == ["262144"] * 2 + ["True"] * 4


def test_needs_only_numpy(model_file):
    hidden = "import sys, numpy as np; sys.modules.update(keras=None, jax=None, h5py=None)"
    assert run_python(hidden + TRAINING, model_file).split() == ["True", "True"]


def test_text_goes_to_pythons_streams(x, y, capsys):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, dtype="mixed_bfloat16")], name="tiny")
    model.compile("sgd", "mse")
    fast = octavo.from_keras(model, device="cpu")
    fast.fit(x, y, epochs=2)
    progress, notices = capsys.readouterr()
    assert re.fullmatch(r"(Epoch \d/2\n2/2 - .* - loss: [\d.]+\n){2}", progress)
    assert notices in (  # by the processor
        "octavo: the built-in CPU engine computes bfloat16 operations in float32\n",
        "octavo: the built-in CPU engine multiplies matrices in bfloat16, and computes all else in float32\n",
    )
    fast.fit(x, y, verbose=0)
    assert capsys.readouterr() == ("", "")
    fast.summary()
    assert "tiny" in capsys.readouterr().out


def test_the_command_is_included(model_file):
    def command(*arguments):
        line = [sys.executable, "-m", "octavo", *arguments]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    assert octavo.__version__ in command("--version").stdout
    assert "Dense" in command("summary", model_file).stdout
    assert command("summary", "absent.keras").returncode == 2


def test_devices():
    kinds = octavo.devices()
    assert kinds["cpu"].names == ("/CPU:0",)
    assert kinds["tpu"].note


@pytest.mark.parametrize("has_data", [False, True])
def test_the_notebook_runs(tmp_path, monkeypatch, has_data):
    notebook = nbformat.read(ROOT / "examples/imdb_lstm.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("IMDB_ROWS", "160")
    monkeypatch.setenv("IMDB_EPOCHS", "2")
    if has_data:
        np.savez(tmp_path / "imdb.npz", x=np.ones((200, 500), "int32"), y=np.arange(200) % 2)
        monkeypatch.setenv("IMDB_DATA", os.fspath(tmp_path / "imdb.npz"))
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    printed = "".join(output.get("text", "") for output in outputs)
    assert ("seeded token rows" in printed) != has_data
    assert re.search(r"\r1/1 \x1b\[32m━.* - val_loss", printed)  # Octavo's bar; Keras's starts in bold
