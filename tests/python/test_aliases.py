"""The frameworks' own functions are recorded, and compute what they do in the framework."""

import os
import threading
from pathlib import Path

import alias_cases
import keras
import numpy as np
import octavo
import pytest
from keras import ops
from support import assert_close, run_python, with_peers

imported = None  # as after `from FRAMEWORK import FUNCTION`
# Each draw has these mean and standard deviation.
DRAWS = {
    "tensorflow": {
        "tf.random.normal(tf.shape(x), 1.0, 2.0)": (1, 2),
        "rows(tf.random.uniform([2000], maxval=12**0.5))": (3**0.5, 1),
        "tf.random.uniform(tf.shape(x), 1, 3, tf.int32)": (1.5, 0.5),
        "K.random_normal(K.shape(x))": (0, 1),
        "tf.nn.dropout(tf.ones_like(x), 0.2)": (1, 0.5),
    },
    "torch": {
        "torch.randn_like(x)": (0, 1),
        "rows(torch.randn(2000, device=x.device))": (0, 1),
        "torch.rand(x.shape) * 12**0.5": (3**0.5, 1),
        "torch.randint(1, 3, x.shape)": (1.5, 0.5),
        "F.dropout(torch.ones_like(x), 0.2)": (1, 0.5),
    },
}
REFUSED = {
    "tensorflow": {
        "tf.linalg.diag_part(x, k=1)": "argument 'k'",
        "tf.linalg.svd(x)": "`svd`",
        "tf.where(x > 0)": "without x and y",
        "tf.random.normal([2], seed=1)": "leave out `seed`",
        "tf.add(x, tf.Variable(1.0))": "add_weight",
    },
    "torch": {
        "torch.add(x, p, alpha=2)": "argument 'alpha'",
        "F.relu(x, inplace=True)": "argument 'inplace'",
        "x.mul_(2)": "mul_",
        "torch.linalg.svd(x)": "svd",
        "torch.nn.Linear(6, 6)(x)": "add_weight",
    },
    "jax": {"jnp.sum(x, 1, where=x > 0)": "argument 'where'"},
}


def framework_names():
    global imported
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        imported = tf.tanh
        return {"tf": tf, "K": tf.keras.backend, "kept": [tf.nn.gelu, tf.matmul]}
    if keras.backend.backend() == "torch":
        import torch

        return {"torch": torch, "F": torch.nn.functional, "kept": [torch.nn.functional.gelu]}
    import jax

    imported = jax.nn.gelu
    return {"jax": jax, "jnp": jax.numpy}


class Evaluates(keras.layers.Layer):
    def __init__(self, expressions):
        super().__init__()
        names = framework_names()
        self.expressions, self.names, self.labels = expressions, lambda: names, []
        self.w = self.add_weight(shape=(6, 6), initializer=keras.initializers.RandomNormal(0, 1, seed=1))

    def call(self, x):
        p = ops.sigmoid(x)
        given = self.names() | {
            "np": np,
            "imported": imported,
            "x": x,
            "w": self.w,
            "p": p,
            "ids": ops.cast(p[:, :, 0] * 4, "int32"),
            "image": ops.reshape(x, (ops.shape(x)[0], ops.shape(x)[1], 2, 3)),
            "rows": lambda value: ops.zeros_like(x[:, :1, 0]) + value,
        }
        results = [(text, keras.tree.flatten(eval(text, given))) for text in self.expressions]
        self.labels = [f"result {i} of {text}" for text, values in results for i in range(len(values))]
        return [ops.cast(value, "float32") for _, values in results for value in values]


def model_of(layer, x, length=4):
    """Keras's own inference of shapes would run the code on a third kind of tensor."""
    count = len(layer(x))
    layer.compute_output_spec = lambda x: [keras.KerasTensor((None,)) for _ in range(count)]
    inputs = keras.Input((length, 6))
    return keras.Model(inputs, layer(inputs))


def rows(count):
    return np.random.default_rng(0).normal(size=(count, 4, 6)).astype("float32")


def check_values(expressions, length=4):
    layer, x = Evaluates(expressions), rows(3)
    expected = [ops.convert_to_numpy(value) for value in layer(x)]
    actual = octavo.from_keras(model_of(layer, x, length), device="cpu").predict(x, verbose=0)
    for label, ours, theirs in zip(layer.labels, keras.tree.flatten(actual), expected, strict=True):
        assert ours.shape == theirs.shape, label
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-5, err_msg=label)


def check_draws(draws):
    x = rows(100)
    fast = octavo.from_keras(model_of(Evaluates(list(draws)), x), device="cpu")
    first, second = (fast.predict(x, batch_size=100, verbose=0) for _ in range(2))
    for (text, moments), drawn, again in zip(draws.items(), first, second, strict=True):
        np.testing.assert_allclose((drawn.mean(), drawn.std()), moments, atol=0.12, err_msg=text)
        assert not np.array_equal(drawn, again), text


def check_refusals(refused):
    for text, message in refused.items():
        layer = Evaluates(["x"])
        model = model_of(layer, rows(2))
        layer.expressions = [text]
        with pytest.raises(ValueError, match=message):
            octavo.from_keras(model, device="cpu")


def check_backend():
    backend = keras.backend.backend()
    check_values(getattr(alias_cases, backend.upper()))
    check_values(getattr(alias_cases, f"{backend.upper()}_OF_ANY_LENGTH"), length=None)
    check_refusals(REFUSED[backend])
    if backend in DRAWS:
        check_draws(DRAWS[backend])


@pytest.mark.parametrize("backend", with_peers(["jax", "tensorflow", "torch"], "tensorflow", "torch"))
def test_a_frameworks_functions_compute_as_in_the_framework(backend):
    if backend == keras.backend.backend():
        check_backend()
    else:
        code = "import test_aliases; test_aliases.check_backend()"
        run_python(code, cwd=Path(__file__).parent, env=os.environ | {"KERAS_BACKEND": backend})


def test_other_threads_and_later_calls_get_the_frameworks_own_function():
    import jax.numpy as jnp

    original, seen = jnp.tanh, []

    class Asks(keras.layers.Layer):
        def build(self, shape):
            self.w = self.add_weight(shape=(), initializer="ones")

        def call(self, x):
            thread = threading.Thread(target=lambda: seen.append(float(jnp.tanh(self.w.value))))
            thread.start()
            thread.join()
            return jnp.tanh(x)

    model = keras.Sequential([keras.Input((4, 6)), Asks()])
    seen.clear()
    octavo.from_keras(model, device="cpu")
    assert jnp.tanh is original
    assert_close(np.unique(seen), np.tanh([1.0]))
