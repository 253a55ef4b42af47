"""Keras is the oracle for `fit`, `evaluate` and `predict` on arrays."""

import keras
import numpy as np
import octavo
import pytest
from support import IN_ORDER, assert_close, branched, classifier, run_python

WEIGHTS = np.linspace(0.1, 2, 50)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 16, "epochs": 3, "validation_split": 0.25},
        {"epochs": 3, "initial_epoch": 1, "sample_weight": WEIGHTS, "validation_split": 0.2},
        {"class_weight": {0: 0.5, np.int64(1): 3}},
        {"epochs": 4, "validation_split": 0.2, "validation_freq": 2},
        {"epochs": 3, "validation_split": 0.2, "validation_freq": [1, 3]},
        {"validation_split": 0.4, "validation_batch_size": 4, "validation_steps": 2},
        {"batch_size": 5, "steps_per_epoch": 3},
        {"steps_per_epoch": 10},
        {"steps_per_epoch": 2, "validation_split": 0.8, "validation_steps": 1},
    ],
    ids=" ".join,
)
def test_fit_matches_keras(model, fast, x, y, options):
    ours, theirs = fast.fit(x, y, **options, **IN_ORDER), model.fit(x, y, **options, **IN_ORDER)
    assert_close(ours.history, theirs.history)
    assert list(ours.history) == list(theirs.history)
    assert (ours.epoch, ours.params) == (theirs.epoch, theirs.params)
    assert fast.history is ours
    assert_close(fast.get_weights(), model.get_weights())


def test_steps_without_a_batch_size_cover_all_rows(model, fast, x, y):
    assert_close(fast.predict(x, steps=1), model.predict(x, steps=1))
    assert_close(fast.evaluate(x, y, steps=1), model.evaluate(x, y, steps=1))


def test_validation_data_may_be_a_list_of_lists(x, y):
    inputs = [keras.Input((4,)), keras.Input((4,))]
    model = keras.Model(inputs, [keras.layers.Dense(1)(each) for each in inputs])
    model.compile("sgd", ["mse", "mae"])
    options = {"x": [x, -x], "y": [y, y], "validation_data": [[-x, x], [y, -y]], **IN_ORDER}
    assert_close(octavo.from_keras(model, device="cpu").fit(**options).history, model.fit(**options).history)


def test_validation_data_takes_weights(model, fast, x, y):
    options = {"validation_data": (-x, y, WEIGHTS), **IN_ORDER}
    assert_close(fast.fit(x, y, **options).history, model.fit(x, y, **options).history)


@pytest.mark.parametrize(
    "options", [{}, {"return_dict": True}, {"sample_weight": WEIGHTS}, {"batch_size": 8, "steps": 2}], ids=str
)
def test_evaluate_matches_keras(model, fast, x, y, options):
    assert_close(fast.evaluate(x, y, verbose=0, **options), model.evaluate(x, y, verbose=0, **options))


def test_evaluate_without_metrics_gives_a_number(x, y):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", keras.losses.Huber(0.3))  # whose delta Keras leaves out of a file
    fast = octavo.from_keras(model, device="cpu")
    loss = fast.evaluate(x, y, verbose=0)
    assert isinstance(loss, float)
    assert_close(loss, model.evaluate(x, y, verbose=0))


@pytest.mark.parametrize("options", [{}, {"batch_size": 8, "steps": 2}], ids=str)
def test_predict_matches_keras(model, fast, x, options):
    ours = fast.predict(x, verbose=0, **options)
    assert_close(ours, model.predict(x, verbose=0, **options))
    assert ours.dtype == np.float32 and ours.flags.writeable


@pytest.mark.parametrize("batch_size", [8, 50])
def test_changing_predictions_changes_nothing_else(x, batch_size):
    identity = keras.Sequential([keras.Input(x.shape[1:]), keras.layers.Identity()])
    fast = octavo.from_keras(identity, device="cpu")
    x = x.astype("float32")
    before = x.copy()
    fast.predict(x, batch_size, verbose=0).fill(7)
    assert_close(x, before)
    assert_close(fast.predict(x, batch_size, verbose=0), before)


@pytest.mark.parametrize("keyed", [False, True])
def test_several_inputs_and_outputs(x, y, keyed):
    model = branched(keyed)
    model.compile(
        "sgd",
        {"score": "mse", "label": "mae"},
        loss_weights={"score": 0.5, "label": 2.0},
        metrics={"score": ["mae"], "label": ["mse"]},
    )
    fast = octavo.from_keras(model, device="cpu")
    named = {"left": x[:, 1:], "right": x[:, :1]}, {"label": y, "score": -2 * y}
    weights = {"label": WEIGHTS, "score": WEIGHTS[::-1]}
    given = (*named, weights)
    if not keyed:
        given = [x[:, :1], x[:, 1:]], [-2 * y, y], [weights["score"], weights["label"]]
    assert (fast.input_shape, fast.output_shape) == (model.input_shape, model.output_shape)
    theirs = model.fit(*given[:2], sample_weight=given[2], **IN_ORDER)
    assert_close(fast.fit(*named, sample_weight=weights, **IN_ORDER).history, theirs.history)
    assert_close(fast.evaluate(*given[:2], verbose=0), model.evaluate(*given[:2], verbose=0))
    assert_close(fast.predict(given[0], verbose=0), model.predict(given[0], verbose=0))


def test_an_output_without_a_loss_needs_no_target(x, y):
    model = branched(keyed=True)
    model.compile("sgd", {"score": "mse"})
    fast = octavo.from_keras(model, device="cpu")
    inputs = {"left": x[:, 1:], "right": x[:, :1]}
    expected = np.mean(WEIGHTS * (model.predict(inputs, verbose=0)["score"] - y)[:, 0] ** 2)
    assert_close(fast.evaluate(inputs, {"score": y}, sample_weight=WEIGHTS, verbose=0), expected)
    assert_close(fast.evaluate([(inputs, {"score": y}, WEIGHTS)], verbose=0), expected)
    with pytest.raises(ValueError, match="nothing for the output 'score'"):
        fast.evaluate([(inputs, {"label": y})], verbose=0)


def test_a_metric_for_each_class_is_an_array(x, y):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, activation="softmax")])
    model.compile("sgd", "categorical_crossentropy", metrics=[keras.metrics.F1Score()])
    fast, targets = octavo.from_keras(model, device="cpu"), np.hstack([y, 1 - y])
    assert_close(fast.evaluate(x, targets, verbose=0), model.evaluate(x, targets, verbose=0))
    assert_close(fast.fit(x, targets, **IN_ORDER).history, model.fit(x, targets, **IN_ORDER).history)


def test_compile_takes_keras_objects(model, fast, x, y):
    for each in (model, fast):
        schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
        each.compile(
            keras.optimizers.SGD(schedule, momentum=0.9),
            keras.losses.Huber(0.3),
            metrics=[keras.metrics.AUC(name="roc"), keras.metrics.mean_absolute_error],
        )
    options = {"epochs": 2, **IN_ORDER}
    assert_close(fast.fit(x, y, **options).history, model.fit(x, y, **options).history)
    assert_close(fast.optimizer.learning_rate, model.optimizer.learning_rate)
    with pytest.raises(TypeError, match="schedule"):
        fast.optimizer.learning_rate = 0.1


@pytest.mark.parametrize("device", ["cpu", "xla-cpu"])
def test_replicas_change_only_rounding(model, fast, x, y, device):
    spread = octavo.from_keras(model, device=device, replicas=4)
    assert len(spread.devices) == 4
    options = {"batch_size": 6, "epochs": 2, "validation_split": 0.2, **IN_ORDER}
    assert_close(spread.fit(x, y, **options).history, fast.fit(x, y, **options).history)
    assert_close(spread.get_weights(), fast.get_weights())
    assert_close(spread.predict(x, verbose=0), fast.predict(x, verbose=0))


def test_the_seed_fixes_the_shuffling(model, x, y):
    def loss(seed):
        octavo.set_random_seed(seed)
        return octavo.from_keras(model, device="cpu").fit(x, y, batch_size=4, verbose=0).history["loss"]

    assert loss(1) == loss(1) != loss(2)


def test_a_stateful_model_can_be_reset():
    model = keras.Sequential([keras.Input(batch_shape=(2, 3, 1)), keras.layers.GRU(2, stateful=True)])
    fast = octavo.from_keras(model, device="cpu")

    def predict():
        return fast.predict(np.ones((2, 3, 1)), batch_size=2, verbose=0).tolist()

    first, second = predict(), predict()
    fast.reset_state()
    assert predict() == first != second


def test_the_seed_of_keras_repeats_a_run_and_does_not_block_resuming(model_file, tmp_path):
    # In a process of its own, since Octavo's seed goes first once it has been set.
    run_python(
        """
        import sys, keras, numpy as np, octavo

        x = np.random.default_rng(0).normal(size=(64, 4))

        def loss(seed, **options):
            if seed is not None:
                keras.utils.set_random_seed(seed)
            fast = octavo.load_model(sys.argv[1], device="cpu")
            return fast.fit(x, x[:, 0] > 0, batch_size=8, verbose=0, **options).history["loss"]

        assert loss(1) == loss(1) != loss(2)
        assert loss(None) != loss(None)
        whole = loss(1, epochs=2)
        loss(1, checkpoint_dir=sys.argv[2])
        assert loss(None, epochs=2, checkpoint_dir=sys.argv[2]) == whole
        """,
        model_file,
        tmp_path / "run",
    )


def test_iterations_counts_updates_under_accumulation(x, y):
    model = classifier(keras.optimizers.SGD(gradient_accumulation_steps=2))
    fast = octavo.from_keras(model, device="cpu")
    for each in (fast, model):
        each.fit(x, y, batch_size=10, **IN_ORDER)
    assert fast.optimizer.iterations == int(model.optimizer.iterations) == 2


@pytest.mark.parametrize("dtype", ["float32", "bool"])
def test_class_weight_takes_the_labels_as_keys(model, fast, x, y, dtype):
    options = {"class_weight": dict(zip(np.unique(y.astype(dtype)), [1.0, 5.0], strict=True)), **IN_ORDER}
    assert_close(fast.fit(x, y, **options).history, model.fit(x, y, **options).history)


def test_shuffle_batch_keeps_rows_in_their_batches(model, fast, x, y):
    options = {"batch_size": 10, "shuffle": "batch", "verbose": 0}
    assert_close(fast.fit(x, y, **options).history, model.fit(x, y, **options).history)


def test_training_metrics_heed_masks():
    name, ids = "sparse_categorical_crossentropy", np.pad(np.arange(1, 9).reshape(4, 2), ((0, 0), (0, 6)))
    embedding = keras.layers.Embedding(9, 4, mask_zero=True)
    model = keras.Sequential([keras.Input((8,), dtype="int32"), embedding, keras.layers.Dense(3, "softmax")])
    model.compile("sgd", name, metrics=[name, "accuracy"])
    history = octavo.from_keras(model, device="cpu").fit(ids, ids % 3, **IN_ORDER).history
    first = {key: values[0] for key, values in history.items()}
    assert_close(first, model.evaluate(ids, ids % 3, verbose=0, return_dict=True))
