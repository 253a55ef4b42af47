"""The vocabularies of Keras's lookup layers, which are neither weights nor, once adapted, in their config."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras

from octavo._text_edits import serialize_with_edits

_MOST_BYTES = 12 << 20  # a config may have 16 MB


def host_layers(outer: Any) -> list[Any]:
    names = "TextVectorization", "StringLookup", "IntegerLookup", "Hashing", "HashedCrossing"
    return [layer for layer in outer._flatten_layers() if type(layer).__name__ in names]


def lookup_layers(outer: Any) -> list[Any]:
    """TextVectorization has one inside it."""
    kinds = keras.layers.StringLookup, keras.layers.IntegerLookup
    return [layer for layer in outer._flatten_layers() if isinstance(layer, kinds)]


@contextmanager
def vocabularies_in_configs(outer: Any) -> Iterator[None]:
    """Each layer then writes its config as if it had been given the vocabulary that it now has.

    A TextVectorization also writes what its own `standardize` does.
    """
    with ExitStack() as patches:
        for layer in lookup_layers(outer):
            if layer.lookup_table.size() > 0:
                patches.enter_context(_with_attributes(layer, _as_arguments(layer)))
        for layer in outer._flatten_layers():
            if isinstance(layer, keras.layers.TextVectorization) and callable(layer._standardize):
                entry = serialize_with_edits(layer.name, layer._standardize)
                patches.enter_context(_with_attributes(layer, {"_standardize": entry}))
        yield


@contextmanager
def _with_attributes(layer: Any, values: dict[str, Any]) -> Iterator[None]:
    """It goes past the layer's `__setattr__`, which would track lists and dicts."""
    own = {name: vars(layer)[name] for name in values}
    vars(layer).update(values)
    try:
        yield
    finally:
        vars(layer).update(own)


def _as_arguments(layer: Any) -> dict[str, Any]:
    kind = str if layer.vocabulary_dtype == "string" else int
    tokens = layer.get_vocabulary()
    if sum(len(str(token)) + 4 for token in tokens) > _MOST_BYTES:
        raise ValueError(
            f"layer '{layer.name}' has {len(tokens):,} tokens, too many to copy; "
            "save the model, and read it with octavo.load_model"
        )
    first = tokens.count(None)  # Keras cannot write special tokens that are None
    weights = (
        layer.idf_weights.numpy()[first : len(tokens)].tolist() if layer.output_mode == "tf_idf" else None
    )
    return {"input_vocabulary": [kind(token) for token in tokens[first:]], "input_idf_weights": weights}
