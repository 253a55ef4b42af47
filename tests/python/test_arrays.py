import tracemalloc
import weakref

import keras
import numpy as np
import octavo
import pytest
from support import IN_ORDER, assert_close


def test_arrays_are_used_in_place(model, x, y):
    """Nobody should change an array during `fit`, but it shows whose memory is being read."""

    class Flip:
        def on_epoch_end(self, epoch, logs):
            x[:] = -x

    model.compile(keras.optimizers.SGD(0.0), "mse")
    fast = octavo.from_keras(model, device="cpu")
    expected = [fast.evaluate(rows, y, verbose=0) for rows in (x, -x)]
    assert expected[0] != pytest.approx(expected[1], rel=0.01)
    assert_close(fast.fit(x, y, epochs=2, callbacks=[Flip()], verbose=0).history["loss"], expected)


def test_a_mapped_file_is_not_copied(fast, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((250_000, 4), "float32"))
    x, y = np.load(tmp_path / "x.npy", mmap_mode="r"), np.zeros(250_000, "uint8")
    tracemalloc.start()
    fast.fit(x, y, batch_size=10_000, validation_split=0.5, verbose=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


def test_arrays_are_let_go(fast, x, y):
    rows = x.copy()
    alive = weakref.ref(rows)
    fast.fit(rows, y, validation_split=0.2, **IN_ORDER)
    fast.evaluate(rows, y, verbose=0)
    fast.predict(rows, verbose=0)
    del rows
    assert alive() is None


def unaligned(x):
    return np.frombuffer(b"\0" + x.astype("float32").tobytes(), "float32", offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.ndarray.tolist, keras.ops.array, unaligned, lambda x: np.repeat(x, 2, 1)[:, ::2]]
    + [
        lambda x, dtype=dtype: x.astype(dtype)
        for dtype in ["?", "u1", "i1", "u2", "u4", "u8", "i8", "f2", "f8", ">f4", ">i4", "bfloat16"]
    ],
)
def test_any_layout_and_numeric_dtype(fast, x, convert):
    bits = (x > 0).astype("float32")
    assert_close(fast.predict(convert(bits), verbose=0), fast.predict(bits, verbose=0))


def test_weights_are_copied_both_ways(fast, x, y):
    given = [np.ones_like(weight) for weight in fast.get_weights()]
    fast.set_weights(given)
    given[0][:] = 5
    fast.get_weights()[0][:] = 7
    assert (fast.get_weights()[0] == 1).all()
    fast.fit(x, y, verbose=0)
    assert (given[1] == 1).all()
