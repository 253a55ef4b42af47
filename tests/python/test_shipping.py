"""Predictions from several threads, and the files that the command writes for Keras."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import octavo
import pytest
from octavo._turns import Turns
from support import assert_close

PATIENCE = 300


def command(*arguments):
    subprocess.run([sys.executable, "-m", "octavo", *map(str, arguments)], check=True)


def test_two_threads_are_inside_predict_at_once(model, model_file, x, monkeypatch):
    fast = octavo.load_model(model_file, device="cpu")
    both_inside = threading.Barrier(2, timeout=PATIENCE)
    arrange = octavo.Model._arrange

    def meet_and_arrange(self, outputs):
        both_inside.wait()
        return arrange(self, outputs)

    monkeypatch.setattr(octavo.Model, "_arrange", meet_and_arrange)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(fast.predict, x, verbose=0), pool.submit(fast.predict_on_batch, x)]
    assert_close([call.result() for call in calls], [model.predict(x, verbose=0)] * 2)


def test_a_change_waits_for_the_predictions_under_way():
    turns, events = Turns(), []

    def change():
        with turns.take():
            events.append("changed")

    with ThreadPoolExecutor(1) as pool, turns.share():
        waiting = pool.submit(change)
        while turns._lock.acquire(blocking=False):
            turns._lock.release()
            assert not waiting.done()
        events.append("predicted")
    assert events == ["predicted", "changed"]


def test_each_prediction_has_the_old_weights_or_the_new(model, fast, x):
    versions = [model.get_weights(), [-weight for weight in model.get_weights()]]
    answers = []
    for weights in versions:
        model.set_weights(weights)
        answers.append(model.predict(x, verbose=0))

    def call(number):
        if number % 10 == 0:
            fast.set_weights(versions[number // 10 % 2])
        return fast.predict(x, batch_size=4, verbose=0)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(call, range(200)):
            assert any(np.allclose(result, answer, atol=1e-5) for answer in answers)


@pytest.mark.parametrize("name", ["out.weights.h5", "out.h5"])
def test_keras_loads_the_weights_that_convert_writes(model, model_file, x, tmp_path, name):
    command("convert", model_file, "--out", tmp_path / name)
    fresh = keras.models.clone_model(model)
    fresh.load_weights(tmp_path / name)
    assert_close(fresh.predict(x, verbose=0), model.predict(x, verbose=0))


class OwnStep(keras.Sequential):
    def train_step(self, *arguments):
        return super().train_step(*arguments)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("has_own_step", [False, True])
def test_keras_loads_a_model_for_inference(x, y, tmp_path, has_own_step):
    kind = OwnStep if has_own_step else keras.Sequential
    model = kind([keras.Input((4,)), keras.layers.Dense(5000), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    fast = octavo.from_keras(model, device="cpu")
    fast.fit(x, y, verbose=0)
    expected = fast.predict(x, verbose=0)
    trained, lean = tmp_path / "trained.keras", tmp_path / "lean.keras"
    fast.save(trained)
    command("convert", trained, "--for-inference", "--out", lean)
    assert lean.stat().st_size < trained.stat().st_size / 2
    assert_close(octavo.load_model(lean, device="cpu").predict(x, verbose=0), expected)
    in_keras = keras.saving.load_model(lean, custom_objects={"OwnStep": OwnStep})
    assert_close(in_keras.predict(x, verbose=0), expected)


def masked_review_model():
    ids = keras.Input((None,), dtype="int32")
    words = keras.layers.Embedding(6, 4, mask_zero=True)(ids)
    steps = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))(words)
    return keras.Model(ids, [steps, keras.layers.GlobalAveragePooling1D()(steps), keras.layers.GRU(2)(steps)])


def convolutional_review_model():
    return keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            keras.layers.Embedding(6, 4),
            keras.layers.Conv1D(3, 3, padding="same", bias_initializer="ones"),
            keras.layers.Conv1D(3, 3, strides=2),
            keras.layers.GlobalMaxPooling1D(),
        ]
    )


@pytest.mark.parametrize("device", ["cpu", "xla-cpu"])
@pytest.mark.parametrize("make", [masked_review_model, convolutional_review_model])
def test_padded_lengths_give_the_answers_of_keras(make, device, tmp_path):
    model = make()
    model.save(tmp_path / "model.keras")
    fast = octavo.load_model(tmp_path / "model.keras", device=device)
    ids = np.random.default_rng(0).integers(0, 6, (3, 20), dtype="int32")
    ids[:, 0] = 1
    for length in range(4, 8):  # the first four are compiled as they are
        fast.predict(ids[:, :length], verbose=0)
    for length in (9, 20):
        assert_close(fast.predict(ids[:, :length], verbose=0), model.predict(ids[:, :length], verbose=0))
