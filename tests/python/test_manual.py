"""The manual's Python blocks run, page by page, and a guide's shell blocks run in between."""

import os
import shlex
import sys

import pytest
from support import ROOT, run_python

sys.path.append(str(ROOT / "tests/docs"))

from manual import PAGES, blocks, is_guide
from sample_files import write_files

# What a reference page takes for granted. A guide must stand on its own.
PREAMBLE = """
import keras, numpy as np, octavo
x = np.random.default_rng(0).normal(size=(50, 4)).astype("float32")
y = x[:, 0] > 0
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, activation="sigmoid")])
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
model.save("model.keras")
octavo.accelerate(model)
"""


def steps_of(page):
    languages = ("python", "sh") if is_guide(page) else ("python",)
    return [b for b in blocks() if b.page == page and b.language in languages and not b.not_run]


def as_python(block):
    if block.language == "python":
        return block.code.replace('weights="imagenet"', "weights=None")  # tests download nothing
    script = f'octavo() {{ {shlex.quote(sys.executable)} -m octavo "$@"; }}\n{block.code}'
    return f"import subprocess; subprocess.run(['bash', '-euo', 'pipefail', '-c', {script!r}], check=True)"


def cases():
    for page in PAGES:
        name, needs = str(page.relative_to(ROOT)), {step.needs_tensorflow for step in steps_of(page)}
        if False in needs:
            yield pytest.param(page, "jax", id=name)
        if True in needs:
            yield pytest.param(page, "tensorflow", id=f"{name} with TensorFlow", marks=pytest.mark.peers)


@pytest.mark.parametrize(("page", "backend"), list(cases()))
def test_the_blocks_run(page, backend, tmp_path):
    write_files(tmp_path)
    has_tensorflow = backend == "tensorflow"
    steps = [as_python(step) for step in steps_of(page) if has_tensorflow or not step.needs_tensorflow]
    program = "\n".join(steps if is_guide(page) else [PREAMBLE, *steps])
    printed = run_python(program, cwd=tmp_path, env=os.environ | {"KERAS_BACKEND": backend})
    assert ("Epoch 1/" in printed) or ".fit(" not in program
