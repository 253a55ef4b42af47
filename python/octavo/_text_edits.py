"""Records a TextVectorization's own `standardize` function, if it is a chain of TensorFlow's string edits."""

from collections.abc import Callable
from typing import Any

import keras

_FORMAT = 1
_SUPPORTED = "tf.strings.lower, regex_replace, strip and join"


def serialize_with_edits(layer_name: str, standardize: Callable[[Any], Any]) -> dict[str, Any]:
    """Keras's own entry for the function, with a key more that Keras passes over."""
    try:
        edits = _edits_of(standardize)
    except Exception as error:  # it is the user's code, on a symbolic tensor
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"layer '{layer_name}': its standardize can use only {_SUPPORTED} ({cause}); "
            "apply it to the texts first, and pass standardize=None"
        ) from error
    entry: dict[str, Any] = keras.saving.serialize_keras_object(standardize)
    return entry | {"octavo": {"version": _FORMAT, "edits": edits}}


def _edits_of(standardize: Callable[[Any], Any]) -> list[dict[str, Any]]:
    import tensorflow as tf

    traced = tf.function(standardize, autograph=False).get_concrete_function(tf.TensorSpec([None], tf.string))
    (text,) = traced.outputs
    edits = []
    while text.op.type != "Placeholder":
        operands = [_constant(tf.get_static_value(operand)) for operand in text.op.inputs]
        if operands.count(None) != 1:
            raise ValueError(f"its {text.op.type} does not edit one text")
        if text.op.type != "Identity":
            edits.append(_edit(text.op, operands))
        text = text.op.inputs[operands.index(None)]
    return edits[::-1]


def _constant(value: Any) -> str | None:
    return None if value is None else bytes(value if isinstance(value, bytes) else value.item()).decode()


def _edit(op: Any, operands: list[Any]) -> dict[str, Any]:
    """`operands` has None for the text."""
    if op.type == "StringLower" and not op.get_attr("encoding"):
        return {"kind": "lower"}
    if op.type == "StringStrip":
        return {"kind": "strip"}
    if op.type == "StaticRegexReplace":
        pattern, rewrite = (op.get_attr(name).decode() for name in ("pattern", "rewrite"))
        return {
            "kind": "replace",
            "pattern": pattern,
            "rewrite": rewrite,
            "global": op.get_attr("replace_global"),
        }
    if op.type in ("StringJoin", "Add", "AddV2"):
        gap = op.get_attr("separator").decode() if op.type == "StringJoin" else ""
        place = operands.index(None)
        before, after = gap.join([*operands[:place], ""]), gap.join(["", *operands[place + 1 :]])
        return {"kind": "surround", "before": before, "after": after}
    raise ValueError(f"it uses {op.type}" + " with an encoding" * (op.type == "StringLower"))
