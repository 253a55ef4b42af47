"""The backend's functions for branches and loops, under their own names and with their own parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from octavo import _keras_internals as internals
from octavo._tracing.recorder import Branch, Recorder
from octavo._tracing.tracers import Size, Spec, Tracer, UntraceableError, leaves_of

Function = Callable[..., Any]


def _is_known(value: Any) -> bool:
    return not leaves_of(value, (Tracer, Size, internals.variable_class()))


class ControlFlow:
    def __init__(self, recorder: Recorder):
        self._recorder, self._graph = recorder, recorder.graph

    def _flat(self, structure: Any) -> list[Tracer]:
        return [self._recorder.tensor(leaf) for leaf in keras.tree.flatten(structure) if leaf is not None]

    def cond(self, pred: Any, true_fn: Function, false_fn: Function) -> Any:
        if _is_known(pred):
            return true_fn() if pred else false_fn()
        pred = ops.cast(ops.reshape(self._recorder.tensor(pred), ()), "bool")
        results = self._branch(pred, true_fn), self._branch(ops.logical_not(pred), false_fn)
        return keras.tree.map_structure(lambda a, b: a if a is b else ops.where(pred, a, b), *results)

    def _branch(self, is_taken: Tracer, function: Function) -> Any:
        if outer := self._recorder.branch:
            is_taken = ops.logical_and(outer.is_taken, is_taken)
        with self._recorder.within(Branch(is_taken, len(self._graph.origins))):
            return function()

    def switch(self, index: Any, branches: Sequence[Function], *operands: Any) -> Any:
        first, *rest = branches
        if not rest:
            return first(*operands)
        return self.cond(
            index <= 0, lambda: first(*operands), lambda: self.switch(index - 1, rest, *operands)
        )

    def scan(
        self,
        f: Function,
        init: Any,
        xs: Any = None,
        length: Any = None,
        reverse: bool = False,
        unroll: Any = 1,
    ) -> Any:
        return self._scan(f, init, xs, length, reverse, axis=0)

    def _scan(self, f: Function, init: Any, xs: Any, length: Any, reverse: bool, axis: int) -> Any:
        sequences, structure = self._flat(xs), None
        length = sequences[0].sizes[axis] if sequences else length
        if not isinstance(length, int | Size):
            raise UntraceableError("a scan needs a sequence, or a length that is a number or a size")
        count = len(self._flat(init))

        def body(*values: Tracer) -> list[Tracer]:
            nonlocal structure
            carry, structure = f(_packed(init, values[:count]), _packed(xs, values[count:]))
            return self._flat(carry) + self._flat(structure)

        slices = [sequence.spec.without_axis(axis) for sequence in sequences]
        carries = self._settled(self._flat(init), slices, body)
        specs = [carry.spec for carry in carries]
        block, outputs = self._graph.block([*specs, *slices], body)
        results = self._graph.add(
            "scan",
            [*carries, *sequences],
            [*specs, *(output.spec.with_axis(axis, length) for output in outputs[count:])],
            uses=(outputs, ()),
            blocks=[block],
            carries=count,
            sequences=len(sequences),
            axis=axis,
            length=None if sequences else length,
            reverse=bool(reverse),
        )
        return _packed(init, results[:count]), _packed(structure, results[count:])

    def _settled(self, carries: list[Tracer], others: list[Spec], body: Function) -> list[Tracer]:
        """A carry that starts as a Python number takes the dtype that the body gives it."""
        specs = self._graph.on_trial([*(carry.spec for carry in carries), *others], body)
        for carry, spec in zip(carries, specs, strict=False):
            if spec.shapes != carry.spec.shapes:
                raise UntraceableError(
                    f"a loop turns a value of shape {carry.spec.static_shape} into {spec.static_shape}; "
                    "start it with that shape"
                )
        return [ops.cast(carry, spec.dtype) for carry, spec in zip(carries, specs, strict=False)]

    def map(self, f: Function, xs: Any) -> Any:
        return self.scan(lambda _, x: (None, f(x)), None, xs)[1]

    def vectorized_map(self, function: Function, elements: Any) -> Any:
        return self.map(function, elements)

    def associative_scan(self, f: Function, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
        each = keras.tree.map_structure
        moved = each(lambda x: ops.moveaxis(self._recorder.tensor(x), axis, 0), elems)

        def step(carry: Any, x: Any) -> Any:
            has_begun, so_far = carry
            combined = f(*(each(lambda part: ops.expand_dims(part, axis), side) for side in (so_far, x)))
            result = each(lambda both, own: ops.where(has_begun, ops.squeeze(both, axis), own), combined, x)
            return (True, result), result

        results = self.scan(step, (False, each(lambda x: x[0], moved)), moved, reverse=reverse)[1]
        return each(lambda x: ops.moveaxis(x, 0, axis), results)

    def fori_loop(self, lower: Any, upper: Any, body_fun: Function, init_val: Any) -> Any:
        if leaves_of((lower, upper), (Tracer, internals.variable_class())):
            return self.while_loop(
                lambda i, _: i < upper, lambda i, x: (i + 1, body_fun(i, x)), (lower, init_val)
            )[1]
        count = upper - lower if leaves_of((lower, upper), Size) else int(upper - lower)
        if isinstance(count, int) and count <= 0:
            return init_val
        return self.scan(
            lambda state, _: ((state[0] + 1, body_fun(*state)), None), (lower, init_val), length=count
        )[0][1]

    def while_loop(
        self, cond: Function, body: Function, loop_vars: Any, maximum_iterations: Any = None
    ) -> Any:
        is_several = isinstance(loop_vars, list | tuple)
        first = tuple(loop_vars) if is_several else (loop_vars,)

        def step(values: Any) -> tuple[Any, ...]:
            return tuple(body(*values)) if is_several else (body(*values),)

        if maximum_iterations is None:
            last = self._until_done(cond, step, first)
        else:  # a loop of known length has a gradient
            last = self.fori_loop(
                0,
                maximum_iterations,
                lambda _, now: self.cond(cond(*now), lambda: step(now), lambda: now),
                first,
            )
        return last if is_several else last[0]

    def _until_done(self, cond: Function, step: Function, first: tuple[Any, ...]) -> Any:
        def body(*values: Tracer) -> list[Tracer]:
            return self._flat(step(_packed(first, values)))

        def goes_on(*values: Tracer) -> list[Tracer]:
            answer = ops.cast(ops.reshape(self._recorder.tensor(cond(*_packed(first, values))), ()), "bool")
            branch = self._recorder.branch  # the loop might never end in a branch that is not taken
            return [ops.logical_and(answer, branch.is_taken) if branch else answer]

        carries = self._settled(self._flat(first), [], body)
        specs = [carry.spec for carry in carries]
        condition = self._graph.block(specs, goes_on)[0]
        block, outputs = self._graph.block(specs, body)
        return _packed(
            first, self._graph.add("while", carries, specs, uses=(outputs, ()), blocks=[condition, block])
        )

    def rnn(
        self,
        step_function: Function,
        inputs: Any,
        initial_states: Sequence[Any],
        go_backwards: bool = False,
        mask: Any = None,
        zero_output_for_mask: bool = False,
        return_all_outputs: bool = True,
        **ignored: Any,
    ) -> tuple[Any, Any, list[Any]]:
        """The last output, the outputs and the last states."""
        each = keras.tree.map_structure
        sequences = inputs, mask
        if go_backwards:
            sequences = _packed(sequences, [ops.flip(x, axis=1) for x in self._flat(sequences)])

        def step(carry: Any, now: Any) -> Any:
            (states, before), (x, is_real) = carry, now
            output, new_states = step_function(x, tuple(states))
            new_states = _packed(states, self._flat(new_states))
            if is_real is not None:
                output = each(
                    lambda new, old: _where_real(is_real, new, 0 if zero_output_for_mask else old),
                    output,
                    before,
                )
                new_states = each(lambda new, old: _where_real(is_real, new, old), new_states, states)
            return (new_states, None if is_real is None else output), output

        states, blank = list(initial_states), None
        if mask is not None:
            blank = each(ops.zeros_like, step_function(each(lambda x: x[:, 0], inputs), tuple(states))[0])
        (states, _), outputs = self._scan(step, (states, blank), sequences, None, False, axis=1)
        last = each(lambda x: x[:, -1], outputs)
        return last, outputs if return_all_outputs else each(lambda x: x[:, -1:], outputs), states


def _where_real(is_real: Tracer, new: Tracer, old: Any) -> Any:
    return ops.where(ops.reshape(ops.cast(is_real, "bool"), (-1, *[1] * (new.ndim - 1))), new, old)


def _packed(structure: Any, values: Sequence[Tracer]) -> Any:
    """The structure with the values in the places that are not None."""
    rest = iter(values)
    return keras.tree.pack_sequence_as(
        structure, [None if leaf is None else next(rest) for leaf in keras.tree.flatten(structure)]
    )
