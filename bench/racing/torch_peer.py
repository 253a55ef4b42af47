"""A PyTorch training loop, eager or under torch.compile."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import nn

from racing.peer import MissingError
from racing.recipe import Layer, Recipe, read_recipe, recurrent_config


class Recurrent(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        config, kind = recurrent_config(layer), nn.GRU if layer.kind == "GRU" else nn.LSTM
        both_ways = layer.kind == "Bidirectional"
        self.cells = kind(layer.width, config["units"], batch_first=True, bidirectional=both_ways)
        self.gives_sequences = config["return_sequences"]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sequences, states = self.cells(x)
        last = states[0] if isinstance(states, tuple) else states
        return sequences if self.gives_sequences else last.transpose(0, 1).flatten(1)


class SelfAttention(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.heads, inner = layer.config["num_heads"], layer.config["num_heads"] * layer.config["key_dim"]
        self.project, self.combine = nn.Linear(layer.width, 3 * inner), nn.Linear(inner, layer.width)
        self.rate, self.is_causal = layer.config["dropout"], layer.is_causal

    def forward(self, x: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        rate = self.rate if self.training else 0.0
        attended = nn.functional.scaled_dot_product_attention(query, key, value, None, rate, self.is_causal)
        return self.combine(attended.transpose(1, 2).flatten(2))


class Apply(nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*inputs)


class Graph(nn.Module):
    def __init__(self, layers: list[Layer], is_bfloat16: bool) -> None:
        super().__init__()
        self.is_bfloat16 = is_bfloat16
        self.inputs = [layer.inputs for layer in layers]
        self.steps = nn.ModuleList(map(translate, layers))
        self.activations = nn.ModuleList(nn.Sequential(*activation(layer.activation)) for layer in layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        values = [x]
        with torch.autocast(x.device.type, torch.bfloat16) if self.is_bfloat16 else nullcontext():
            for inputs, step, activate in zip(self.inputs, self.steps, self.activations, strict=True):
                values.append(activate(step(*[values[i] for i in inputs])))
        return values[-1].float()


class FlattenChannelsLast(nn.Module):
    """Keras's order of features, which is also the order in memory, so nothing is copied."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def activation(name: str) -> list[nn.Module]:
    modules: dict[str, list[nn.Module]] = {
        "linear": [],
        "relu": [nn.ReLU(inplace=True)],
        "relu6": [nn.ReLU6(inplace=True)],
        "silu": [nn.SiLU(inplace=True)],
        "gelu": [nn.GELU()],
        "elu": [nn.ELU(inplace=True)],
        "sigmoid": [nn.Sigmoid()],
        "softmax": [nn.Softmax(-1)],
    }
    return modules[name]


def translate(layer: Layer) -> nn.Module:
    config = layer.config
    match layer.kind:
        case "Dense":
            return nn.Linear(layer.width, config["units"])
        case "Conv2D" | "DepthwiseConv2D":
            window, strides = tuple(config["kernel_size"]), tuple(config["strides"])
            # With a stride, Keras pads one side only. That shifts the windows, and changes no size.
            padding = (window[0] // 2, window[1] // 2) if config["padding"] == "same" else (0, 0)
            filters, groups = config.get("filters", layer.width), 1 if "filters" in config else layer.width
            return nn.Conv2d(layer.width, filters, window, strides, padding, 1, groups, config["use_bias"])
        case "Conv2DTranspose":
            return nn.ConvTranspose2d(
                layer.width, config["filters"], config["kernel_size"], config["strides"]
            )
        case "MaxPooling2D":
            margin = (config["pool_size"][0] - 1) // 2 if config["padding"] == "same" else 0
            return nn.MaxPool2d(tuple(config["pool_size"]), tuple(config["strides"]), margin)
        case "BatchNormalization":
            kind = nn.BatchNorm1d if layer.rank == 1 else nn.BatchNorm2d
            return kind(layer.width, config["epsilon"], 1 - config["momentum"])
        case "Dropout":
            return nn.Dropout(config["rate"])
        case "Embedding":
            return nn.Embedding(config["input_dim"], config["output_dim"])
        case "LSTM" | "GRU" | "Bidirectional":
            return Recurrent(layer)
        case "MultiHeadAttention":
            return SelfAttention(layer)
        case "LayerNormalization":
            return nn.LayerNorm(layer.width, config["epsilon"])
        case "ReLU" | "Activation":
            return nn.Identity()
        case "Add":
            return Apply(torch.add)
        case "Multiply":
            return Apply(torch.mul)
        case "Concatenate":
            return Apply(lambda *images: torch.cat(images, 1))
        case "GlobalAveragePooling1D":
            return Apply(lambda x: x.mean(1))
        case "GlobalAveragePooling2D":
            return nn.Sequential(
                nn.AdaptiveAvgPool2d(1), nn.Identity() if config["keepdims"] else nn.Flatten()
            )
        case "Flatten":
            return FlattenChannelsLast()
    raise ValueError(f"no PyTorch module for {layer.kind}")


def make_optimizer(recipe: Recipe, model: nn.Module) -> torch.optim.Optimizer:
    settings = recipe.settings
    rate, epsilon = settings["learning_rate"], settings["epsilon"]
    if recipe.optimizer == "RMSprop":
        return torch.optim.RMSprop(model.parameters(), rate, settings["rho"], epsilon)
    betas = settings["beta_1"], settings["beta_2"]
    return torch.optim.Adam(model.parameters(), rate, betas, epsilon, fused=True)


def channels_first(x: torch.Tensor) -> torch.Tensor:
    """Only the view changes: in memory the channels stay last."""
    return x.permute(0, 3, 1, 2) if x.ndim == 4 else x


class TorchPeer:
    def __init__(self, model: Path, device: str, compiled: bool) -> None:
        if device == "tpu" or (device == "gpu" and not torch.cuda.is_available()):
            raise MissingError(f"this PyTorch sees no {device.upper()}")
        torch.manual_seed(0)
        torch.set_flush_denormal(True)  # Octavo and XLA do; an LSTM's fading gradients are slow otherwise
        if device == "gpu":
            torch.set_float32_matmul_precision("high")  # TF32, which is the default of Octavo and JAX
            torch.backends.cudnn.benchmark = True
        self.version = f"torch {torch.__version__}"
        self.device = torch.device("cuda" if device == "gpu" else "cpu")
        self.prepare: Callable[[Any], Any] = torch.compile if compiled else lambda function: function
        self.recipe = read_recipe(model)
        self.model: Any = Graph(self.recipe.layers, self.recipe.is_bfloat16)
        self.model.to(self.device, memory_format=torch.channels_last)

    def train(self, x: Any, y: Any, batch_size: int, epochs: int, finished: Callable[[float], None]) -> None:
        inputs = torch.from_numpy(x).to(self.device)
        labels = torch.from_numpy(y).to(self.device, torch.float32 if self.recipe.binary else torch.int64)
        criterion = nn.BCEWithLogitsLoss() if self.recipe.binary else nn.CrossEntropyLoss()

        def loss_of_batch(batch: torch.Tensor, targets: torch.Tensor) -> Any:
            logits = self.model(channels_first(batch))
            if logits.ndim == 3:  # a class for each token
                logits, targets = logits.flatten(0, 1), targets.flatten()
            return criterion(logits, targets)

        loss_of = self.prepare(loss_of_batch)
        optimizer = make_optimizer(self.recipe, self.model)
        for _ in range(epochs):
            for rows in torch.randperm(len(inputs), device=self.device).split(batch_size):
                optimizer.zero_grad()
                loss = loss_of(inputs.index_select(0, rows), labels.index_select(0, rows))
                loss.backward()
                optimizer.step()
            finished(loss.item())  # the copy waits for all that is queued before it

    def predictor(self) -> Callable[[Any], Any]:
        model = self.prepare(nn.Sequential(self.model, *activation(self.recipe.head)).eval())

        def predict(x: Any) -> Any:
            with torch.inference_mode():
                return model(channels_first(torch.from_numpy(x).to(self.device))).cpu().numpy()

        return predict
