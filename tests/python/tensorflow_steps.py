"""Steps in TensorFlow's style. What they would draw is fixed, so that Keras can be the oracle."""

import keras
import tensorflow as tf
from keras import layers, metrics, ops, optimizers
from step_cases import case, functional, labels, regression, small
from traced_models import chain, compiled, normal


def descend(tape, loss, variables, optimizer):
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))


@case
def tensorflow_guide():
    class Guide(keras.Model):
        def scores(self, loss, y, predicted, weights):
            for metric in self.metrics:
                if metric.name == "loss":
                    metric.update_state(loss)
                else:
                    metric.update_state(y, predicted, sample_weight=weights)
            return {metric.name: metric.result() for metric in self.metrics}

        def train_step(self, data):
            x, y, weights = data if len(data) == 3 else (*data, None)
            with tf.GradientTape() as tape:
                predicted = self(x, training=True)
                loss = self.compute_loss(y=y, y_pred=predicted, sample_weight=weights)
            descend(tape, loss, self.trainable_variables, self.optimizer)
            return self.scores(loss, y, predicted, weights)

        def test_step(self, data):
            x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
            predicted = self(x, training=False)
            return self.scores(self.compute_loss(y=y, y_pred=predicted), y, predicted, weights)

    data = regression() | {"sample_weight": abs(normal()), "validation_data": (normal(4), normal(2))}
    return compiled(small(Guide), metrics=["mae"]), data


class Adversaries(keras.Model):
    def __init__(self, critic, generator):
        super().__init__()
        self.critic, self.generator = critic, generator
        self.tracker = metrics.Mean(name="d_loss")

    @property
    def metrics(self):
        return [self.tracker]

    def compile(self, d_optimizer, g_optimizer):
        super().compile()
        self.d_optimizer, self.g_optimizer = d_optimizer, g_optimizer


@case
def tensorflow_gan():
    class Gan(Adversaries):
        def train_step(self, real):
            rows, score = tf.shape(real)[0], keras.losses.BinaryCrossentropy(from_logits=True)
            noise = tf.sin(real[:, :2]) + tf.random.normal((rows, 2), stddev=0)
            both = tf.concat([self.generator(noise), real], axis=0)
            truth = tf.concat([tf.ones((rows, 1)), tf.zeros((rows, 1))], axis=0)
            truth += 0 * tf.random.uniform(tf.shape(truth))
            with tf.GradientTape() as tape:
                d_loss = score(truth, self.critic(both, training=True))
            descend(tape, d_loss, self.critic.trainable_weights, self.d_optimizer)
            with tf.GradientTape() as tape:
                g_loss = score(tf.zeros((rows, 1)), self.critic(self.generator(noise)))
            descend(tape, g_loss, self.generator.trainable_weights, self.g_optimizer)
            self.tracker.update_state(d_loss)
            return {"d_loss": self.tracker.result(), "g_loss": g_loss}

    critic = chain((4,), layers.Dense(3, "tanh"), layers.BatchNormalization(), layers.Dense(1))
    model = Gan(critic, chain((2,), layers.Dense(4)))
    model.compile(optimizers.Adam(0.01), optimizers.SGD(0.1))
    return model, {"x": normal(4)}


@case
def tensorflow_gradient_penalty():
    class Wasserstein(Adversaries):
        def penalty(self, real, fake):
            between = real + tf.random.uniform([tf.shape(real)[0], 1, 1, 1], 0.3, 0.3) * (fake - real)
            with tf.GradientTape() as tape:
                tape.watch(between)
                score = self.critic(between, training=True)
            slopes = tape.gradient(score, [between])[0]
            return tf.reduce_mean((tf.sqrt(tf.reduce_sum(tf.square(slopes), axis=[1, 2, 3])) - 1) ** 2)

        def train_step(self, real):
            noise = real[:, :4, :4]
            for _ in range(2):
                with tf.GradientTape() as tape:
                    fake = self.generator(noise, training=True)
                    gap = tf.reduce_mean(self.critic(fake)) - tf.reduce_mean(self.critic(real))
                    d_loss = gap + self.penalty(real, fake)
                descend(tape, d_loss, self.critic.trainable_variables, self.d_optimizer)
            with tf.GradientTape() as tape:
                g_loss = -tf.reduce_mean(self.critic(self.generator(noise)))
            descend(tape, g_loss, self.generator.trainable_variables, self.g_optimizer)
            return {"d_loss": d_loss, "g_loss": g_loss}

    critic = chain(
        (8, 8, 2),
        layers.ZeroPadding2D(1),
        layers.Conv2D(3, 3, 2, "same"),
        layers.LeakyReLU(0.2),
        layers.LayerNormalization(epsilon=0.1),
        layers.Dropout(1e-9),
        layers.Conv2D(4, 2, activation="relu"),
        layers.MaxPooling2D(2, 1),
        layers.BatchNormalization(epsilon=0.1),
        layers.DepthwiseConv2D(2, padding="same", activation="gelu"),
        layers.AveragePooling2D(2),
        layers.Flatten(),
        layers.Dense(1),
    )
    model = Wasserstein(critic, chain((4, 4, 2), layers.Conv2DTranspose(2, 3, 2, "same", activation="tanh")))
    model.compile(optimizers.SGD(0.01), optimizers.SGD(0.01))
    return model, {"x": normal(8, 8, 2)}


@case
def tensorflow_autoencoder_and_twins():
    class Twins(keras.Model):
        def __init__(self):
            super().__init__()
            self.encoder, self.decoder = chain((4,), layers.Dense(2)), chain((2,), layers.Dense(4))
            self.tracker = metrics.Mean(name="total")

        @property
        def metrics(self):
            return [self.tracker]

        def train_step(self, data):
            target = tf.math.l2_normalize(self.encoder(data[:, ::-1]), axis=1)  # has no gradient
            with tf.GradientTape() as tape:
                code = self.encoder(data)
                rebuilt = ops.mean(keras.losses.mean_squared_error(data, self.decoder(code)))
                loss = rebuilt - tf.reduce_mean(tf.reduce_sum(code * (target + tf.stop_gradient(code)), 1))
            descend(tape, loss, self.trainable_weights, self.optimizer)
            self.tracker.update_state(loss)
            return {"loss": self.tracker.result()}

    return compiled(Twins(), None), {"x": normal(4)}


@case
def tensorflow_distillation():
    class Distiller(keras.Model):
        def __init__(self):
            super().__init__()
            self.teacher, self.student = (chain((4,), layers.Dense(3)) for _ in range(2))

        def call(self, x):
            return self.student(x)

        def train_step(self, data):
            x, y = data
            soft = tf.nn.softmax(self.teacher(x, training=False) / 3)
            with tf.GradientTape() as tape:
                logits = self.student(x, training=True)
                loss = self.loss(y, logits) + keras.losses.KLDivergence()(soft, tf.nn.softmax(logits / 3))
            descend(tape, loss, self.student.trainable_variables, self.optimizer)
            for mine, theirs in zip(self.student.weights, self.teacher.weights, strict=True):
                theirs.assign(0.9 * theirs + 0.1 * mine)
            self.compiled_metrics.update_state(y, logits)
            return {metric.name: metric.result() for metric in self.metrics} | {"both": loss}

    model = compiled(Distiller(), keras.losses.SparseCategoricalCrossentropy(True), metrics=["accuracy"])
    return model, {"x": normal(4), "y": labels()}


@case
def tensorflow_accumulation():
    class Accumulates(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = small(keras.Model)
            self.count = self.add_weight(shape=(), initializer="zeros", dtype="int32", trainable=False)
            self.sums = [
                self.add_weight(shape=weight.shape, initializer="zeros", trainable=False)
                for weight in self.inner.weights
            ]

        def call(self, x):
            return self.inner(x)

        def apply_sums(self):
            self.optimizer.apply_gradients(zip([x.value for x in self.sums], self.inner.weights, strict=True))
            for total in (self.count, *self.sums):
                total.assign(tf.zeros_like(total))

        def train_step(self, data):
            self.count.assign_add(1)
            with tf.GradientTape() as tape:
                loss = self.compute_loss(y=data[1], y_pred=self(data[0]))
            for total, gradient in zip(self.sums, tape.gradient(loss, self.inner.weights), strict=True):
                total.assign_add(gradient)
            tf.cond(tf.equal(self.count, 2), self.apply_sums, lambda: None)
            return {"loss": loss}

    return compiled(Accumulates()), regression()


@case
def tensorflow_sharpness_aware():
    class Sharp(keras.Model):
        def gradients(self, x, y):
            with tf.GradientTape() as tape:
                loss = self.compute_loss(y=y, y_pred=self(x))
            return loss, tape.gradient(loss, self.trainable_variables)

        def train_step(self, data):
            loss, first = self.gradients(*data)
            scale = 0.05 / (tf.norm(tf.stack([tf.norm(g) for g in first if g is not None])) + 1e-12)
            for variable, gradient in zip(self.trainable_variables, first, strict=True):
                variable.assign_add(gradient * scale)
            second = self.gradients(*data)[1]
            for variable, gradient in zip(self.trainable_variables, first, strict=True):
                variable.assign_sub(gradient * scale)
            self.optimizer.apply(tf.clip_by_global_norm(second, 0.5)[0], self.trainable_variables)
            return {"loss": loss}

    return compiled(small(Sharp)), regression()


@case
def tensorflow_fixed_batch_size():
    class Fixed(keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                predicted = self(x + tf.reshape(tf.range(8.0), (8, 1)) / 8, training=True)
                loss = tf.reduce_sum(tf.square(predicted - y)) / 8
            descend(tape, loss, self.trainable_variables, self.optimizer)
            return {"loss": loss}

    batches = tf.data.Dataset.from_tensor_slices((normal(4), normal(2))).batch(8, drop_remainder=True)
    model = functional(Fixed, (4,), layers.Dense(3, "tanh"), layers.BatchNormalization(), layers.Dense(2))
    return compiled(model), {"x": batches, "batch_size": None}


@case
def tensorflow_loops():
    class Loops(keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                grow = lambda i, z: [i + 1, z + tf.tile(self(z), [1, 2])]  # noqa: E731
                _, x = tf.while_loop(lambda i, _: i < 2, grow, [0, x], maximum_iterations=3)
                misses = tf.map_fn(lambda row: tf.reduce_sum(row**2), self(x) - y)
                loss = tf.reduce_mean(misses) / 10
            descend(tape, loss, self.trainable_variables, self.optimizer)
            return {"loss": loss}

    return compiled(small(Loops)), regression()
