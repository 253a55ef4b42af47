"""The vocabularies of Keras's lookup layers, which are neither weights nor, once adapted, in their config."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras


def lookup_layers(outer: Any) -> list[Any]:
    """TextVectorization has one inside it."""
    kinds = keras.layers.StringLookup, keras.layers.IntegerLookup
    return [layer for layer in outer._flatten_layers() if isinstance(layer, kinds)]


@contextmanager
def vocabularies_in_configs(outer: Any) -> Iterator[None]:
    """Each layer then writes its config as if it had been given the vocabulary that it now has."""
    given = [(vars(x), x.input_vocabulary, x.input_idf_weights) for x in lookup_layers(outer)]
    try:
        for layer in lookup_layers(outer):
            if layer.lookup_table.size() > 0:
                vars(layer).update(_as_arguments(layer))
        yield
    finally:
        for attributes, vocabulary, idf_weights in given:
            attributes.update(input_vocabulary=vocabulary, input_idf_weights=idf_weights)


def _as_arguments(layer: Any) -> dict[str, Any]:
    kind = str if layer.vocabulary_dtype == "string" else int
    tokens = layer.get_vocabulary()
    first = tokens.count(None)  # Keras cannot write special tokens that are None
    weights = (
        layer.idf_weights.numpy()[first : len(tokens)].tolist() if layer.output_mode == "tf_idf" else None
    )
    return {"input_vocabulary": [kind(token) for token in tokens[first:]], "input_idf_weights": weights}
