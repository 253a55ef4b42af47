import itertools

import keras
import numpy as np
import octavo
import pytest
from support import IN_ORDER, assert_close, batches_of, with_peers


class Slices(keras.utils.PyDataset):
    def __init__(self, batches, **options):
        super().__init__(**options)
        self.batches, self.read, self.passes = batches, [], 0

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        self.read.append(index)
        return self.batches[index]

    def on_epoch_end(self):
        self.passes += 1


class Unsized:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        yield from self.batches


def tf_data(x, y):
    import tensorflow as tf

    return tf.data.Dataset.from_tensor_slices((x, y)).batch(16).prefetch(2)


def data_loader(x, y, **options):
    import torch

    rows = torch.utils.data.TensorDataset(torch.tensor(x), torch.tensor(y))
    return torch.utils.data.DataLoader(rows, batch_size=16, **options)


SOURCES = {
    "list": lambda x, y: batches_of(x, y, size=16),
    "unsized": lambda x, y: Unsized(batches_of(x, y, size=16)),
    "PyDataset": lambda x, y: Slices(batches_of(x, y, size=16)),
    "PyDataset with workers": lambda x, y: Slices(batches_of(x, y, size=16), workers=2, max_queue_size=2),
    "tf.data": tf_data,
    "tf.data of unknown length": lambda x, y: tf_data(x, y).filter(lambda x, y: True),
    "DataLoader": data_loader,
    "DataLoader with workers": lambda x, y: data_loader(x, y, num_workers=1),
}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", with_peers(SOURCES, "tf.data", "DataLoader"))
def test_batches_give_what_arrays_give(model, fast, x, y, name):
    source, other = SOURCES[name], octavo.from_keras(model, device="cpu")
    ours = fast.fit(source(x, y), epochs=2, validation_data=source(-x, y), **IN_ORDER)
    expected = other.fit(x, y, batch_size=16, epochs=2, validation_data=(-x, y), **IN_ORDER)
    assert_close(ours.history, expected.history)
    assert_close(fast.evaluate(source(x, y), verbose=0), other.evaluate(x, y, verbose=0))
    assert_close(fast.predict(source(x, y), verbose=0), other.predict(x, verbose=0))


def test_a_generator_goes_on_from_epoch_to_epoch(model, fast, x, y):
    def forever():
        yield from itertools.cycle(batches_of(x, y, np.linspace(0, 1, 50, dtype="float32")))

    options = {"epochs": 3, "steps_per_epoch": 2, **IN_ORDER}
    assert_close(fast.fit(forever(), **options).history, model.fit(forever(), **options).history)
    assert_close(fast.predict(forever(), steps=2, verbose=0), model.predict(x[:20], verbose=0))


def test_batches_take_class_weights(model, fast, x, y):
    options = {"class_weight": {0: 2.0, 1: 0.5}, **IN_ORDER}
    assert_close(fast.fit(batches_of(x, y), **options).history, model.fit(x, y, 10, **options).history)


def test_a_generator_may_fill_one_buffer_again(model, fast, x, y):
    def refill():
        buffer = np.empty((10, 4), "float32")
        for rows, targets in batches_of(x, y):
            buffer[:] = rows
            yield buffer, targets

    stacking = octavo.from_keras(model, device="xla-cpu")  # it reads several batches for one launch
    assert_close(stacking.fit(refill(), **IN_ORDER).history, fast.fit(x, y, 10, **IN_ORDER).history)


def test_a_py_dataset_is_shuffled_for_each_epoch(fast, x, y):
    octavo.set_random_seed(0)
    dataset = Slices(batches_of(x, y, size=5))
    fast.fit(dataset, epochs=2, verbose=0)
    first, second = dataset.read[:10], dataset.read[10:]
    assert first != second and sorted(first) == sorted(second) == list(range(10))
    assert dataset.passes == 2


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict"])
def test_a_generators_exception_comes_out_as_itself(fast, x, y, method):
    error = LookupError("no such shard")

    def failing():
        yield x, y
        raise error

    with pytest.raises(LookupError) as caught:
        getattr(fast, method)(failing(), verbose=0)
    assert caught.value is error
    assert "failing" in [entry.name for entry in caught.traceback]


def test_an_iterator_that_cannot_last_is_refused(fast, x, y, tmp_path):
    batches = batches_of(x, y)
    with pytest.raises(ValueError, match="x is an iterator.*steps_per_epoch"):
        fast.fit(iter(batches), epochs=2)
    with pytest.raises(ValueError, match="validation_data is an iterator"):
        fast.fit(x, y, epochs=2, validation_data=iter(batches))
    with pytest.raises(ValueError, match="a resumed run"):
        fast.fit(iter(batches), checkpoint_dir=tmp_path)
    assert fast.optimizer.iterations == 0
    with pytest.raises(ValueError, match="validation_steps is 5, but"):
        fast.fit(x, y, epochs=3, validation_data=iter(batches), validation_steps=5, verbose=0)


@pytest.mark.parametrize(("steps", "epochs"), [(3, 2), (5, 1), (6, 1)])
def test_training_ends_with_a_warning_where_an_iterator_does(model, fast, x, y, steps, epochs):
    with pytest.warns(UserWarning, match="run out of batches"):
        history = fast.fit(iter(batches_of(x, y)), epochs=4, steps_per_epoch=steps, verbose=0)
    model.fit(x, y, 10, **IN_ORDER)
    assert len(history.epoch) == epochs
    assert_close(fast.get_weights(), model.get_weights())


def test_a_generator_that_fails_between_epochs_has_not_run_out(fast, x, y):
    def failing():
        yield from batches_of(x, y)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        fast.fit(failing(), epochs=2, steps_per_epoch=5, verbose=0)


def test_steps_beyond_the_data_are_left_out(model, fast, x, y):
    with pytest.warns(UserWarning, match="steps_per_epoch is 7, but the data has only 5"):
        history = fast.fit(x, y, 10, epochs=2, steps_per_epoch=7, **IN_ORDER)
    assert_close(history.history, model.fit(x, y, 10, epochs=2, **IN_ORDER).history)
    assert_close(
        fast.evaluate(iter(batches_of(x, y)), steps=7, verbose=0), fast.evaluate(x, y, 10, verbose=0)
    )


def test_an_iterable_that_shuffles_itself_resumes_and_says_so_each_time(fast, x, y, tmp_path, capsys):
    class Shuffling:
        def __iter__(self):
            for rows in np.split(random.permutation(len(x)), 5):
                yield x[rows], y[rows]

    random = np.random.default_rng(0)
    octavo.set_random_seed(1)
    for epochs in (1, 2, 2, 2):
        fast.fit(Shuffling(), epochs=epochs, checkpoint_dir=tmp_path, verbose=0)
    assert fast.optimizer.iterations == 10
    assert capsys.readouterr().err.count("resuming from") == 3


def test_a_py_dataset_that_is_an_iterator_too_starts_again(model, fast, x, y):
    class Flow(Slices):  # as ImageDataGenerator's are
        def __iter__(self):
            return self

        def __next__(self):
            return self[0]

    def history(trainer):
        training, validation = Flow(batches_of(x, y)), Flow(batches_of(x, y))
        return trainer.fit(training, epochs=3, validation_data=validation, **IN_ORDER).history

    assert_close(history(fast), history(model))


def test_callbacks_reach_the_first_batch(model, fast, x, y):
    class Staged(keras.utils.PyDataset):
        share, begun = 0, 0

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return x, y * self.share

        def on_epoch_begin(self):
            self.begun += 1

    def history(trainer, training, validation):
        def begin(epoch, logs):
            training.share = validation.share = 1 / (epoch + 1)

        callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=begin)]
        return trainer.fit(
            training, epochs=2, validation_data=validation, callbacks=callbacks, verbose=0
        ).history

    ours = Staged()
    assert_close(history(fast, ours, Staged()), history(model, Staged(), Staged()))
    assert ours.begun == 2
