"""What the code of published models and Keras's own augmentation layers do, and tracing must take."""

import os

import keras
import numpy as np
import octavo
import pytest
from keras import layers, ops
from support import IN_ORDER, assert_close, run_python


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def around(layer, shape):
    keras.utils.set_random_seed(6)
    inputs = keras.Input(shape)
    return keras.Model(inputs, layer(layers.Dense(shape[-1])(inputs)))


class MakesLayers(keras.Layer):
    def call(self, x):
        return layers.Activation("tanh")(layers.GlobalAveragePooling1D()(x)) + layers.Activation(
            "exponential"
        )(x[:, 0])


def test_a_call_may_make_layers_without_weights():
    model, x = around(MakesLayers(), (3, 2)), normal(5, 3, 2)
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict_on_batch(x))


@pytest.mark.parametrize("replicas", [1, 3])
def test_an_output_may_compare_all_pairs_of_rows(replicas):
    model = around(layers.Lambda(lambda x: x @ ops.transpose(ops.tanh(x)), output_shape=(None,)), (3,))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    fast, x, y = octavo.from_keras(model, device="cpu", replicas=replicas), normal(9, 3), np.arange(9) % 5
    assert_close(fast.predict(x[:5], verbose=0), model.predict_on_batch(x[:5]))
    assert_close(*(one.fit(x, y, batch_size=5, **IN_ORDER).history for one in (fast, model)))
    assert_close(fast.get_weights(), model.get_weights())


def test_attention_may_be_masked_by_a_flag_for_each_key():
    def attend(x):
        return ops.dot_product_attention(x, x, x, mask=x[:, :, 0, 0] >= x[:, :1, 0, 0])

    model, x = around(layers.Lambda(attend, output_shape=(7, 2, 4)), (7, 2, 4)), normal(5, 7, 2, 4)
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict_on_batch(x))


def test_jax_may_resize_images():
    jax = pytest.importorskip("jax")
    scale, shift = np.float32([2, 1.5]), np.float32([-0.5, 0])

    def resize(x):
        return jax.image.scale_and_translate(
            x, (x.shape[0], 6, 6, 2), (1, 2), scale, shift, "bilinear", False
        )

    model, x = around(layers.Lambda(resize, output_shape=(6, 6, 2)), (3, 4, 2)), normal(5, 3, 4, 2)
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict_on_batch(x))


class PadsToChunks(keras.Layer):
    def compute_output_shape(self, shape):
        return shape[0], shape[2]

    def call(self, x):
        if (missing := -x.shape[1] % 4) > 0:
            x = ops.pad(x, ((0, 0), (0, missing), (0, 0)))
        return ops.mean(x, axis=1)


def test_code_that_needs_a_length_is_traced_for_each_that_the_data_has():
    model = around(PadsToChunks(), (None, 2))
    model.compile("sgd", "mse")
    fast = octavo.from_keras(model, device="cpu")
    for length in (5, 8):
        x, y = normal(3, length, 2), normal(3, 2)
        assert_close(*(one.fit(x, y, **IN_ORDER).history for one in (fast, model)))
    assert_close(fast.get_weights(), model.get_weights())


def test_a_fault_that_no_length_mends_is_refused_at_once():
    model = around(layers.Lambda(lambda x: x if ops.sum(x) > 0 else -x, output_shape=(None, 2)), (None, 2))
    with pytest.raises(ValueError, match="`if` cannot test it"):
        octavo.from_keras(model, device="cpu")


class SavesItsBest(keras.Layer):
    def build(self, shape):
        self.scale = self.add_weight((), "ones")
        self.best = self.add_weight((), "ones", trainable=False)

    def call(self, x):
        return x * self.scale

    def save_own_variables(self, store):
        if self.scale > self.best:
            self.best.assign(self.scale)
        super().save_own_variables(store)


@pytest.mark.parametrize("scale", [0.5, 2.0])
def test_saving_may_depend_on_the_weights(scale, tmp_path):
    model = around(SavesItsBest(), (2,))
    fast = octavo.from_keras(model, device="cpu")
    fast.set_weights([*model.get_weights()[:2], np.float32(scale), np.float32(1)])
    fast.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"SavesItsBest": SavesItsBest})
    assert loaded.get_weights()[2:] == [scale, max(scale, 1)]


class Augments(keras.Layer):
    """Also when it predicts, so that the result can be seen."""

    def __init__(self, augmentation):
        super().__init__()
        self.augmentation = augmentation

    def call(self, x):
        return self.augmentation(x, training=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.RandomGrayscale(1.0),
        lambda: layers.RandomPosterization((3, 3)),
        lambda: layers.RandomHue((1.0, 1.0)),
        lambda: layers.RandomGaussianBlur((1.0, 1.0), sigma=(0.7, 0.7)),
        layers.Solarization,
    ],
)
def test_augmentation_that_the_library_lacks_acts_as_in_keras_and_only_in_training(make):
    x = np.random.default_rng(0).uniform(0, 255, (4, 5, 6, 3)).astype("float32")
    for layer in (make(), Augments(make())):
        model = keras.Sequential([keras.Input(x.shape[1:]), layer])
        ours = octavo.from_keras(model, device="cpu", replicas=3).predict(x, verbose=0)
        assert_close(ours / 255, model.predict_on_batch(x) / 255)


def test_an_elastic_transform_moves_pixels_as_far_as_in_keras():
    ramps = np.broadcast_to(np.indices((24, 20), "float32").transpose(1, 2, 0), (6, 24, 20, 2))

    def distorted(images):
        return ops.image.elastic_transform(images, alpha=2.0, sigma=1.0)

    keras.utils.set_random_seed(0)
    octavo.set_random_seed(0)
    model = keras.Sequential([keras.Input((24, 20, 2)), layers.Lambda(distorted, output_shape=(24, 20, 2))])
    ours = octavo.from_keras(model, device="cpu").predict(ramps, verbose=0)
    assert np.std(ours - ramps) == pytest.approx(np.std(np.asarray(distorted(ramps)) - ramps), rel=0.15)


@pytest.mark.peers
def test_a_copy_keeps_its_weights_when_pytorch_changes_those_of_keras():
    code = """
        import keras, octavo

        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
        fast = octavo.from_keras(model, device="cpu")
        model.set_weights([2 * weight for weight in model.get_weights()])
        assert fast.get_weights()[0] == 1
    """
    run_python(code, env=os.environ | {"KERAS_BACKEND": "torch"})
