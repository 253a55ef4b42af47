"""A Keras model in memory is more than its saved config. The copy computes the same."""

import collections
import functools

import keras
import numpy as np
import octavo
import pytest
from keras import layers, ops
from support import IN_ORDER, ROOT, assert_close, classifier


def chain(*parts, shape=(4,)):
    model = keras.Sequential([keras.Input(shape), *parts])
    model.compile("sgd", "mse")
    return model


def repeated_layer():
    relu = layers.ReLU(name="again")
    return chain(layers.Dense(4), relu, layers.Dense(2), relu)


def ordered_outputs():
    x = keras.Input((4,))
    return keras.Model(x, collections.OrderedDict(z=layers.Dense(2)(x), a=layers.Dense(2)(x)))


def trains_alike(make, x, y):
    def trained(copy):
        keras.utils.set_random_seed(5)
        trainer = copy(make())
        return [trainer.fit(x, y, **IN_ORDER).history, trainer.get_weights()]

    assert_close(trained(lambda model: octavo.from_keras(model, device="cpu")), trained(lambda model: model))


def tenfold(function):
    return lambda *arguments, **options: 10 * function(*arguments, **options)


def descend(gradient, variable, rate):
    variable.assign_sub(rate * ops.sign(gradient))


def changed(change):
    def make():
        model = chain(layers.Dense(2, name="only"))
        change(model, model.layers[0])
        return model

    return make


def compiled_with(**options):
    return changed(lambda model, _: model.compile(**{"optimizer": "sgd", "loss": "mse", **options}))


class Sequential(keras.Sequential):
    def compute_loss(self, *arguments, **options):
        return 10 * super().compute_loss(*arguments, **options)


class ReLU(layers.ReLU):
    def call(self, x):
        return 2 * super().call(x)


class MeanMetricWrapper(keras.metrics.MeanMetricWrapper):
    def result(self):
        return ops.sqrt(super().result())


@functools.wraps(keras.losses.mean_squared_error)
def scaled(y_true, y_pred):
    return 5 * keras.losses.mean_squared_error(y_true, y_pred)


def own_sequential():
    model = Sequential([keras.Input((4,)), layers.Dense(2)])
    model.compile("sgd", "mse")
    return model


def own_activation():
    return chain(layers.Dense(2, ReLU()))


def own_wrapper():
    return compiled_with(metrics=[MeanMetricWrapper(keras.losses.mean_squared_error, name="root")])()


@pytest.mark.parametrize(
    "make",
    [
        repeated_layer,
        changed(lambda _, dense: setattr(dense.kernel, "regularizer", keras.regularizers.L2(0.5))),
        changed(lambda _, dense: setattr(dense, "kernel_regularizer", keras.regularizers.L2(0.5))),
        changed(lambda _, dense: setattr(dense.kernel, "constraint", keras.constraints.NonNeg())),
        changed(lambda _, dense: setattr(dense.kernel, "trainable", False)),
        changed(lambda model, _: setattr(model, "optimizer", keras.optimizers.Adam())),
        changed(lambda model, _: setattr(model, "compute_loss", tenfold(model.compute_loss))),
        changed(lambda model, _: setattr(model.optimizer, "update_step", descend)),
        own_sequential,
    ],
)
def test_what_the_config_does_not_say_counts(make, x):
    trains_alike(make, x, x[:, 2:])


def test_ordered_outputs_keep_their_order(x):
    model = ordered_outputs()
    ours, theirs = octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict(x, verbose=0)
    assert list(ours) == list(theirs)
    assert_close(ours, theirs)


@pytest.mark.parametrize(
    "make",
    [
        changed(lambda _, dense: setattr(dense, "call", lambda x, **_: x[:, :2])),
        compiled_with(loss=scaled),
        own_wrapper,
        own_activation,
        lambda: chain(layers.Dense(2, ops.gelu)),
    ],
)
def test_code_under_a_built_in_name_is_traced(make, x):
    model, options = make(), {"verbose": 0, "return_dict": True}
    fast = octavo.from_keras(model, device="cpu")
    assert_close(fast.evaluate(x, x[:, 2:], **options), model.evaluate(x, x[:, 2:], **options))


def test_global_settings_that_change_formulas_are_followed_or_refused(model, x, y, monkeypatch):
    monkeypatch.setattr("keras.src.backend.config._IMAGE_DATA_FORMAT", "channels_first")
    scaling, images = chain(layers.Rescaling([1.0, 2.0]), shape=(2, 2, 2)), np.ones((1, 2, 2, 2))
    assert_close(
        octavo.from_keras(scaling, device="cpu").predict(images, verbose=0), np.array(scaling(images))
    )
    monkeypatch.setattr("keras.src.backend.config._EPSILON", 0.1)
    trains_alike(compiled_with(loss="mape"), x, x[:, 2:] / 100)
    with pytest.raises(ValueError, match="set_epsilon"):
        octavo.from_keras(model, device="cpu").fit(x, y)


def function_named(name):
    def own(y_true, y_pred):
        return 7 + 0 * ops.mean(y_pred, -1)

    own.__name__ = name
    return own


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (compiled_with(loss=function_named("mape")), "mape"),
        (compiled_with(loss=function_named("huber_loss")), "huber_loss"),
        (compiled_with(metrics=[function_named("accuracy")]), "accuracy"),
        (compiled_with(metrics=[function_named("root_mean_squared_error")]), "root_mean_squared_error"),
        (own_wrapper, "MeanMetricWrapper"),
        (own_sequential, "Sequential"),
        (own_activation, "ReLU"),
    ],
)
def test_saved_code_is_not_taken_for_a_built_in(make, name, tmp_path):
    make().save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match=f"'{name}' is a custom") as caught:
        octavo.load_model(tmp_path / "model.keras", device="cpu")
    assert "C++" not in str(caught.value)


def test_a_file_of_ordered_outputs_keeps_each_head_its_weights(x, tmp_path):
    model = ordered_outputs()
    model.save(tmp_path / "model.keras")
    fast = octavo.load_model(tmp_path / "model.keras", device="cpu")
    expected = dict(model.predict(x, verbose=0))
    assert_close(fast.predict(x, verbose=0), expected)
    fast.save(tmp_path / "again.keras")
    assert_close(keras.saving.load_model(tmp_path / "again.keras").predict(x, verbose=0), expected)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint16"])
def test_a_cast_keeps_to_a_narrow_range(dtype, x):
    rows = keras.Input((4,))
    narrowed = [ops.cast(value, dtype) for value in (rows, ops.cast(rows, "int32"))]
    model = keras.Model(rows, [ops.cast(value, "float32") for value in narrowed])
    x = x * np.float32([100, 1000, 10_000, 100_000])
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict(x, verbose=0))


def test_numbers_as_flags_and_nan_as_an_option(x):
    model = chain(
        layers.Masking(np.nan), layers.BatchNormalization(scale=0, renorm=0), layers.Dense(2, use_bias=1)
    )
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), model.predict(x, verbose=0))


def test_compile_sees_layers_that_were_frozen_and_unfrozen(x, y):
    def tuned(copy):
        keras.utils.set_random_seed(3)
        base = keras.Sequential([keras.Input((4,)), layers.Dense(3), layers.BatchNormalization()])
        base.trainable = False
        model = chain(base, layers.Dense(3), layers.Dense(1))
        trainer = copy(model)
        trainer.fit(x, y, **IN_ORDER)
        base.trainable = True
        base.layers[0].trainable = model.layers[1].trainable = False
        trainer.compile("adam", "mse")
        trainer.fit(x, y, **IN_ORDER)
        return trainer.get_weights()

    assert_close(tuned(lambda model: octavo.from_keras(model, device="cpu")), tuned(lambda model: model))


@pytest.mark.parametrize("pattern", ["dense", "^bias$", "kernel"])
def test_decay_exclusions_match_as_in_keras_and_survive_a_file(pattern, x, y, tmp_path):
    optimizer = keras.optimizers.AdamW(0.02, weight_decay=5.0)
    optimizer.exclude_from_weight_decay(var_names=[pattern])
    model = classifier(optimizer)
    octavo.from_keras(model, device="cpu").save(tmp_path / "model.keras")
    fast = octavo.load_model(tmp_path / "model.keras", device="cpu")
    for each in (fast, model):
        each.fit(x, y, epochs=2, **IN_ORDER)
    assert_close(fast.get_weights(), model.get_weights())
    assert keras.saving.load_model(tmp_path / "model.keras").optimizer.weight_decay == 5


def test_sync_brings_new_statistics_into_use(x):
    model = keras.Sequential([keras.Input((4,)), layers.Normalization()])
    fast = octavo.from_keras(model, device="cpu")
    fast.set_weights([np.full(4, 5.0), np.full(4, 9.0), np.zeros(())])
    fast.sync_to_keras()
    assert_close(fast.predict(x, verbose=0), np.asarray(model(x)))


def test_h5_weights_land_in_their_layers_whatever_was_frozen(x, tmp_path):
    rows = keras.Input((4,))
    base = keras.Model(rows, layers.Dense(4, "tanh")(layers.Dense(4, "tanh")(rows)))
    model = chain(base, layers.Dense(2))
    expected, fast = model.predict(x, verbose=0), octavo.from_keras(model, device="cpu")
    for whole in (False, True):
        base.trainable = whole
        base.layers[1].trainable, base.layers[2].trainable = False, True
        model.save(tmp_path / "model.h5")
        loaded = octavo.load_model(tmp_path / "model.h5", device="cpu", compile=False)
        assert_close(loaded.predict(x, verbose=0), expected)
        fast.load_weights(tmp_path / "model.h5")  # nothing is frozen there
        assert_close(fast.predict(x, verbose=0), expected)
        loaded.save_weights(tmp_path / "weights.h5")
        model.load_weights(tmp_path / "weights.h5")
        assert_close(np.asarray(model(x)), expected)


def test_an_h5_file_names_grouped_attention_by_its_class(x, tmp_path):
    steps, x = keras.Input((2, 2)), x.reshape(-1, 2, 2)
    model = keras.Model(steps, layers.GroupQueryAttention(2, 2, 1)(steps, steps))
    model.save(tmp_path / "model.h5")
    assert_close(
        octavo.load_model(tmp_path / "model.h5", device="cpu").predict(x, verbose=0), np.array(model(x))
    )


@pytest.mark.parametrize("kind", ["one seed", "two seeds", "one layer"])
def test_augmentation_layers_with_one_seed_change_their_images_alike(kind):
    first = layers.RandomRotation(0.3, seed=7)
    second = first if kind == "one layer" else layers.RandomRotation(0.3, seed=7 if kind == "one seed" else 8)
    image = keras.Input((5, 5, 1))
    model = keras.Model(image, layers.Conv2D(1, 1, use_bias=False)(first(image) - second(image)))
    model.compile("sgd", "mse")
    x = np.random.default_rng(0).random((8, 5, 5, 1), "float32")
    for each in (octavo.from_keras(model, device="cpu"), model):
        losses = each.fit(x, 0 * x, batch_size=4, epochs=2, verbose=0).history["loss"]
        assert (max(losses) < 1e-10) == (kind == "one seed")


@pytest.mark.parametrize("name", ["penalties", "recurrent_options", "attention_heads", "windows_2d"])
def test_a_model_that_is_as_its_config_says_is_not_refused(name):
    model = keras.saving.load_model(ROOT / "tests" / "fixtures" / "models" / f"{name}.keras")
    assert_close(octavo.from_keras(model, device="cpu").get_weights(), model.get_weights())
