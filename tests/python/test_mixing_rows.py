"""keras.ops along the batch axis, on scalars and vectors, and with tensors as options, in a traced layer."""

import keras
import numpy as np
import octavo
import pytest
from keras import ops
from support import IN_ORDER, assert_close

TABLE = np.linspace(-1, 1, 12, dtype="float32")


def rows(x):
    return ops.shape(x)[0]


def rank_of_first(x):
    return ops.argsort(x[:, 0])[0]


ALONG_THE_BATCH = [
    lambda x: ops.roll(x, 1, axis=0),
    lambda x: ops.roll(x, 3),
    lambda x: ops.flip(x, 0) * ops.flip(x),
    lambda x: ops.sort(x, axis=0),
    lambda x: ops.cumsum(x, axis=0) + ops.cumprod(x, axis=0),
    lambda x: ops.cumsum(x),
    lambda x: ops.concatenate([x, x * x, x[:1]]),
    lambda x: ops.split(ops.concatenate([x * x, x]), 2)[1],
    lambda x: ops.split(x, [1])[1],
    lambda x: ops.unstack(ops.stack([x, x * x]))[1],
    lambda x: ops.transpose(x) + ops.swapaxes(x, 0, 1) * ops.moveaxis(x, 0, -1),
    lambda x: ops.take(x, ops.argsort(x[:, 0]), axis=0),
    lambda x: x[ops.argsort(x[:, 1])],
    lambda x: ops.take_along_axis(x, ops.argsort(x, axis=0), axis=0),
    lambda x: ops.take_along_axis(x, ops.argsort(ops.ravel(x)), axis=None),
    lambda x: x[1:] - x[:-1] + x[-1] + x[0, 1],
    lambda x: x[::-2],
    lambda x: ops.slice(x, (1, 1), (2, 2)),
    lambda x: ops.pad(x, ((1, 2), (0, 0))),
    lambda x: ops.pad(x, 1, "edge") + ops.pad(x, (1, 1), "wrap") * ops.pad(x, [[1, 1]], "symmetric"),
    lambda x: ops.pad(x, 9, "reflect") * ops.pad(x, 9, "symmetric"),
    lambda x: ops.tile(x, (2, 1)) * ops.repeat(x, 2, axis=0),
    lambda x: ops.repeat(x, 2),
    lambda x: ops.repeat(x, np.array([2, 0, 1, 3]), axis=1),
    lambda x: ops.argmax(x, axis=0) + ops.argmin(x, keepdims=True),
    lambda x: ops.softmax(x, axis=0) + ops.log_softmax(x, axis=0) + ops.log_softmax(x, axis=None),
    lambda x: ops.matmul(x, ops.transpose(x)) + ops.einsum("ik,jk->ij", x, x * x),
    lambda x: ops.logsumexp(x, axis=0) + ops.prod(x, axis=0) + ops.norm(x, np.inf, axis=0),
    lambda x: ops.median(x, axis=0) + ops.any(x > 0.5, axis=0),
    lambda x: ops.diff(x, axis=0),
    lambda x: ops.tril(x) + ops.normalize(x, axis=0),
    lambda x: ops.top_k(x[:, 0], 2)[0],
    lambda x: ops.one_hot(ops.argmax(x, axis=1), 4, axis=0),
]

ON_SCALARS_AND_VECTORS = [
    lambda x: ops.sum(x[0, 0]) + ops.mean(x[0, 1]) + ops.max(x[1, 0]) + ops.prod(x[1, 1]),
    lambda x: ops.sum(x, axis=()) + ops.max(x, axis=1, keepdims=True, initial=0.3),
    lambda x: ops.argmax(x[0, 0]) + ops.any(x[0, 0] > 0) + ops.logsumexp(x[0, 0]),
    lambda x: ops.transpose(x[0, 0]) + ops.squeeze(x[:1, :1]) + ops.flip(x[0, 0]),
    lambda x: ops.stack([x[0, 0], x[1, 1]]) + ops.tile(x[0, 0], 2) + ops.repeat(x[0, 1], 2),
    lambda x: ops.expand_dims(x[0, 0], 0) + ops.broadcast_to(x[0, 1], (2, 3)),
    lambda x: ops.matmul(x[0], x[1]) + ops.matmul(x, x[0]) + ops.dot(x[:, 0], x[:, 1]),
    lambda x: ops.matmul(x[:, 0], x) + ops.softmax(x[0]) + ops.norm(x[0]),
    lambda x: ops.outer(x[:, 0], x[0]),
    lambda x: ops.take(x[0], 2) + ops.take(x, 5) + ops.one_hot(ops.argmax(x[0]), 4),
]

WITH_TRACED_OPTIONS = [
    lambda x: ops.clip(x, ops.mean(x), ops.mean(x) + 0.5),
    lambda x: ops.clip(TABLE, -0.5, ops.mean(x * x)),
    lambda x: ops.clip(x * 9, 0, rows(x)),
    lambda x: ops.arange(1, rows(x) + 1) + ops.linspace(0, 1, rows(x)),
    lambda x: ops.linspace(x[0, 0], rows(x), 3),
    lambda x: ops.one_hot(ops.argsort(x[:, 0]), rows(x)) + 2 * ops.one_hot(np.array([1]), rows(x)),
    lambda x: ops.pad(x, ((0, 0), (1, 0)), constant_values=ops.mean(x)),
    lambda x: ops.pad(TABLE, ((0, rows(x)),), constant_values=ops.stop_gradient(x[0, 0])),
    lambda x: ops.roll(x, rank_of_first(x), axis=1) + ops.roll(x, rank_of_first(x)),
    lambda x: ops.roll(x, (rank_of_first(x), 1), axis=(0, 1)),
    lambda x: ops.roll(TABLE, rows(x)),
    lambda x: ops.full((rows(x), 2), x[0, 0]),
    lambda x: ops.leaky_relu(x, x[0, 0]) + ops.elu(x, x[0, 1]) + ops.celu(x, 2 + x[1, 0]),
    lambda x: ops.hard_shrink(x, ops.mean(x * x)) + ops.soft_shrink(x, ops.mean(x * x)),
    lambda x: ops.threshold(x, ops.mean(x), x[0, 0]) + ops.squareplus(x, 2 + x[0, 0]),
    lambda x: ops.nan_to_num(ops.where(x > 0, x, np.nan), nan=x[0, 0]),
    lambda x: ops.image.gaussian_blur(x[..., None], (3, 5), 2 + x[0, :2], "channels_last"),
    lambda x: ops.one_hot(ops.round(x * 4) / 2, 3),
    lambda x: ops.convert_to_tensor(TABLE)[: rows(x)] * ops.convert_to_tensor(TABLE)[ops.argsort(x[:, 0])],
    lambda x: ops.ones((x.shape[0] or rows(x), 2)),
]


def digest(result, x):
    """A column, which depends on the place of each element of the result."""
    flat = ops.cast(ops.reshape(result, (-1,)), "float32")
    return x[:, :1] * ops.mean(flat * ops.cos(ops.arange(ops.shape(flat)[0], dtype="float32")))


def model_of(cases):
    keras.utils.set_random_seed(5)
    mixing = keras.layers.Lambda(
        lambda x: ops.concatenate([digest(case(x), x) for case in cases], axis=1), output_shape=(len(cases),)
    )
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, activation="tanh"), mixing])
    model.compile(keras.optimizers.SGD(0.5), "mse")
    return model


@pytest.mark.parametrize("cases", [ALONG_THE_BATCH, ON_SCALARS_AND_VECTORS, WITH_TRACED_OPTIONS])
def test_operations_see_the_whole_batch_on_any_replicas(cases):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(12, width)).astype("float32") for width in (3, len(cases)))
    model = model_of(cases)
    copies = [octavo.from_keras(model, device="cpu", replicas=replicas) for replicas in (1, 3)]
    predictions = model.predict(x, batch_size=7, verbose=0)  # the last batch is short
    model.fit(x[:5], y[:5], **IN_ORDER)

    for fast in copies:
        assert_close(fast.predict(x, batch_size=7, verbose=0), predictions)
        fast.fit(x[:5], y[:5], batch_size=7, **IN_ORDER)
        assert_close(fast.get_weights(), model.get_weights())
