"""Python code in a model is recorded once, and then computes what Keras does without Python."""

import json
import os
import zipfile
from pathlib import Path

import keras
import numpy as np
import octavo
import pytest
import traced_models
from keras import layers, ops
from support import IN_ORDER, ROOT, assert_close, run_octavo, run_python
from traced_models import chain, compiled, normal, padded_ids

BATCHES = {"batch_size": 8, "verbose": 0}  # the last has 3 rows
OWN_OBJECTS = vars(traced_models)


def made(make):
    keras.utils.set_random_seed(4)
    model, x, y = make()
    if not model.built:
        model(keras.tree.map_structure(lambda rows: rows[:2], x))
    return model, x, y


def exercise(model, x, y):
    return [
        model.predict(x, **BATCHES),
        model.evaluate(x, y, return_dict=True, **BATCHES),
        model.fit(x, y, shuffle=False, **BATCHES).history,
        model.get_weights(),
    ]


@pytest.mark.parametrize("make", traced_models.ALL)
def test_traced_code_trains_as_in_keras_on_any_replicas(make):
    expected = exercise(*made(make))
    for device, replicas in [("cpu", 1), ("cpu", 3)]:
        model, x, y = made(make)
        fast = octavo.from_keras(model, device=device, replicas=replicas)
        assert_close(exercise(fast, x, y), expected)
        fast.sync_to_keras()
        assert_close(model.get_weights(), expected[-1])


def test_a_model_that_is_not_built_is_copied_at_its_first_batch(x, y):
    model = keras.Sequential([layers.Dense(1)])
    fast = octavo.from_keras(model, device="cpu")
    fast.compile("sgd", "mse")
    with pytest.raises(ValueError, match="first batch"):
        fast.get_weights()
    fast.fit(iter([(x[:20], y[:20]), (x[20:], y[20:])]), verbose=0)
    assert fast.optimizer.iterations == 2
    fast.sync_to_keras()
    assert_close(fast.predict(x, verbose=0), model.predict(x, verbose=0))


def test_a_saved_file_trains_in_the_command_and_loads_in_keras(tmp_path):
    model, _, y = made(traced_models.transformer)
    x = padded_ids(9)  # a length that tracing did not see
    np.savez(tmp_path / "data.npz", x=x, y=y)
    model.save(tmp_path / "plain.keras")
    train = ["--data", tmp_path / "data.npz", "--no-shuffle", "--batch-size", 7, "--device", "cpu", "--out"]
    refused = run_octavo("train", tmp_path / "plain.keras", *train, tmp_path / "trained.keras")
    assert "python -m octavo trace" in refused.stderr

    trace = ["--import", "traced_models", "--out", tmp_path / "traced.keras"]
    traced = run_octavo("trace", tmp_path / "plain.keras", *trace, cwd=Path(__file__).parent)
    assert traced.returncode == 0, traced.stderr
    trained = run_octavo("train", tmp_path / "traced.keras", *train, tmp_path / "trained.keras")
    assert trained.returncode == 0, trained.stderr

    model.fit(x, y, batch_size=7, **IN_ORDER)
    loaded = keras.saving.load_model(tmp_path / "trained.keras", OWN_OBJECTS)
    assert_close(loaded.get_weights(), model.get_weights())
    assert_close(
        [v.numpy() for v in loaded.optimizer.variables], [v.numpy() for v in model.optimizer.variables]
    )


@pytest.mark.parametrize("device", ["cpu", "xla-cpu"])
@pytest.mark.parametrize("name", ["traced_1", "traced_2"])
def test_a_file_of_each_format_gives_the_answers_that_keras_gave(name, device):
    fast = octavo.load_model(ROOT / f"tests/fixtures/{name}.keras", device=device, replicas=2)
    saved = np.load(ROOT / f"tests/fixtures/{name}.npz")
    assert_close(fast.predict(saved["x"], **BATCHES), saved["predictions"])
    assert_close(
        fast.fit(saved["x"], saved["y"], shuffle=False, **BATCHES).history["loss"], list(saved["loss"])
    )


def set_first_input(traced):
    traced["training"]["nodes"][0]["inputs"] = [10**6]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda traced: traced.update(version=3), "newer Octavo"),
        (lambda traced: traced["architecture"].update(name="other"), "trace the model again"),
        (lambda traced: traced["weights"].clear(), "there is no weight"),
        (set_first_input, "there is no value 1000000"),
    ],
)
def test_a_changed_recording_is_refused(change, message, tmp_path):
    with zipfile.ZipFile(ROOT / "tests/fixtures/traced_1.keras") as source:
        members = {name: source.read(name) for name in source.namelist()}
    traced = json.loads(members["octavo/traced.json"])
    change(traced)
    with zipfile.ZipFile(tmp_path / "changed.keras", "w") as target:
        for name, content in (members | {"octavo/traced.json": json.dumps(traced)}).items():
            target.writestr(name, content)
    with pytest.raises(ValueError, match=message):
        octavo.load_model(tmp_path / "changed.keras", device="cpu")


class Applies(layers.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def compute_output_shape(self, shape):
        return shape

    def call(self, x, training=False):
        self.last = x
        return self.function(x, training)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x, _: x if ops.sum(x) > 0 else -x,
            r"`if` cannot test it(?s:.*)line \d+: .*lambda x, _: x if",
        ),
        (lambda x, _: np.asarray(x), "use keras.ops"),
        (lambda x, _: x * sum(range(x.shape[0])), "the batch size is not known"),
        (lambda x, training: x + np.random.normal() if training else x, "something else each time"),
        (lambda x, _: x * float(isinstance(x, keras.KerasTensor)), "predicts other values than Keras"),
        (lambda x, _: x * keras.Variable(2.0), "something else each time"),
        (lambda x, _: x + keras.random.normal(ops.shape(x), seed=1), "use a SeedGenerator"),
        (lambda x, _: ops.fori_loop(0, 2, lambda _, y: y[:, 1:], x), "start it with that shape"),
    ],
)
def test_what_cannot_be_traced_is_refused_and_leaves_keras_as_it_was(function, message):
    layer = Applies(function)
    model = chain((4,), layer)
    with pytest.raises(ValueError, match=message):
        octavo.from_keras(model, device="cpu")
    assert not isinstance(getattr(layer, "last", None), keras.KerasTensor)
    assert_close(np.array(layers.Dense(1, kernel_initializer="ones")(np.ones((1, 2)))), np.full((1, 1), 2.0))


def test_rows_may_be_mixed_in_any_way():
    def mixing(x, _):
        return ops.softmax(x @ ops.transpose(x)) @ ops.roll(x, 1, axis=0)

    model, x = chain((4,), Applies(mixing)), normal(4)
    fast = octavo.from_keras(model, device="cpu", replicas=3)
    assert_close(fast.predict(x, **BATCHES), model.predict(x, **BATCHES))


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda shape: keras.random.truncated_normal(shape, 1, 2), 1, 4 * 0.7737),
        (lambda shape: keras.random.randint(shape, -1, 4), 1, 2),
        (lambda shape: keras.random.binomial(shape, 10, 0.3), 3, 2.1),
        (lambda shape: keras.random.gamma(shape, 0.5), 0.5, 0.5),
        (lambda shape: keras.random.gamma(shape, 7.0), 7, 7),
        (lambda shape: keras.random.beta(shape, 0.2, 0.6), 0.25, 0.12 / (0.64 * 1.8)),
        (
            lambda shape: keras.random.categorical(
                ops.log(ops.ones((shape[0], 1)) * ops.array([1.0, 3.0])), 200
            ),
            0.75,
            3 / 16,
        ),
        (
            lambda shape: keras.random.shuffle(ops.zeros(shape) + ops.arange(200.0), 1),
            99.5,
            (200**2 - 1) / 12,
        ),
    ],
)
def test_each_distribution_has_its_mean_and_variance(draw, mean, variance):
    model = chain((200,), Applies(lambda x, _: ops.cast(draw(ops.shape(x)), "float32")))
    drawn = octavo.from_keras(model, device="cpu").predict(np.ones((400, 200)), batch_size=100, verbose=0)
    np.testing.assert_allclose([drawn.mean(), drawn.var()], [mean, variance], rtol=0.04)
    assert not np.array_equal(drawn[0], drawn[100])


def test_random_numbers_differ_by_row_replica_and_step():
    def noisy(x, _):
        return keras.random.dropout(x, 0.5) + keras.random.normal(ops.shape(x), mean=3, stddev=2)

    fast = octavo.from_keras(chain((200,), Applies(noisy)), device="cpu", replicas=2)
    drawn = fast.predict(np.ones((240, 200)), batch_size=120, verbose=0)
    assert len(np.unique(drawn, axis=0)) == len(drawn)
    np.testing.assert_allclose([drawn.mean(), drawn.var()], [4, 5], rtol=0.05)


def test_sizes_are_computed_anew_for_each_batch():
    def uneven(x, _):
        rows, length = ops.shape(x)[:2]
        padded = ops.pad(x, [[0, 0], [0, -length % 4], [0, 0]])
        offset = ops.cast(length // 128 + rows % 2, "float32")
        return x - ops.mean(padded, axis=1, keepdims=True) + offset + ops.max(x, initial=10.0)

    model, x = chain((None, 2), Applies(uneven)), normal(130, 2)
    fast = octavo.from_keras(model, device="cpu", replicas=2)
    assert_close(fast.predict(x, **BATCHES), model.predict(x, **BATCHES))


@pytest.mark.peers
@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_other_backends_are_traced_alike(backend):
    code = """
        import keras, octavo, pytest, test_tracing, traced_models

        test_tracing.test_traced_code_trains_as_in_keras_on_any_replicas(traced_models.transformer)
        reverse = keras.ops.custom_gradient(lambda x: (x, lambda *args, upstream=None: -args[-1]))
        with pytest.raises(ValueError, match="cannot trace"):
            octavo.from_keras(traced_models.chain((4,), test_tracing.Applies(lambda x, _: reverse(x))))
    """
    run_python(code, cwd=Path(__file__).parent, env=os.environ | {"KERAS_BACKEND": backend})


def test_a_layer_that_is_frozen_after_tracing_stays_as_it_is():
    model = compiled(chain((4,), layers.Dense(4), Applies(lambda x, _: x), layers.Dense(4)))
    fast, before = octavo.from_keras(model, device="cpu"), model.get_weights()
    model.layers[0].trainable = False
    fast.compile("sgd", "mse")
    fast.fit(normal(4), normal(4), verbose=0)
    assert [np.array_equal(*pair) for pair in zip(fast.get_weights(), before, strict=True)] == [1, 1, 0, 0]
