"""The sizes of the workloads. Their models are those of the examples with the same names, or save_model's."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class DenseData:
    """Seeded rows with no padding and no blank pixels, so that nothing is gained from the data's shape."""

    classes: int
    label: tuple[int, ...] = ()  # the shape of a row's labels
    vocabulary: int = 0  # for rows of tokens


@dataclass(frozen=True)
class Workload:
    name: str
    row: tuple[int, ...]
    batch_size: int
    steps: int  # in an epoch
    untimed_epochs: int = 1  # the first pays for compiling
    timed_epochs: int = 3
    is_example: bool = True
    is_bfloat16: bool = False
    dense_data: DenseData | None = None

    @property
    def epochs(self) -> int:
        return self.untimed_epochs + self.timed_epochs

    @property
    def takes_tokens(self) -> bool:
        return bool(self.dense_data.vocabulary) if self.dense_data else self.name.startswith("imdb")

    @property
    def program(self) -> str:
        return self.name if self.is_example else "save_model"

    def sized(self, device: str, quick: bool) -> "Workload":
        if quick:
            return replace(self, batch_size=8, steps=2, timed_epochs=1)
        # An accelerator needs longer epochs, or the wait at the end of each would be much of the time.
        return replace(self, steps=100) if device in ("gpu", "tpu") else self


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("imdb_lstm", (500,), batch_size=128, steps=20),
        Workload("mnist_mlp", (784,), batch_size=1200, steps=50),
        Workload("fashion_cnn", (28, 28, 1), batch_size=512, steps=2),
        Workload("mnist_cnn", (28, 28, 1), batch_size=200, steps=1),
        Workload("imdb_gru", (200,), batch_size=64, steps=10, is_example=False),
        Workload("imdb_bilstm", (200,), batch_size=32, steps=10, is_example=False),
        Workload("imdb_transformer", (200,), batch_size=32, steps=10, is_example=False),
        Workload("fashion_resnet", (28, 28, 1), batch_size=128, steps=5, is_example=False),
        Workload("fashion_depthwise", (28, 28, 1), batch_size=128, steps=4, is_example=False),
    )
}
WORKLOADS |= {
    name: Workload(name, row, batch_size, steps, is_example=False, dense_data=data)
    for name, row, batch_size, steps, data in (
        ("resnet50", (224, 224, 3), 16, 1, DenseData(100)),
        ("mobilenet_v2", (160, 160, 3), 32, 2, DenseData(100)),
        ("efficientnet_b0", (224, 224, 3), 16, 1, DenseData(100)),
        ("unet", (128, 128, 3), 8, 2, DenseData(3, label=(128, 128))),
        ("bert", (128,), 8, 1, DenseData(2, vocabulary=30_522)),
        ("gpt", (256,), 8, 2, DenseData(16_000, label=(256,), vocabulary=16_000)),
        ("lstm_forecast", (120, 14), 128, 8, DenseData(8)),
        ("table", (64,), 32, 1000, DenseData(4)),
    )
}
FLOAT32_WORKLOADS = list(WORKLOADS)
WORKLOADS |= {f"{name}_bf16": replace(workload, is_bfloat16=True) for name, workload in WORKLOADS.items()}
