"""Steps in JAX's style."""

import jax
import keras
from keras import layers, ops
from step_cases import case, functional, regression
from traced_models import compiled


class Penalized(keras.Model):
    """It trains with a penalty on the gradient of its inputs."""

    def loss_and_updates(self, trained, others, x, y):
        def total(x):
            predicted, updated = self.stateless_call(trained, others, x, training=True)
            return ops.sum(ops.square(predicted)), (predicted, updated)

        slopes, (predicted, updated) = jax.grad(total, has_aux=True)(x)
        return self.compute_loss(x, y, predicted) + ops.mean(ops.square(slopes)), (predicted, updated)

    def train_step(self, state, data):
        trained, others, slots, totals = state
        differentiate = jax.value_and_grad(self.loss_and_updates, has_aux=True)
        (loss, (predicted, others)), gradients = differentiate(trained, others, *data)
        trained, slots = self.optimizer.stateless_apply(slots, gradients, trained)
        logs, updated = {}, []
        for metric in self.metrics:
            own = totals[len(updated) : len(updated) + len(metric.variables)]
            own = metric.stateless_update_state(
                own, *([loss] if metric.name == "loss" else [data[1], predicted])
            )
            logs[metric.name] = metric.stateless_result(own)
            updated += own
        return logs, (trained, others, slots, updated)


@case
def jax_gradient_penalty():
    parts = [
        layers.Reshape((2, 2)),
        layers.Conv1D(3, 2, padding="same"),
        layers.BatchNormalization(epsilon=0.1),
        layers.LSTM(3, return_sequences=True),
        layers.LayerNormalization(epsilon=0.1),
        layers.MaxPooling1D(),
        layers.Flatten(),
        layers.Dense(2),
    ]
    return compiled(functional(Penalized, (4,), *parts), metrics=["mae"]), regression()
