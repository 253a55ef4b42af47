"""Models with traced steps or loops, for any backend. Each case gives a model and `fit`'s arguments."""

import functools

import keras
import numpy as np
import octavo
from keras import layers, losses, metrics, ops, optimizers
from support import assert_close
from traced_models import ROWS, WORDS, chain, compiled, normal, padded_ids

CASES = {}


def case(make):
    CASES[make.__name__] = make
    return make


def exercise(model, data):
    """The last batch has 3 rows."""
    data = {"batch_size": 8, "verbose": 0} | data
    history = model.fit(**{"shuffle": False, "epochs": 2} | data).history
    model.set_weights(model.get_weights())  # on JAX, Keras's evaluate would free the averages that they alias
    scored = {key: data[key] for key in ("x", "y", "sample_weight", "batch_size", "verbose") if key in data}
    scores = model.evaluate(**scored, return_dict=True) if data.get("y") is not None else {}
    return [keras.tree.map_structure(np.asarray, logs) for logs in (history, scores)]


def state_of(model):
    owned = [x for x in vars(model).values() if isinstance(x, keras.Optimizer)]
    return [variable.numpy() for owner in owned for variable in owner.variables] + model.get_weights()


def made(make):
    keras.backend.clear_session(free_memory=False)  # names start again
    keras.utils.set_random_seed(4)
    return make()


def check(make, setups=(("cpu", 1), ("cpu", 3))):
    model, data = made(make)
    expected = [exercise(model, data), state_of(model)]
    for device, replicas in setups:
        model, data = made(make)
        fast = octavo.from_keras(model, device=device, replicas=replicas)
        logs = exercise(fast, data)
        fast.sync_to_keras()
        assert_close([logs, state_of(model)], expected)


class KerasStep(keras.Model):
    """Keras's own step, with one more log."""

    def train_step(self, *args):
        result = super().train_step(*args)
        logs = result[0] if keras.backend.backend() == "jax" else result
        logs["twice"] = 2 * logs["loss"]
        return result


def functional(kind, shape, *parts, dtype="float32"):
    x = keras.Input(shape, dtype=dtype)
    return kind(x, functools.reduce(lambda y, part: part(y), parts, x))


def small(kind=KerasStep, outputs=2, activation=None):
    return functional(kind, (4,), layers.Dense(3, "tanh"), layers.Dense(outputs, activation))


def regression():
    return {"x": normal(4), "y": normal(2)}


def labels(classes=3):
    return np.random.randint(classes, size=ROWS)


@case
def layers_with_state():
    parts = [
        layers.Embedding(WORDS, 3, mask_zero=True),
        layers.LSTM(3, kernel_regularizer="l2"),
        layers.BatchNormalization(momentum=0.5),
        layers.Dropout(1e-9),
        layers.Dense(3, activity_regularizer="l1", kernel_constraint=keras.constraints.MaxNorm(0.5)),
    ]
    model = functional(KerasStep, (None,), *parts, dtype="int32")
    compiled(model, losses.SparseCategoricalCrossentropy(True), weighted_metrics=["accuracy"])
    return model, {"x": padded_ids(5), "y": labels(), "sample_weight": np.abs(normal())}


@case
def class_weights_validation_and_a_changing_rate():
    model = compiled(small(outputs=3, activation="softmax"), "sparse_categorical_crossentropy")
    halve = keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)
    options = {"class_weight": {0: 0.5, 1: 2, 2: 1}, "validation_split": 0.2, "callbacks": [halve]}
    return model, {"x": normal(4), "y": labels(), **options}


@case
def batches_of_several_lengths():
    model = compiled(functional(KerasStep, (None, 2), layers.Conv1D(2, 2), layers.GlobalMaxPooling1D()))

    class Batches(keras.utils.PyDataset):
        items = tuple((normal(n, 2)[: 11 - n], normal(2)[: 11 - n]) for n in (3, 5))

        def __len__(self):
            return len(self.items)

        def __getitem__(self, index):
            return self.items[index]

    return model, {"x": Batches(), "batch_size": None, "validation_data": (normal(7, 2), normal(2))}


@case
def added_losses_alone():
    class Rebuilds(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner, self.size = chain((4,), layers.Dense(2), layers.Dense(4)), metrics.Mean("size")

        def call(self, x):
            y = self.inner(x)
            self.add_loss(ops.mean(ops.square(x - y)))
            if keras.backend.backend() != "jax":  # where Keras itself fails
                self.size.update_state(ops.abs(y))
            return y

    return compiled(Rebuilds(), None), {"x": normal(4)}


@case
def nested_inputs_and_outputs():
    class Nested(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, x):
            y = self.dense(x["pair"][0] * x["pair"][1]) + x["shift"]
            return {"a": y, "b": {"c": ops.tanh(y), "d": y[:, :1]}}

    model = compiled(Nested(), {"a": "mse", "b": {"c": "mae", "d": "mse"}})
    x = {"pair": (normal(4), normal(4)), "shift": normal(1)}
    model(x)
    return model, {"x": x, "y": {"a": normal(2), "b": {"c": normal(2), "d": normal(1)}}}


@case
def own_optimizer():
    class Signed(keras.Optimizer):
        def build(self, variables):
            super().build(variables)
            self.means = [self.add_variable_from_reference(variable, "mean") for variable in variables]

        def update_step(self, gradient, variable, learning_rate):
            mean = self.means[self._get_variable_index(variable)]
            self.assign(mean, (mean + gradient) / 2)
            self.assign_sub(variable, learning_rate * ops.tanh(mean))

    return compiled(small(keras.Model), optimizer=Signed(0.1, name="signed")), regression()


def with_optimizer(make):
    return lambda: (compiled(small(), optimizer=make()), regression())


schedules = optimizers.schedules
OPTIMIZERS = {
    "adam_with_clipping_and_averages": lambda: optimizers.Adam(
        schedules.CosineDecay(0.01, 5, warmup_target=0.05, warmup_steps=2),
        amsgrad=True,
        global_clipnorm=0.5,
        use_ema=True,
        ema_overwrite_frequency=4,
    ),
    "adamw_with_accumulation": lambda: optimizers.AdamW(0.05, 0.1, gradient_accumulation_steps=2),
    "loss_scale": lambda: optimizers.LossScaleOptimizer(optimizers.SGD(0.1), dynamic_growth_steps=2),
    "muon": lambda: optimizers.Muon(0.02),
    "adadelta": lambda: optimizers.Adadelta(schedules.PiecewiseConstantDecay([2], [1.0, 0.5])),
    "adafactor": lambda: optimizers.Adafactor(0.05),
    "adagrad": lambda: optimizers.Adagrad(schedules.ExponentialDecay(0.1, 2, 0.5, True), clipvalue=0.1),
    "adamax": lambda: optimizers.Adamax(schedules.PolynomialDecay(0.1, 2, cycle=True), clipnorm=0.1),
    "ftrl": lambda: optimizers.Ftrl(schedules.InverseTimeDecay(0.1, 2, 0.5)),
    "lamb": lambda: optimizers.Lamb(schedules.CosineDecayRestarts(0.1, 2)),
    "lion": lambda: optimizers.Lion(0.01),
    "nadam": lambda: optimizers.Nadam(0.05),
    "rmsprop": lambda: optimizers.RMSprop(0.01, momentum=0.5, centered=True),
}
CASES |= {f"optimizer_{name}": with_optimizer(make) for name, make in OPTIMIZERS.items()}


def scored(loss_names, metric_makers, targets, activation):
    """A metric that wraps a loss's function traces that too."""
    scores = [*metric_makers, *(getattr(losses, name) for name in loss_names[1:])]
    model = compiled(small(outputs=3, activation=activation), loss_names[0], weighted_metrics=scores)
    return model, {
        "x": normal(4),
        "y": targets,
        "sample_weight": None if activation == "sigmoid" else labels() + 1.0,
    }


@case
def scores_of_binary_targets():
    chosen = [
        metrics.AUC(20),
        metrics.AUC(20, curve="PR", multi_label=True, num_labels=3, name="pr"),
        metrics.Precision([0.3, 0.6]),
        metrics.Recall(top_k=1),
        metrics.FalseNegatives(),
        metrics.PrecisionAtRecall(0.5, 20),
        metrics.SensitivityAtSpecificity(0.5, 20),
        metrics.F1Score(threshold=0.5),
        metrics.BinaryAccuracy(),
        metrics.BinaryIoU(),
    ]
    names = ["binary_crossentropy", "binary_focal_crossentropy", "hinge", "squared_hinge", "poisson"]
    return scored(names, chosen, (normal(3) > 0).astype("float32"), "sigmoid")


@case
def scores_of_classes():
    chosen = [
        metrics.MeanIoU(3, sparse_y_pred=False),
        metrics.SparseTopKCategoricalAccuracy(2),
        metrics.SparseCategoricalAccuracy(),
    ]
    return scored(["sparse_categorical_crossentropy"], chosen, labels(), "softmax")


@case
def scores_of_one_hot_classes():
    chosen = [
        metrics.OneHotMeanIoU(3),
        metrics.TopKCategoricalAccuracy(2),
        metrics.FBetaScore("weighted", 2.0),
        metrics.CategoricalAccuracy(),
    ]
    names = [
        "categorical_crossentropy",
        "categorical_focal_crossentropy",
        "categorical_hinge",
        "kl_divergence",
    ]
    return scored(names, chosen, np.eye(3, dtype="float32")[labels()], "softmax")


@case
def scores_of_numbers():
    chosen = [metrics.R2Score(), metrics.RootMeanSquaredError(), metrics.CosineSimilarity(), "mape", "msle"]
    return scored(["huber", "log_cosh", "mean_absolute_error"], chosen, np.abs(normal(3)) + 1, "softplus")


def looping(function):
    class Loops(layers.Layer):
        def build(self, shape):
            self.kernel = self.add_weight(shape=(2, 2))

        def compute_output_shape(self, shape):
            return shape[0], 2

        def call(self, x):
            return function(x, ops.convert_to_tensor(self.kernel))

    def make():
        model = compiled(chain((None, 2), layers.Dense(2), Loops()))
        return model, {"x": normal(4, 2), "y": normal(2)}

    return make


def _scan(x, w):
    def step(state, now):
        state = ops.tanh(state @ w + now)
        return state, state

    last, states = ops.scan(step, ops.zeros_like(x[:, 0]), ops.moveaxis(x, 1, 0), reverse=True)
    return last + states[1]


def _branches(x, w):
    y = x[:, 0] @ w
    either = ops.cond(ops.mean(y) > 0, lambda: y * ops.sqrt(ops.mean(y)), lambda: ops.sin(y))
    which = ops.cast(ops.sum(ops.cast(y > 0, "int32")) % 3, "int32")
    return ops.switch(which, [ops.sin, ops.tanh, lambda z: z @ w], either)


def _unbounded(x, w):
    norm = ops.stop_gradient(ops.sum(ops.abs(x)))
    _, scale = ops.while_loop(lambda n, _: n > 1, lambda n, s: (n / 2, s + 0.25), (norm, 0.0))
    return x[:, 0] @ w * scale


LOOPS = {
    "scan": _scan,
    "branches": _branches,
    "while": _unbounded,
    "fori": lambda x, w: ops.fori_loop(0, 3, lambda i, y: ops.tanh(y @ w) + ops.take(x, i, axis=1), x[:, 0]),
    "map": lambda x, w: ops.map(lambda row: ops.max(row @ w, axis=0), x),
    "vectorized_map": lambda x, w: ops.vectorized_map(lambda row: ops.mean(ops.sin(row @ w), axis=0), x),
    "associative_scan": lambda x, w: ops.associative_scan(ops.add, x @ w, reverse=True, axis=1)[:, 1],
}
CASES |= {f"loop_{name}": looping(function) for name, function in LOOPS.items()}


@case
def cell_over_a_free_length_backwards():
    class Cell(layers.Layer):
        state_size, output_size = (3, 2), 3

        def build(self, shape):
            self.first, self.second = layers.Dense(3, "tanh"), layers.Dense(2)
            self.first.build((None, shape[-1] + 2))
            self.second.build((None, 3))

        def call(self, x, states):
            y = self.first(ops.concatenate([x, states[1]], axis=1)) + states[0] / 2
            return y, [y, self.second(y)]

    words = layers.Embedding(WORDS, 2, mask_zero=True)
    recurrent = layers.RNN(Cell(), return_sequences=True, go_backwards=True), layers.RNN(Cell())
    model = compiled(chain((None,), words, *recurrent, dtype="int32"))
    return model, {"x": padded_ids(5), "y": normal(3)}


class Halving(layers.Layer):
    """A cell with a loop of its own."""

    state_size = 2

    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 2))

    def call(self, x, states):
        y = x @ self.kernel + states[0]
        size = ops.stop_gradient(ops.max(ops.abs(y)))
        y *= ops.while_loop(lambda scale: scale * size > 0.5, lambda scale: scale / 2, 1.0)
        return y, [y]


@case
def adapted_with_loops():
    """It has nearly every kind of node. The fixture traced_2.keras holds it."""
    words = layers.Embedding(WORDS, 3, mask_zero=True, lora_rank=2)
    parts = words, layers.RNN(Halving()), layers.BatchNormalization()
    model = compiled(functional(KerasStep, (None,), *parts, dtype="int32"), metrics=["mae"])
    return model, {"x": padded_ids(5), "y": normal(2)}
