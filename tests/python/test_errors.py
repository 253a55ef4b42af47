import keras
import numpy as np
import octavo
import pytest
from support import batches_of


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": np.zeros((50, 5))}, ValueError, r"\(None, 4\)"),
        ({"x": np.zeros((49, 4))}, ValueError, r"same number of rows.*\(49, 4\)"),
        ({"x": np.zeros((0, 4)), "y": np.zeros(0)}, ValueError, "no rows"),
        ({"x": np.full((50, 4), "a")}, ValueError, "takes numbers, but the data is strings"),
        ({"y": np.full(50, "a")}, TypeError, "y must be a dense array of numbers.*<U1"),
        ({"x": np.full((50, 4), 2**40)}, ValueError, "1099511627776, which does not fit in int32"),
        ({"x": [np.zeros((50, 4))] * 2}, ValueError, "x has 2 arrays"),
        ({"x": {"other": np.zeros((50, 4))}}, ValueError, "x has no key.*other"),
        ({"x": np.full((50, 4), np.nan)}, FloatingPointError, "step 1 of epoch 1"),
        ({"x": None}, ValueError, "x needs an array"),
        ({"x": iter([])}, ValueError, "y and sample_weight belong in"),
        ({"x": iter([(1, 2, 3, 4)]), "y": None}, ValueError, "not 4 parts"),
        ({"y": None}, ValueError, "targets are missing"),
        ({"batch_size": 0}, ValueError, "batch_size must be from 1"),
        ({"epochs": 1.5}, TypeError, "epochs must be an integer, not 1.5"),
        ({"verbose": "loud"}, ValueError, "'loud'"),
        ({"validation_split": 1.5}, ValueError, "between 0 and 1, not 1.5"),
        ({"validation_split": 0.2, "validation_freq": 0}, ValueError, "validation_freq"),
        ({"validation_data": np.zeros((50, 4))}, ValueError, r"validation_data must be \(x, y\)"),
        ({"validation_steps": 2}, ValueError, "needs validation data"),
        ({"class_weight": [1, 2]}, TypeError, "class_weight must be a dict"),
    ],
)
def test_bad_arguments_are_named(fast, x, y, change, error, message):
    with pytest.raises(error, match=message):
        fast.fit(**{"x": x, "y": y, "verbose": 0, **change})


def test_batches_cannot_be_split(fast, x, y):
    with pytest.raises(ValueError, match="validation_split needs arrays"):
        fast.fit(batches_of(x, y), validation_split=0.2)


def test_files(fast, model_file, tmp_path):
    for call in (octavo.load_model, fast.load_weights, fast.save, fast.save_weights):
        with pytest.raises(FileNotFoundError, match="absent"):
            call(tmp_path / "absent" / "model.keras")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fast.save(model_file, overwrite=False)
    with pytest.raises(ValueError, match=r"\.keras"):
        fast.save(tmp_path / "model.zip")
    model_file.write_bytes(b"\xff not a model")
    with pytest.raises(ValueError, match="model.keras"):
        octavo.load_model(model_file, device="cpu")


def test_settings(model, fast, x, y):
    with pytest.raises(ValueError, match="abacus"):
        octavo.from_keras(model, device="abacus")
    with pytest.raises(ValueError, match="adamm"):
        fast.compile("adamm", "mse")
    with pytest.raises(ValueError, match="'best'"):
        octavo.set_matmul_precision("best")
    with pytest.raises(AttributeError):
        fast.trainable = False
    with pytest.raises(ValueError, match="compile it first"):
        octavo.from_keras(model, device="cpu", compile=False).fit(x, y)


def test_a_step_that_cannot_fit_is_a_memory_error():
    model = keras.Sequential([keras.Input((1, 1, 1)), keras.layers.UpSampling2D(2**15)])
    with pytest.raises(MemoryError):
        octavo.from_keras(model, device="cpu").predict(np.ones((2**16, 1, 1, 1)), 2**16, verbose=0)


def test_a_function_is_not_taken_for_the_built_in_one_of_its_name(model, x, y):
    def mse(targets, outputs):
        return 100 * (targets - outputs) ** 2

    def swish(values):
        return values * keras.ops.sigmoid(5 * values)

    chain = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, activation=swish)])
    chain.compile("sgd", mse)
    assert octavo.from_keras(chain).evaluate(x, y, verbose=0) == pytest.approx(
        chain.evaluate(x, y, verbose=0), rel=1e-4
    )
    model.make_train_function = print
    with pytest.raises(ValueError, match="its own `make_train_function`"):
        octavo.from_keras(model, compile=False)


def test_a_checkpoint_that_cannot_be_written_is_refused_before_training(fast, x, y, tmp_path):
    with pytest.raises(ValueError, match="end the name in .keras"):
        fast.fit(x, y, callbacks=[keras.callbacks.ModelCheckpoint(tmp_path / "best.h5")])
    assert fast.optimizer.iterations == 0


def test_a_forked_child_is_refused(fast, x, monkeypatch):
    monkeypatch.setattr("os.getpid", lambda: 1 << 30)
    with pytest.raises(RuntimeError, match="spawn"):
        fast.predict(x)
