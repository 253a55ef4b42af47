import csv
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import octavo
import pandas as pd
import pytest
from support import ROOT, assert_close, run_python

FIXTURES = ROOT / "tests" / "fixtures" / "categorical"
COMMAND = Path(octavo.__file__).parents[2] / "bin" / "octavo"


def table():
    with open(FIXTURES / "table.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    kinds = {"age": float, "code": int, "note": str, "user": int, "word": str, "label": int}
    return {name: [kind(row[name]) for row in rows] for name, kind in kinds.items()}


def trained_by_the_command(folder, model, *flags):
    model.compile("sgd", "mse")
    model.save(folder / "model.keras")
    arguments = ["train", "model.keras", "--data", FIXTURES / "table.csv", "--out", "trained.keras", *flags]
    subprocess.run([COMMAND, *arguments], cwd=folder, check=True, capture_output=True)
    arguments = ["predict", "trained.keras", "--data", FIXTURES / "table.csv", "--out", "scores.npy"]
    subprocess.run([COMMAND, *arguments], cwd=folder, check=True, capture_output=True)
    return octavo.load_model(folder / "trained.keras", device="cpu"), np.load(folder / "scores.npy")


def test_columns_of_strings_and_wide_integers_give_keras_predictions():
    model, columns = octavo.load_model(FIXTURES / "customers.keras", device="cpu"), table()
    expected = np.load(FIXTURES / "answers.npz")["predicted"]
    assert_close(model.predict(columns, 16, verbose=0), expected)
    columns |= {
        "note": np.array(columns["note"]),
        "word": [word.encode() or None for word in columns["word"]],
    }
    assert_close(model.predict([columns[name] for name in model.input_names], 16, verbose=0), expected)


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_missing_text_is_the_empty_one(gap):
    model, columns = octavo.load_model(FIXTURES / "customers.keras", device="cpu"), table()
    for words in ([gap], [gap, "oak"]):
        rows = {name: columns[name][: len(words)] for name in model.input_names}
        expected = model.predict(rows | {"word": ["", "oak"][: len(words)]}, verbose=0)
        rows["word"] = words
        for x in (rows, list(rows.values()), pd.DataFrame(rows)):
            assert_close(model.predict(x, verbose=0), expected)


def test_values_of_the_wrong_kind_are_refused():
    model, columns = octavo.load_model(FIXTURES / "customers.keras", device="cpu"), table()
    with pytest.raises(ValueError, match="input 'word' takes strings"):
        model.predict(columns | {"word": columns["age"]}, verbose=0)
    with pytest.raises(ValueError, match="input 'age' takes numbers"):
        model.predict(columns | {"age": columns["word"]}, verbose=0)
    with pytest.raises(TypeError, match="both strings and 3"):
        model.predict(columns | {"word": ["oak", 3] * 20}, verbose=0)


def test_texts_go_through_the_vocabulary_that_the_command_learned(tmp_path):
    stack = [keras.Input((4,), dtype="int32"), keras.layers.Embedding(20, 3), keras.layers.GRU(1)]
    model, expected = trained_by_the_command(tmp_path, keras.Sequential(stack), "--text", "note")
    assert_close(model.predict(table()["note"], verbose=0), expected)
    assert_close(model.predict_on_batch(table()), expected)


@pytest.mark.filterwarnings("ignore:when the command reads data")
def test_columns_are_picked_and_scaled_as_the_command_did(tmp_path):
    stack = [keras.Input((2,)), keras.layers.Dense(1, "tanh")]
    flags = "--features", "code,age", "--scale", "1e-9"
    model, expected = trained_by_the_command(tmp_path, keras.Sequential(stack), *flags)
    assert_close(model.predict(table(), verbose=0), expected)
    with pytest.raises(ValueError, match="the column 'code'"):
        model.predict({"age": [1.0]}, verbose=0)


def test_gaps_in_columns_of_numbers_get_the_saved_value(tmp_path):
    stack = [keras.Input((2,)), keras.layers.Rescaling(1e-9), keras.layers.Dense(1, "tanh")]
    model, _ = trained_by_the_command(
        tmp_path, keras.Sequential(stack), "--features", "code,age", "--missing", "7e8"
    )
    expected = model.predict(np.array([[5e9, 7e8], [1, 2]]), verbose=0)
    columns = {"code": [5_000_000_000, 1], "age": [None, 2]}
    for x in (columns, pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes()):
        assert_close(model.predict(x, verbose=0), expected)


@pytest.mark.peers
def test_models_with_string_layers_on_tensorflow():
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parent / "string_models.py"]
    subprocess.run([sys.executable, *arguments], env=os.environ | {"KERAS_BACKEND": "tensorflow"}, check=True)


@pytest.mark.peers
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_strings_train_on_backends_that_have_none(backend):
    code = """
        import octavo
        from string_models import LABELS, text_model

        model, x = text_model()
        model.compile("adam", "mse", metrics=["mae"])
        octavo.accelerate(model, device="cpu")
        errors = model.fit(x, LABELS, epochs=5, verbose=0).history["mae"]
        assert errors[-1] < errors[0]
    """
    run_python(code, cwd=Path(__file__).parent, env=os.environ | {"KERAS_BACKEND": backend})
