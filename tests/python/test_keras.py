"""To and from Keras, in memory and through files."""

import warnings

import keras
import numpy as np
import octavo
import pytest
from support import IN_ORDER, assert_close, classifier


def optimizer_state(model):
    return [variable.numpy() for variable in model.optimizer.variables]


def adamw_with_exclusions(model):
    optimizer = keras.optimizers.AdamW(0.02, weight_decay=2.0)
    optimizer.exclude_from_weight_decay(var_list=[model.weights[0]], var_names=["bias"])
    model.compile(optimizer, "mse")


def frozen_first_layer(model):
    model.layers[0].trainable = False
    model.compile(keras.optimizers.RMSprop(0.02, momentum=0.5), "mse")


@pytest.mark.parametrize("keras_starts", [False, True])
@pytest.mark.parametrize("prepare", [lambda model: None, adamw_with_exclusions, frozen_first_layer])
def test_keras_trains_on_from_where_octavo_stopped(x, y, prepare, keras_starts):
    model, alone = classifier(), classifier()
    prepare(model)
    prepare(alone)
    if keras_starts:
        model.fit(x, y, **IN_ORDER)
    fast = octavo.from_keras(model, device="cpu")
    fast.fit(x, y, epochs=2, **IN_ORDER)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Keras only warns of state that it skips
        fast.sync_to_keras()
    model.fit(x, y, **IN_ORDER)
    alone.fit(x, y, epochs=3 + keras_starts, **IN_ORDER)
    assert_close(model.get_weights(), alone.get_weights())
    assert_close(optimizer_state(model), optimizer_state(alone))


def test_sync_brings_a_new_compile_and_rate_along(model, fast, x, y):
    fast.compile(keras.optimizers.SGD(momentum=0.9), "mae", metrics=["mse"])
    fast.optimizer.learning_rate = 0.25
    fast.fit(x, y, **IN_ORDER)
    fast.sync_to_keras()
    assert_close(model.fit(x, y, **IN_ORDER).history, fast.fit(x, y, **IN_ORDER).history)
    assert float(model.optimizer.learning_rate) == 0.25


def test_sync_refuses_a_model_that_keras_has_compiled_again(model, fast):
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match="compiled again.*set_weights"):
        fast.sync_to_keras()


def test_weights_of_shared_and_nested_layers_keep_their_order():
    inner = keras.Sequential(
        [keras.Input((3,)), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
    )
    shared, tokens = keras.layers.Dense(3), keras.Input((2,), dtype="int32")
    words = keras.layers.Bidirectional(keras.layers.LSTM(3), "sum")(keras.layers.Embedding(5, 3)(tokens))
    model = keras.Model(tokens, shared(inner(shared(words))) + keras.layers.Dense(3)(words))
    fast = octavo.from_keras(model, device="cpu")
    assert fast.optimizer is None and fast.count_params() == model.count_params()
    assert_close(fast.get_weights(), model.get_weights())
    fast.set_weights([weight + 0.1 for weight in model.get_weights()])
    fast.sync_to_keras()
    ids = np.array([[1, 4], [0, 2]])
    assert_close(fast.predict(ids, verbose=0), model.predict(ids, verbose=0))


def test_files_go_both_ways(model, model_file, x, y, tmp_path):
    fast = octavo.load_model(model_file, device="cpu")
    fast.fit(x, y, verbose=0)
    fast.save(tmp_path / "trained.keras")
    fast.save_weights(str(tmp_path / "trained.weights.h5"))
    loaded = keras.saving.load_model(tmp_path / "trained.keras")
    assert int(loaded.optimizer.iterations) == fast.optimizer.iterations == 2
    trained = fast.get_weights()
    assert_close(loaded.get_weights(), trained)
    fast.load_weights(model_file)
    assert_close(fast.get_weights(), model.get_weights())
    fast.load_weights(tmp_path / "trained.weights.h5")
    assert_close(fast.get_weights(), trained)
    with pytest.raises(ValueError, match="came from a file"):
        fast.sync_to_keras()


def test_what_cannot_cross_is_refused_by_name(model):
    with pytest.raises(TypeError, match="load_model"):
        octavo.from_keras("model.keras")

    def my_loss(y_true, y_pred):
        return np.asarray(y_pred) - y_true

    model.compile("sgd", my_loss)
    with pytest.raises(ValueError, match="my_loss"):
        octavo.from_keras(model, device="cpu")
    assert octavo.from_keras(model, device="cpu", compile=False).optimizer is None
