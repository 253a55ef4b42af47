"""Iterables of batches: generators, lists, Keras's PyDataset, tf.data and PyTorch's DataLoader.

They are read on the thread that called `fit`, so Ctrl-C reaches one that blocks.
"""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from octavo import _core
from octavo._arrays import holds_arrays, is_array
from octavo._rows import RowReader


def is_batches(x: Any, y: Any) -> bool:
    """A list is one of batches if each item is a tuple or list with arrays. Others hold inputs or rows."""
    if isinstance(x, list | tuple):
        return (
            bool(x) and y is None and all(isinstance(item, tuple | list) and holds_arrays(item) for item in x)
        )
    if is_array(x) or isinstance(x, Mapping | str | bytes):
        return False
    return isinstance(x, Iterable) or is_py_dataset(x)


def is_py_dataset(x: Any) -> bool:
    return any(base.__name__ == "PyDataset" for base in type(x).__mro__)


def _count(source: Any) -> int | None:
    """None if it is unknown or infinite."""
    if is_py_dataset(source):
        count: int | None = source.num_batches
        return count
    try:
        return len(source)
    except TypeError:  # tf.data and DataLoader have a __len__ even where they cannot tell
        return None


def _read_py_dataset(dataset: Any, seed: int | None, has_begun: bool) -> Iterator[Any]:
    count = dataset.num_batches
    order: Iterable[int] = itertools.count() if count is None else range(count)
    if seed is not None and count is not None:
        order = random.Random(seed).sample(range(count), count)
    if not has_begun:
        dataset.on_epoch_begin()
    if dataset.workers > 1:
        yield from _read_ahead(dataset, order)
    else:
        yield from (dataset[index] for index in order)
    dataset.on_epoch_end()


def _read_ahead(dataset: Any, order: Iterable[int]) -> Iterator[Any]:
    pool = ThreadPoolExecutor(dataset.workers)
    pending: deque[Future[Any]] = deque()
    try:
        for index in order:
            pending.append(pool.submit(dataset.__getitem__, index))
            if len(pending) > dataset.max_queue_size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Batches:
    """Each pass iterates the source anew. An iterator goes on from where it is."""

    def __init__(self, source: Any, reader: RowReader, shuffle: bool = False):
        self._source, self._reader, self._shuffle = source, reader, shuffle
        self._has_ended = False
        self._batches_asked = 0  # with one that failed, whose error the library has yet to raise
        self._iterator = source  # without the batch that `lasts_beyond` has looked at
        self.count = _count(source)
        # ImageDataGenerator's iterators are PyDatasets too, and as such they start again.
        self.is_iterator = isinstance(source, Iterator) and not is_py_dataset(source)

    def data(self, most_batches: int | None = None, steered: bool = False) -> _core.Data:
        """If callbacks have `steered` the source, the batch that `fit` read before they ran is read again."""
        last_seed: int | None = None

        def start(seed: int) -> Callable[[], _core.Data | None]:
            nonlocal last_seed
            has_begun, last_seed = seed == last_seed, seed  # each pass has a seed of its own
            batches = itertools.islice(self._read(seed, has_begun), most_batches)
            return lambda: next(batches, None)

        count = min(filter(None, (self.count, most_batches)), default=self.count)
        reader, restarts = self._reader, steered and not self.is_iterator
        return _core.Data.from_batches(reader.model, start, count, reader.with_targets, restarts)

    def lasts_beyond(self, batches: int) -> bool:
        """Whether an iterator has more than so many in all."""
        if self._batches_asked > batches:
            return True
        following = list(itertools.islice(self._source, 1))
        self._source = itertools.chain(following, self._iterator)
        return bool(following)

    def _read(self, seed: int, has_begun: bool) -> Iterator[_core.Data]:
        if self._has_ended:
            raise ValueError(
                "the iterator of batches has run out; make it yield enough for every epoch, "
                "or pass a list or an object whose __iter__ starts again"
            )
        source = self._source
        if is_py_dataset(source):
            source = _read_py_dataset(source, seed if self._shuffle else None, has_begun)
        self._batches_asked += 1
        for batch in source:
            parts = batch if isinstance(batch, tuple | list) else (batch,)
            if not 1 <= len(parts) <= 3:
                raise ValueError(
                    f"a batch must be x, (x,), (x, y) or (x, y, sample_weight), not {len(parts)} parts"
                )
            # The library reads ahead, and a generator may fill the same buffer again.
            yield self._reader.read(*parts).copy().data()
            self._batches_asked += 1
        self._batches_asked -= 1
        self._has_ended = self.is_iterator
