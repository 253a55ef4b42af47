"""The functions of keras.random. The numbers come from Octavo's seed."""

import math
from typing import Any

import keras
from keras import ops

from octavo._tracing.by_rows import as_tuple, is_whole_shape
from octavo._tracing.recorder import Recorder
from octavo._tracing.tracers import Size, Tracer, UntraceableError, leaves_of

_GAMMA_PROPOSALS = 8  # each is accepted 19 times in 20
_MOST_TRIALS = 1000


def draw(recorder: Recorder, name: str, arguments: dict[str, Any]) -> Any:
    if isinstance(arguments.get("seed"), int):  # it then gives the same numbers at each call
        if leaves_of(arguments, (Tracer, Size)):
            raise UntraceableError("a number as a seed repeats the backend's own draw; use a SeedGenerator")
        with recorder.paused():
            return getattr(keras.random, name)(**arguments)
    if not hasattr(_Draws, name):
        raise UntraceableError(f"keras.random.{name} is not supported")
    given = {key: value for key, value in arguments.items() if key not in ("seed", "dtype")}
    if "shape" in given:
        given["shape"] = as_tuple(given["shape"])
    drawn = getattr(_Draws(recorder), name)(**given)
    return ops.cast(drawn, arguments["dtype"] or keras.config.floatx()) if "dtype" in arguments else drawn


class _Draws:
    def __init__(self, recorder: Recorder):
        self._recorder = recorder

    def _standard(self, distribution: str, sizes: Any) -> Any:
        graph, sizes = self._recorder.graph, tuple(sizes)
        return graph.add(
            distribution, [], [graph.spec_of("float32", sizes)], shape=sizes, whole=is_whole_shape(sizes)
        )[0]

    def normal(self, shape: Any, mean: Any, stddev: Any) -> Any:
        return self._standard("normal", shape) * stddev + mean

    def uniform(self, shape: Any, minval: Any, maxval: Any) -> Any:
        return self._standard("uniform", shape) * (maxval - minval) + minval

    def randint(self, shape: Any, minval: Any, maxval: Any) -> Any:
        return ops.floor(self.uniform(shape, 0, maxval - minval)) + minval

    def truncated_normal(self, shape: Any, mean: Any, stddev: Any) -> Any:
        edge = math.erf(2 / math.sqrt(2))
        return ops.erfinv(self.uniform(shape, -edge, edge)) * math.sqrt(2) * stddev + mean

    def dropout(self, inputs: Any, rate: Any, noise_shape: Any) -> Any:
        x = self._recorder.tensor(inputs)
        noise_shape = noise_shape or x.sizes
        own_sizes = x.sizes[x.ndim - len(noise_shape) :]
        sizes = [own if size is None else size for size, own in zip(noise_shape, own_sizes, strict=True)]
        # A plain quotient lets the attention kernel take the dropout in.
        is_plain = isinstance(rate, float) and rate < 1 and "float" in x.dtype
        kept = x / (1 - rate) if is_plain else ops.divide_no_nan(x, ops.cast(1 - rate, x.dtype))
        return ops.where(self._standard("uniform", sizes) >= rate, kept, 0)

    def categorical(self, logits: Any, num_samples: int) -> Any:
        scores = ops.expand_dims(self._recorder.tensor(logits), -2)
        noise = self._standard("uniform", (*scores.sizes[:-2], num_samples, scores.sizes[-1]))
        return ops.argmax(scores - ops.log(-ops.log(ops.maximum(noise, 1e-20))), axis=-1)

    def shuffle(self, x: Any, axis: int) -> Any:
        x = self._recorder.tensor(x)
        return ops.take(x, ops.argsort(self._standard("uniform", [x.sizes[axis]])), axis=axis)

    def binomial(self, shape: Any, counts: Any, probabilities: Any) -> Any:
        if not isinstance(counts, int | float) or counts > _MOST_TRIALS:
            raise UntraceableError(f"keras.random.binomial's `counts` must be a number, up to {_MOST_TRIALS}")
        chances = ops.expand_dims(self._recorder.tensor(probabilities), -1)
        return ops.sum(
            ops.cast(self._standard("uniform", (*shape, int(counts))) < chances, "float32"), axis=-1
        )

    def gamma(self, shape: Any, alpha: Any) -> Any:
        return ops.exp(self._log_gamma(shape, alpha))

    def beta(self, shape: Any, alpha: Any, beta: Any) -> Any:
        return ops.sigmoid(self._log_gamma(shape, alpha) - self._log_gamma(shape, beta))

    def _log_gamma(self, shape: Any, alpha: Any) -> Any:
        """By Marsaglia and Tsang's method for alpha + 1, scaled back. Logarithms keep tiny draws apart."""
        alpha = ops.cast(self._recorder.tensor(alpha), "float32")
        mode = ops.expand_dims(alpha, -1) + 2 / 3
        x, u = (self._standard(kind, (*shape, _GAMMA_PROPOSALS)) for kind in ("normal", "uniform"))
        cube = ops.maximum((1 + x * ops.rsqrt(9 * mode)) ** 3, 1e-30)
        is_accepted = ops.log(1 - u) < x * x / 2 + mode * (1 - cube + ops.log(cube))
        first = ops.argmax(ops.cast(is_accepted, "int32"), axis=-1, keepdims=True)
        drawn = ops.squeeze(ops.take_along_axis(ops.log(mode * cube), first, axis=-1), -1)
        return drawn + ops.log(1 - self._standard("uniform", shape)) / alpha
