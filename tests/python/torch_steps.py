"""Steps in PyTorch's style."""

import keras
import torch
from keras import layers
from step_cases import case, functional, regression, small
from traced_models import compiled


def descend(model, loss):
    model.zero_grad()
    loss.backward()
    with torch.no_grad():
        model.optimizer.apply([v.value.grad for v in model.trainable_weights], model.trainable_weights)


@case
def torch_guide():
    class Guide(keras.Model):
        def train_step(self, data):
            x, y = data
            predicted = self(x, training=True)
            loss = self.compute_loss(y=y, y_pred=predicted)
            descend(self, loss)
            for metric in self.metrics:
                metric.update_state(*([loss] if metric.name == "loss" else [y, predicted]))
            return {metric.name: metric.result() for metric in self.metrics}

    model = functional(Guide, (4,), layers.Dense(3, "tanh"), layers.BatchNormalization(), layers.Dense(2))
    return compiled(model, metrics=["mae"]), regression()


@case
def torch_gradient_penalty():
    class Smooth(keras.Model):
        def train_step(self, data):
            x, y = data
            with torch.no_grad():
                target = (y + self(-x)) / 2
            x = x.detach().requires_grad_(True)
            predicted = self(x)
            (slopes,) = torch.autograd.grad(predicted, x, torch.ones_like(predicted), create_graph=True)
            loss = torch.mean((predicted - target) ** 2) + ((slopes.norm(2, dim=1) - 1) ** 2).mean()
            descend(self, loss)
            return {"mixed": loss.detach()}

    return compiled(small(Smooth)), regression()
