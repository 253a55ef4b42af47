"""A step is traced whole, with its gradients, losses, metrics and optimizers, and then trains as in Keras."""

import json
import os
from pathlib import Path

import jax_steps  # noqa: F401 (it adds its cases)
import keras
import numpy as np
import octavo
import pytest
import step_cases
from step_cases import CASES, check, made, state_of
from support import IN_ORDER, ROOT, assert_close, run_octavo, run_python
from traced_models import compiled, normal, padded_ids

HERE = Path(__file__).parent
# The others take minutes in all, so they run with the peers.
QUICK = ("layers_with_state", "optimizer_adam_with_clipping_and_averages", "loop_scan", "loop_branches")
# Keras fails on TensorFlow for the first, and there weighs the batches of each output's loss alike.
NOT_ON_TENSORFLOW = ("loop_associative_scan", "nested_inputs_and_outputs")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in QUICK else [pytest.mark.peers]) for n in CASES]
)
def test_a_step_trains_as_in_keras_on_any_replicas(name):
    check(CASES[name], [("cpu", 3)] if name in QUICK else [("cpu", 1), ("cpu", 3), ("xla-cpu", 2)])


@pytest.mark.peers
@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_steps_on_other_backends(backend):
    code = f"""
        import step_cases, {backend}_steps

        for name, make in step_cases.CASES.items():
            if name not in {NOT_ON_TENSORFLOW if backend == "tensorflow" else ()}:
                step_cases.check(make)
    """
    run_python(code, cwd=HERE, env=os.environ | {"KERAS_BACKEND": backend})


@pytest.mark.parametrize("folder", ["oldest-keras", "newest-keras"])
def test_other_versions_of_keras_are_traced_alike(folder):
    found = ROOT / ".deps" / folder
    assert (found / "keras").is_dir(), f"{found} is missing; ./run test installs it"
    code = """
        import contextlib, jax, step_cases

        jax.spmd_mode = contextlib.nullcontext  # the oldest Keras calls it, and JAX has dropped it
        step_cases.check(step_cases.adapted_with_loops, [("cpu", 2)])
    """
    folders = os.pathsep.join([str(found), os.environ.get("PYTHONPATH", "")])
    run_python(code, cwd=HERE, env=os.environ | {"PYTHONPATH": folders})


def test_the_command_trains_and_resumes_a_file_that_keras_then_loads(tmp_path):
    saved = ROOT / "tests/fixtures/traced_2.keras"
    model = keras.saving.load_model(saved, vars(step_cases))
    x, y = padded_ids(7), normal(2)  # a length that tracing did not see
    np.savez(tmp_path / "data.npz", x=x, y=y)
    data = ["--data", tmp_path / "data.npz", "--batch-size", 7, "--device", "cpu", "--replicas", 2]
    options = [*data, "--no-shuffle", "--checkpoint-dir", tmp_path / "checkpoints"]
    for epochs in (1, 2):
        trained = run_octavo(
            "train", saved, *options, "--epochs", epochs, "--out", tmp_path / f"{epochs}.keras"
        )
        assert trained.returncode == 0, trained.stderr
    assert "resum" in trained.stderr.lower() + trained.stdout.lower()

    expected = octavo.load_model(saved, device="cpu")
    expected.fit(x, y, batch_size=7, epochs=2, **IN_ORDER)
    loaded = keras.saving.load_model(tmp_path / "2.keras", vars(step_cases))
    assert_close(loaded.predict(x, verbose=0), expected.predict(x, verbose=0))  # with LoRA merged
    assert loaded.optimizer.iterations.numpy() == model.optimizer.iterations.numpy() + 6
    evaluated = run_octavo("evaluate", tmp_path / "2.keras", *data, "--json")
    assert evaluated.returncode == 0, evaluated.stderr
    assert_close(
        json.loads(evaluated.stdout), loaded.evaluate(x, y, batch_size=7, verbose=0, return_dict=True)
    )


def test_a_saved_step_is_traced_with_data(tmp_path):
    model, data = made(CASES["optimizer_adam_with_clipping_and_averages"])
    np.savez(tmp_path / "data.npz", **data)
    model.save(tmp_path / "plain.keras")
    trace = ["trace", tmp_path / "plain.keras", "--import", "step_cases", "--out", tmp_path / "traced.keras"]
    traced = run_octavo(*trace, "--data", tmp_path / "data.npz", cwd=HERE)
    assert traced.returncode == 0, traced.stderr

    fast = octavo.load_model(tmp_path / "traced.keras", device="cpu", replicas=2)
    histories = [one.fit(**data, batch_size=5, **IN_ORDER).history for one in (fast, model)]
    assert_close(*histories)
    fast.save(tmp_path / "trained.keras")
    assert_close(
        state_of(keras.saving.load_model(tmp_path / "trained.keras", vars(step_cases))), state_of(model)
    )


def test_a_predict_step_is_traced():
    class Squares(keras.Model):
        def predict_step(self, state, data):
            outputs, others = super().predict_step(state, data)
            return {"squares": outputs**2, "best": keras.ops.argmax(outputs, axis=1)}, others

    model, x = step_cases.small(Squares), normal(4)
    fast = octavo.from_keras(model, device="cpu", replicas=3)
    assert_close(fast.predict(x, batch_size=8, verbose=0), model.predict(x, batch_size=8, verbose=0))


def test_a_step_with_its_batch_size_written_in_refuses_another():
    class Fixed(keras.Model):
        def train_step(self, state, data):
            return super().train_step(state, (data[0] + np.eye(8, 4, dtype="float32"), data[1]))

    fast = octavo.from_keras(compiled(step_cases.small(Fixed)), device="cpu", replicas=3)
    batches = [(normal(4)[:rows], normal(2)[:rows]) for rows in [8] * 9 + [3]]
    assert np.isfinite(fast.fit(iter(batches[:2]), verbose=0).history["loss"])
    with pytest.raises(ValueError, match="only batches of 8 rows"):
        fast.fit(iter(batches), verbose=0)
