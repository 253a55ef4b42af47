"""Ordinary Keras code gives the same with `octavo.accelerate` as without."""

import copy
import os
import pickle
import subprocess
import sys
import warnings

import keras
import numpy as np
import octavo
import pandas
import pytest
from keras import layers, metrics, ops
from scipy import sparse
from support import assert_close

X = np.random.default_rng(0).normal(size=(22, 4)).astype("float32")
Y = (X[:, :1] > X[:, 1:2]).astype("float32")
PLAIN = {"batch_size": 11, "shuffle": False, "verbose": 0}
FLOWS = []


def flow(function):
    FLOWS.append(function)
    return function


def network(*front, optimizer="adam", scores=("accuracy",)):
    model = keras.Sequential(
        [keras.Input((4,)), *front, layers.Dense(3, "tanh", name="hidden"), layers.Dense(1, "sigmoid")]
    )
    model.compile(optimizer, "binary_crossentropy", metrics=list(scores))
    return model


def values_of(variables):
    return [variable.numpy().copy() for variable in variables]


@flow
def state_is_current_after_each_call(switch):
    scores = [
        metrics.AUC(num_thresholds=5),
        metrics.Precision(),
        metrics.FalseNegatives(),
        metrics.R2Score(),
        metrics.F1Score("macro", threshold=0.5),
        metrics.RootMeanSquaredError(),
    ]
    model = switch(network(layers.BatchNormalization(), scores=scores))
    history = model.fit(X, Y, epochs=2, **PLAIN)
    assert history is model.history and isinstance(history, keras.callbacks.History)
    state = values_of([*model.weights, *model.optimizer.variables, *model.metrics_variables])
    model.save("model.keras")
    twins = [keras.saving.load_model("model.keras"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    return history.history, state, model.get_metrics_result(), [one(X) for one in (model, *twins)]


@flow
def changes_between_calls_count(switch):
    base = keras.Sequential([keras.Input((4,)), layers.Dense(4)], trainable=False)
    base.trainable = False
    model = switch(network(base))
    first = model.train_on_batch(X, Y)
    model.get_layer("hidden").bias.assign(np.ones(3))
    model.optimizer.learning_rate = 0.1
    second = model.train_on_batch(X, Y, return_dict=True)
    base.trainable = True
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return first, second, model.train_on_batch(X, Y), model.test_on_batch(X, Y), model.get_weights()


@flow
def callbacks_see_and_change_the_model(switch):
    seen = []

    class Meddle(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            hidden = self.model.get_layer("hidden")
            seen.append((logs["loss"], hidden.kernel.numpy().copy()))
            hidden.bias.assign(hidden.bias * 0.5)

        def on_epoch_end(self, epoch, logs=None):
            seen.append(self.model.predict(X[:11], verbose=0))

    halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    stop = keras.callbacks.EarlyStopping("val_accuracy", min_delta=1, patience=1, restore_best_weights=True)
    model = switch(network())
    history = model.fit(X, Y, epochs=5, validation_split=0.5, callbacks=[Meddle(), halve, stop], **PLAIN)
    return seen, history.history, model.get_weights()


@flow
def an_interrupted_run_goes_on_from_its_backup(switch):
    def interrupt(epoch, logs):
        if epoch == 1:
            raise KeyboardInterrupt

    model = switch(network())
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_begin=interrupt),
        keras.callbacks.BackupAndRestore("backup"),
    ]
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, epochs=3, callbacks=callbacks, **PLAIN)
    resumed = switch(network())
    history = resumed.fit(X, Y, epochs=3, callbacks=[keras.callbacks.BackupAndRestore("backup")], **PLAIN)
    return model.get_weights(), history.epoch, resumed.get_weights(), resumed.optimizer.iterations


@flow
def models_that_share_layers_train_in_turn(switch):
    judge = switch(network())
    both = switch(keras.Sequential([layers.Dense(4), judge]))
    both.compile("sgd", "mse")
    for _ in range(2):
        judge.train_on_batch(X, Y)
        both.train_on_batch(X, 1 - Y)
    return judge.predict_on_batch(X), both.get_weights()


@flow
def a_callback_steers_a_variable_of_a_custom_loss(switch):
    class Annealed(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.size = layers.Dense(1), metrics.Mean(name="size")
            self.share = self.add_weight(shape=(), initializer="zeros", trainable=False)

        def call(self, x):
            return self.dense(x)

        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            self.size.update_state(ops.abs(y_pred))
            return ops.mean((y - y_pred) ** 2) + self.share * ops.mean(y_pred**2)

    model = switch(Annealed())
    model.compile("sgd")
    anneal = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: model.share.assign(epoch + 1.0))
    return (
        model.fit(X, Y, epochs=3, callbacks=[anneal], **PLAIN).history,
        model.size.result(),
        model.get_weights(),
    )


@flow
def each_output_and_weighted_metric_has_its_own_state(switch):
    rows = keras.Input((4,))
    model = switch(keras.Model(rows, {name: layers.Dense(1, name=name)(rows) for name in "ab"}))
    model.compile(
        "sgd", "mse", metrics={"a": ["mae"], "b": ["mae"]}, weighted_metrics={"a": ["mae"], "b": ["mse"]}
    )
    model.evaluate(X, {"a": Y, "b": -Y}, sample_weight=X[:, 0] ** 2, batch_size=22, verbose=0)
    return model.get_metrics_result()


@flow
def what_keras_lets_pass_is_taken(switch):
    model, weights = switch(network()), {-1: 3.0, 1: 0.5, 0.5: 2.0, "yes": 4.0}
    model.compile("sgd", "mse")
    options = PLAIN | {"verbose": None, "steps_per_epoch": 0, "validation_steps": 3}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the key .* has no effect")
        return model.fit(X, 2 * Y - 1, class_weight=weights, **options).history


def outcome(function, switch, folder, monkeypatch):
    folder.mkdir()
    monkeypatch.chdir(folder)
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    return [
        np.array(ops.convert_to_numpy(value), "float64") for value in keras.tree.flatten(function(switch))
    ]


def refuse_keras_functions(monkeypatch):
    for job in ("train", "test", "predict"):
        monkeypatch.setattr(keras.Model, f"make_{job}_function", lambda *_: pytest.fail("Keras ran the step"))


def on_cpu(model):
    return octavo.accelerate(model, device="cpu")


@pytest.mark.parametrize("function", FLOWS)
def test_keras_code_gives_the_same(function, tmp_path, monkeypatch):
    expected = outcome(function, lambda model: model, tmp_path / "keras", monkeypatch)
    refuse_keras_functions(monkeypatch)
    assert_close(outcome(function, on_cpu, tmp_path / "octavo", monkeypatch), expected)


def test_recurrent_states_are_shared():
    recurrent, steps = layers.SimpleRNN(2, stateful=True), X.reshape(22, 2, 2)
    model = on_cpu(keras.Sequential([keras.Input((2, 2), batch_size=22), recurrent]))

    def exercise(call):
        recurrent.reset_state()
        return [ops.convert_to_numpy(x) for x in (call(steps), model(steps), call(steps), *recurrent.states)]

    assert_close(exercise(model.predict_on_batch), exercise(model))


def test_a_layer_that_takes_the_place_of_another_is_used():
    model = on_cpu(network())
    model.predict_on_batch(X)
    model.pop()
    model.add(layers.Dense(1))
    assert_close(model.predict_on_batch(X), ops.convert_to_numpy(model(X)))


def test_a_layer_may_read_the_count_of_steps():
    optimizer = keras.optimizers.SGD(0.1)
    ramp = layers.Lambda(lambda x: x * ops.cast(optimizer.iterations + 1, "float32"), output_shape=(4,))
    model = on_cpu(network(ramp, optimizer=optimizer))
    model.fit(X, Y, **PLAIN)
    assert int(optimizer.iterations.numpy()) == 2
    assert_close(model.predict_on_batch(X), ops.convert_to_numpy(model(X)))


def test_an_option_of_the_optimizer_may_be_a_numpy_number():
    model = on_cpu(network(optimizer=keras.optimizers.SGD(0.1, weight_decay=np.float64(0.5))))
    model.train_on_batch(X, Y)
    model.optimizer.weight_decay = np.float64(10)  # which takes all of each weight
    model.train_on_batch(X, Y, sample_weight=np.zeros(22))
    assert_close(model.get_weights()[0], np.zeros((4, 3)))


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only its graphs hold variables")
def test_a_graph_of_the_users_own_shares_the_optimizer():
    import tensorflow as tf

    model = on_cpu(network())
    step = tf.function(lambda: model.optimizer.apply(list(map(ops.ones_like, model.weights)), model.weights))
    for _ in range(3):
        model.train_on_batch(X, Y)
        step()
    assert int(model.optimizer.iterations.numpy()) == 6


def test_a_fault_of_the_call_is_neither_hidden_nor_held_against_the_model(monkeypatch):
    def failing():
        yield X
        raise ValueError("mine")

    model = network()
    octavo.enable(device="cpu")
    try:
        with pytest.raises(ValueError, match="mine"):
            model.predict(failing(), verbose=0)
        with pytest.raises(ValueError, match="incompatible|Invalid input shape"):
            model.predict_on_batch(X[:, :3])
        refuse_keras_functions(monkeypatch)
        model.predict(X, verbose=0)
    finally:
        octavo.disable()


def test_a_callback_that_freezes_and_compiles_is_heeded_from_the_next_epoch():
    def freeze(epoch, logs):
        kernels.append(values_of(model.weights))
        if epoch == 0:
            model.get_layer("hidden").trainable = False
            model.compile("sgd", "mse")

    model, kernels = on_cpu(network()), []
    history = model.fit(
        X, Y, epochs=3, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=freeze)], **PLAIN
    )
    assert history.epoch == [0, 1, 2] and int(model.optimizer.iterations.numpy()) == 4
    assert np.array_equal(kernels[0][0], kernels[2][0]) and not np.array_equal(kernels[0][2], kernels[2][2])


def test_a_value_moves_only_when_it_is_read_and_nothing_compiles_twice(monkeypatch):
    from octavo import _live_mirror, _mirror

    model, moved = on_cpu(network()), []
    model.train_on_batch(X, Y)
    monkeypatch.setattr(_mirror.Mirror, "_read", lambda _: pytest.fail("the model was copied again"))
    for name in ("push", "fetch"):
        original = getattr(_live_mirror.LiveLink, name)
        monkeypatch.setattr(_live_mirror.LiveLink, name, lambda x, f=original: moved.append(x.theirs) or f(x))
    model.train_on_batch(X, Y)
    model.predict_on_batch(X)
    assert len(moved) == (0 if keras.backend.backend() == "jax" else len(model.weights))
    moved.clear()
    assert int(copy.deepcopy(model.optimizer.iterations).numpy()) == 2
    assert len(moved) == 1


def test_tables_and_sparse_matrices_are_taken_as_arrays():
    table = pandas.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": np.arange(22), "d": X[:, 3]})
    dense, model = table.to_numpy("float32"), on_cpu(network())
    expected = model.evaluate(dense, Y, verbose=0)
    for x, y in [
        (table, pandas.Series(Y[:, 0] > 0)),
        (sparse.csr_matrix(dense), Y),
        (ops.array(dense), ops.array(Y)),
    ]:
        assert_close(model.evaluate(x, y, verbose=0), expected)


def test_the_report_the_profile_the_estimate_and_balanced_classes(tmp_path):
    keras.utils.set_random_seed(0)
    model = on_cpu(network())
    twin = on_cpu(copy.deepcopy(model))
    with octavo.profile(tmp_path / "trace.json") as profile:
        ours = model.fit(
            X, Y, class_weight="balanced", callbacks=[octavo.HtmlReport(tmp_path / "run.html")], **PLAIN
        )
    weights = {label: len(Y) / (2 * np.sum(Y == label)) for label in (0, 1)}
    assert_close(ours.history, twin.fit(X, Y, class_weight=weights, **PLAIN).history)
    assert "hidden" in profile.summary and "traceEvents" in (tmp_path / "trace.json").read_text()
    page = (tmp_path / "run.html").read_text()
    assert all(fact in page for fact in ("Batch size</dt><dd>11", "0.001", "float32(22, 4)", "Seed"))
    assert octavo.estimate_step(model, batch_size=8).fits


SCRIPT = """
import os, sys
os.environ["KERAS_BACKEND"] = sys.argv[1]
import keras, numpy as np

class ByValue(keras.layers.Layer):
    def call(self, x):
        return x if float(keras.ops.sum(x)) > 0 else -x

    def compute_output_shape(self, shape):
        return shape

def batches():
    for size in (1.0, 2.0, 3.0):
        yield (np.full((2, 1), size),)

plain = keras.Sequential([keras.Input((1,)), keras.layers.Rescaling(2.0)])
plain.make_predict_function = None
print(keras.backend.backend(), plain.predict_on_batch(np.ones((1, 1)))[0, 0])
odd = keras.Sequential([ByValue()])
odd.compile(run_eagerly=True)
for _ in range(2):
    print(odd.predict(batches(), verbose=0).sum())
raise KeyError("mine")
"""


def test_a_script_runs_unchanged_and_what_is_refused_stays_on_keras(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    backend = keras.backend.backend()
    command = [sys.executable, "-m", "octavo", "run", "--device", "cpu", tmp_path / "script.py", backend]
    environment = os.environ | {"KERAS_BACKEND": "numpy"}
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=600, check=False, env=environment
    )
    assert result.stdout.split() == [backend, "2.0", "12.0", "12.0"], result.stderr
    assert result.stderr.count("stays on Keras") == 1 and "script.py, line" in result.stderr
    assert result.returncode == 1 and "KeyError: 'mine'" in result.stderr and "runpy" not in result.stderr


def test_the_notebook_extension_switches_every_model(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    refuse_keras_functions(monkeypatch)
    model = network()
    octavo.load_ipython_extension(None)
    try:
        assert_close(model.predict(X, verbose=0), ops.convert_to_numpy(model(X)))
    finally:
        octavo.unload_ipython_extension(None)
    with pytest.raises(pytest.fail.Exception, match="Keras ran"):
        model.predict(X, verbose=0)


def test_a_backend_that_holds_the_accelerator_is_named(monkeypatch):
    class Bridge:
        _backends = ("tpu",)

    model = network()
    monkeypatch.setitem(sys.modules, "jax._src.xla_bridge", Bridge)
    with pytest.raises(RuntimeError, match="JAX holds the TPU.*JAX_PLATFORMS=cpu"):
        octavo.accelerate(model)
    Bridge._backends = ("cuda",)
    with pytest.warns(UserWarning, match="most of the GPU's memory"):
        octavo.accelerate(model)


@pytest.mark.peers
def test_tensorboard_writes_histograms_of_the_trained_weights(tmp_path):
    import tensorflow as tf

    model = on_cpu(network())
    model.fit(X, Y, callbacks=[keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)], **PLAIN)
    events = [
        event
        for path in tmp_path.glob("train/events*")
        for event in tf.compat.v1.train.summary_iterator(str(path))
    ]
    values = [value for event in events for value in event.summary.value if "kernel/histogram" in value.tag]
    greatest = [tf.make_ndarray(value.tensor)[-1, 1] for value in values]
    assert_close(sorted(greatest), sorted(kernel.max() for kernel in model.get_weights()[::2]))


@pytest.mark.peers
@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_the_other_backends_alike(backend):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not peers", __file__]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
        env=os.environ | {"KERAS_BACKEND": backend},
    )
    assert result.returncode == 0, result.stdout
