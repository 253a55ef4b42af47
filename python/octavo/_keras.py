"""Everything that handles Keras's own objects. Models cross in files, which both sides read alike."""

import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from octavo import _core
from octavo._compile_config import serialize_arguments
from octavo._custom_code import has_custom_code
from octavo._unsaved import (
    require_compiled_optimizer,
    require_complete_config,
    require_default_epsilon,
    require_same_trainable,
)


def _compile_config(source: Any, outputs: Any) -> dict[str, Any]:
    if not getattr(source, "_compile_config", None):
        return {}
    require_compiled_optimizer(source)
    return serialize_arguments(source._compile_config.config, outputs)


def _write_archive(source: Any, config: dict[str, Any], traced: dict[str, Any] | None, path: Path) -> None:
    import keras

    weights = path.with_suffix(".weights.h5")
    source.save_weights(weights)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": keras.__version__}))
        archive.writestr("config.json", json.dumps(config))
        if traced:
            archive.writestr("octavo/traced.json", json.dumps(traced | {"architecture": config["config"]}))
        archive.write(weights, "model.weights.h5")


def require_keras_model(source: Any) -> None:
    if not any(
        base.__name__ == "Model" and base.__module__.startswith("keras.") for base in type(source).__mro__
    ):
        raise TypeError(f"from_keras needs a Keras 3 model, not {source!r}; load_model reads any saved model")


def needs_data(source: Any) -> bool:
    """Whether only a batch can tell the shapes and dtypes of the model's inputs."""
    from octavo._keras_internals import symbolic_inputs

    return not source.built or (has_custom_code(source) and symbolic_inputs(source) is None)


def copy_model(source: Any, compile: bool, device: str, replicas: int, rows: Any = None) -> _core.Model:
    """`rows` are a few of the inputs, in their structure, for a model that `needs_data`."""
    from octavo._keras_internals import serialize_architecture
    from octavo._tracing.check import require_same_prediction
    from octavo._tracing.model import trace_model

    if not source.built:
        source(rows)
    require_default_epsilon()
    traced = trace_model(source, rows) if has_custom_code(source) else None
    if traced is None:
        require_complete_config(source)
    outputs = [y["shape"] for y in traced.graphs["outputs"]] if traced else [y.shape for y in source.outputs]
    config = serialize_architecture(source)
    config["compile_config"] = _compile_config(source, outputs) if compile else {}
    with tempfile.TemporaryDirectory(prefix="octavo-") as folder:
        path = Path(folder, "model.keras")
        _write_archive(source, config, traced.graphs if traced else None, path)
        try:
            model = _core.load_model(str(path), compile, device, replicas)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), f"model '{source.name}'")) from None
    require_same_trainable(source, model)
    if traced:
        require_same_prediction(source, model, traced.example)
    if model.is_compiled():
        model.exclude_from_weight_decay(decay_exclusions(source.optimizer, source, model))
    return model


def decay_exclusions(optimizer: Any, source: Any, model: _core.Model) -> list[int]:
    """The indices of the weights. Keras neither saves them, nor has a public way to ask."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)  # of a LossScaleOptimizer
    keys = getattr(optimizer, "_exclude_from_weight_decay", None)
    pattern = getattr(optimizer, "_exclude_from_weight_decay_pattern", None)
    if keys and source is None:
        raise ValueError("a loaded model has no Keras variables; give exclude_from_weight_decay var_names")
    # Keras searches a weight's own name, such as "bias", and not its layer's.
    names = [weight.name().rpartition("/")[2] for weight in model.weights()]
    excluded = [i for i, name in enumerate(names) if pattern and pattern.search(name)]
    if keys:
        excluded += [i for i, weight in enumerate(source.weights) if optimizer._var_key(weight) in keys]
    return excluded


def _trainable_flags(source: Any) -> list[bool]:
    return [layer.trainable for layer in source._flatten_layers()]


class KerasOrigin:
    """The Keras model that an Octavo model was made from."""

    def __init__(self, source: Any):
        self.source = source
        self.compile_arguments: dict[str, Any] | None = None  # of a `compile` that it has not had yet
        self._optimizer: Any = getattr(source, "optimizer", None)
        self._flags = _trainable_flags(source)

    def prepare_compile(self, model: _core.Model) -> None:
        """Freezes and unfreezes the layers as the Keras model's now are."""
        require_default_epsilon()
        flags = _trainable_flags(self.source)
        if flags != self._flags:
            from octavo._keras_internals import serialize_architecture

            if has_custom_code(self.source):
                raise ValueError(
                    f"layers of model '{self.source.name}' were frozen or unfrozen after it was traced; "
                    "call sync_to_keras, compile the Keras model, and give that to from_keras again"
                )
            model.copy_trainable_flags(json.dumps(serialize_architecture(self.source)))
            self._flags = flags
        require_same_trainable(self.source, model)

    def update_from(self, model: _core.Model) -> None:
        source = self.source
        if not model.is_compiled():
            source.set_weights([weight.copy() for weight in model.get_weights()])
            for layer in source._flatten_layers():
                if type(layer).__name__ == "Normalization":  # it computes from a copy of its weights
                    layer.finalize_state()
            return
        if self.compile_arguments is not None:
            source.compile(**self.compile_arguments)
            self.compile_arguments, self._optimizer = None, source.optimizer
        if source.optimizer is not self._optimizer:
            raise ValueError(
                f"model '{source.name}' has been compiled again since from_keras, so the optimizer's state "
                "does not fit it; for the weights alone, call its set_weights with this model's get_weights()"
            )
        if model.optimizer().built() and not source.optimizer.built:
            source.optimizer.build(source.trainable_variables)
        with tempfile.TemporaryDirectory(prefix="octavo-") as folder:
            path = str(Path(folder, "model.weights.h5"))
            model.save_weights(path)
            source.load_weights(path)
