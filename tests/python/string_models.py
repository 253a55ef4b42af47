"""Models with string and lookup layers. Keras needs TensorFlow to make them, so these run with the peers."""

import keras
import numpy as np
import octavo
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers
from support import IN_ORDER, assert_close

TEXTS = np.array(["The ferry left", "gulls, again!", "", "it left LATE again", "für"] * 4, object)
LABELS = np.arange(20, dtype="float32")[:, None] % 2


class Doubled(layers.Layer):
    def call(self, x):
        return 2 * x


def compiled(model):
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model


def words(**options):
    layer = layers.TextVectorization(**options)
    layer.adapt(TEXTS[:4].tolist())
    return layer


def text_model(*middle):
    length = 3 if middle else None
    stack = (
        words(output_sequence_length=length),
        layers.Embedding(12, 3, mask_zero=True),
        layers.GRU(2),
        *middle,
        layers.Dense(1),
    )
    return compiled(keras.Sequential([keras.Input((1,), dtype="string"), *stack])), TEXTS[:, None]


def bag_model(*middle):
    stack = words(max_tokens=20, output_mode="tf_idf", pad_to_max_tokens=True), *middle, layers.Dense(1)
    return compiled(keras.Sequential([keras.Input((), dtype="string"), *stack])), TEXTS


def table_model(*middle):
    x = {"note": TEXTS[:, None], "user": np.arange(20)[:, None] % 3 + (0 if middle else 2**50)}
    inputs = {
        name: keras.Input((1,), name=name, dtype=kind)
        for name, kind in (("note", "string"), ("user", "int64"))
    }
    users = layers.IntegerLookup(output_mode="one_hot")
    users.adapt(x["user"][:2])
    crossed = layers.HashedCrossing(5, output_mode="one_hot")([inputs["note"], inputs["user"]])
    joined = layers.Concatenate()([keras.ops.cast(users(inputs["user"]), "float32"), crossed])
    return compiled(keras.Model(inputs, keras.Sequential([*middle, layers.Dense(1)])(joined))), x


def as_tensors(x):
    return keras.tree.map_structure(tf.constant, x)


def twice(make, *middle):
    for _ in range(2):
        keras.utils.set_random_seed(0)
        yield make(*(kind() for kind in middle))


@pytest.mark.parametrize("middle", [(), (Doubled,)])
@pytest.mark.parametrize("make", [text_model, bag_model, table_model])
def test_they_train_as_in_keras_and_load_there(make, middle, tmp_path):
    (ours, x), (theirs, _) = twice(make, *middle)
    fast = octavo.from_keras(ours, device="cpu", replicas=2)
    fast.fit(x, LABELS, 8, **IN_ORDER)
    theirs.fit(as_tensors(x), LABELS, 8, **IN_ORDER)
    expected = theirs.predict(as_tensors(x), 8, verbose=0)
    assert_close(fast.predict(x, 8, verbose=0), expected)
    fast.save(tmp_path / "model.keras")
    assert_close(octavo.load_model(tmp_path / "model.keras").predict(x, 8, verbose=0), expected)
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"Doubled": Doubled})
    assert_close(loaded.predict(as_tensors(x), 8, verbose=0), expected)


@pytest.mark.parametrize("make", [text_model, bag_model, table_model])
def test_a_file_goes_there_and_back(make, tmp_path):
    model, x = make()
    model.save(tmp_path / "model.keras")
    octavo.load_model(tmp_path / "model.keras").save(tmp_path / "again.keras")
    expected = model.predict(as_tensors(x), verbose=0)
    assert_close(
        keras.saving.load_model(tmp_path / "again.keras").predict(as_tensors(x), verbose=0), expected
    )
    if make is not bag_model:  # Keras cannot load padded idf weights from a file of its own either
        model.load_weights(tmp_path / "again.keras")
    assert_close(model.predict(as_tensors(x), verbose=0), expected)


@pytest.mark.parametrize("make", [text_model, table_model])
def test_accelerate_takes_datasets_of_strings(make):
    (ours, x), (theirs, _) = twice(make)
    octavo.accelerate(ours, device="cpu")
    batches = tf.data.Dataset.from_tensor_slices((x, LABELS)).batch(8)
    histories = [
        model.fit(batches, epochs=2, validation_data=batches, verbose=0).history for model in (ours, theirs)
    ]
    assert_close(*histories)
    assert_close(ours.predict(as_tensors(x), verbose=0), theirs.predict(as_tensors(x), verbose=0))


def test_accelerate_notices_a_layer_that_is_adapted_again():
    model, x = text_model()
    octavo.accelerate(model, device="cpu")
    model.predict(x, verbose=0)
    model.layers[0].adapt(["gulls gulls left"])
    assert_close(model.predict(x, verbose=0), model(tf.constant(x)).numpy())


def test_a_sequential_without_an_input_takes_a_list_of_texts():
    model = keras.Sequential([words(output_sequence_length=3), layers.Embedding(12, 2), layers.Flatten()])
    predicted = octavo.from_keras(model, device="cpu").predict(TEXTS.tolist(), verbose=0)
    assert_close(predicted, model(tf.constant(TEXTS)).numpy())


@pytest.mark.parametrize(
    "options", [{}, {"output_sequence_length": 2}, {"ngrams": 2}, {"ngrams": 2, "output_mode": "tf_idf"}]
)
def test_texts_that_are_split_already_give_keras_ids(options):
    x = tf.constant([["The", "ferry!", "left"], ["left", "the", "gulls"]])
    layer = layers.TextVectorization(split=None, **options)
    layer.adapt(x[:1])
    model = keras.Sequential([keras.Input((3,), dtype="string"), layer])
    assert_close(octavo.from_keras(model, device="cpu").predict(x, verbose=0), layer(x).numpy())


def test_a_data_frame_feeds_the_inputs_of_the_same_names():
    model, x = table_model()
    table = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=20), "user": x["user"][:, 0], "note": TEXTS}
    )
    predicted = octavo.from_keras(model, device="cpu").predict(table.replace("", None), verbose=0)
    assert_close(predicted, model(as_tensors(x)).numpy())


def test_a_step_that_is_traced_for_its_optimizer_takes_strings():
    class Plain(keras.optimizers.SGD):
        pass

    (ours, x), (theirs, _) = twice(bag_model)
    for model in (ours, theirs):
        model.compile(Plain(0.1), "mse")
    octavo.accelerate(ours, device="cpu")
    assert_close(*(model.fit(tf.constant(x), LABELS, 8, 2, **IN_ORDER).history for model in (ours, theirs)))


def cleaned(text):
    text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
    text = tf.strings.regex_replace(text, r"([,!])", r" \1 ", replace_global=False)
    return tf.strings.join(["[start]", tf.strings.strip(text)], " ") + "[end]"


@pytest.mark.parametrize("middle", [(), (Doubled(),)])
def test_a_function_that_standardizes_is_recorded_and_saved(middle, tmp_path):
    texts = tf.constant([" Gulls,<br />again! ", "", "FÜR, a, b"])
    layer = layers.TextVectorization(standardize=cleaned, output_sequence_length=6)
    layer.adapt(texts)
    model = keras.Sequential([keras.Input((), dtype="string"), layer, *middle])
    octavo.from_keras(model, device="cpu").save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"cleaned": cleaned, "Doubled": Doubled})
    for copy in (octavo.load_model(tmp_path / "model.keras"), loaded):
        np.testing.assert_array_equal(copy.predict(texts, verbose=0), model(texts))


def test_any_other_function_is_refused_by_name():
    layer = layers.TextVectorization(standardize=tf.strings.upper, vocabulary=["a"], name="own")
    with pytest.raises(ValueError, match="'own': its standardize can use only.*StringUpper"):
        octavo.from_keras(keras.Sequential([keras.Input((1,), dtype="string"), layer]), device="cpu")
