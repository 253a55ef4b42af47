"""One workload's model and data, and the measurements that each contestant makes on them."""

import json
import math
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from racing.peer import REPORT_PREFIX, MissingError
from racing.process import Finished, ProcessError, run
from racing.workloads import Workload

Figures = dict[str, Any]  # "seconds" is the one that is compared

BENCH = Path(__file__).resolve().parent.parent


def reports_of(process: Finished) -> list[Figures]:
    reports = [
        json.loads(line.removeprefix(REPORT_PREFIX)) | {"at": at}
        for at, line in process.lines
        if line.startswith(REPORT_PREFIX)
    ]
    if "missing" in reports[0]:
        raise MissingError(reports[0]["missing"])
    return reports


def run_module(
    module: str,
    arguments: Sequence[object],
    folder: Path,
    environment: dict[str, str],
    wait_for_turn: Callable[[], None] | None = None,
) -> Finished:
    path = os.pathsep.join(filter(None, [str(BENCH), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", module, *arguments]
    return run(command, folder, environment | {"PYTHONPATH": path}, wait_for_turn)


@dataclass(frozen=True)
class Heat:
    workload: Workload
    programs: Path
    folder: Path
    device: str
    wait_for_turn: Callable[[], None] | None = None

    @property
    def model(self) -> str:
        return f"{self.workload.name}.keras"

    def prepare(self, source: str) -> str:
        """Writes the data and has a program save its model. Returns where the data came from."""
        name, batch_size = self.workload.name, self.workload.batch_size
        origin = self.python("racing.data", name, batch_size * self.workload.steps, "data.npz", source)
        flags = ["--data", "data.npz", "--rows", batch_size, "--epochs", 1, "--device", "cpu"]
        run(
            [self.programs / self.workload.program, *(flags if self.workload.is_example else [name])],
            self.folder,
        )
        if self.workload.is_bfloat16:  # training is what saves a policy with the model
            flags = ["--data", "data.npz", "--steps-per-epoch", 1, "--batch-size", 8, "--device", "cpu"]
            command = [self.programs / "octavo", "train", self.model, "--precision", "mixed_bfloat16"]
            run([*command, *flags, "--out", "mixed.keras"], self.folder)
            (self.folder / "mixed.keras").replace(self.folder / self.model)
        return origin.last_line

    def step(self, contestant: str) -> Figures:
        if contestant == "octavo":
            process = self.octavo_train("--history", "history.json")
            history = json.loads((self.folder / "history.json").read_text())
            epochs, loss, version = history["seconds"], history["loss"][-1], self.octavo_version()
        else:
            process = self.peer(contestant, "train", self.workload.batch_size, self.workload.epochs)
            reports = reports_of(process)
            epochs, loss, version = (
                [r["seconds"] for r in reports],
                reports[-1]["loss"],
                reports[-1]["version"],
            )
        if loss is None or not math.isfinite(loss):
            raise ProcessError(f"training diverged: the loss is {loss}")
        timed = epochs[self.workload.untimed_epochs :]
        if self.wait_for_turn and sum(timed) > process.turn_seconds:  # it was stopped too late
            return replace(self, wait_for_turn=None).step(contestant)
        seconds = statistics.median(timed) / self.workload.steps
        return {
            "seconds": seconds,
            "peak_mib": process.peak_mib,
            "epochs": epochs,
            "loss": loss,
            "version": version,
        }

    def startup(self, contestant: str) -> Figures:
        """The workload has one epoch of one step here, so the epoch's report marks the end of that step."""
        cold = {
            "OCTAVO_CACHE_DIR": "off",
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "inductor"),
            "JAX_ENABLE_COMPILATION_CACHE": "false",
        }
        if contestant == "octavo":
            process = self.octavo_train(**cold)
            seconds = max(at for at, line in process.lines if "loss: " in line)
            version = self.octavo_version()
        else:
            process = self.peer(contestant, "train", self.workload.batch_size, 1, **cold)
            (report,) = reports_of(process)
            seconds, version = report["at"], report["version"]
        return {"seconds": seconds, "peak_mib": process.peak_mib, "version": version}

    def latency(self, contestant: str, duration: float) -> Figures:
        if contestant == "octavo":
            process = run(
                [self.programs / "latency", self.model, "data.npz", self.device, duration], self.folder
            )
            seconds, version = float(process.last_line) / 1e6, self.octavo_version()
        else:
            process = self.peer(contestant, "predict", duration)
            (report,) = reports_of(process)
            seconds, version = report["seconds"], report["version"]
        return {"seconds": seconds, "peak_mib": process.peak_mib, "version": version}

    def octavo_train(self, *flags: str, **environment: str) -> Finished:
        command = [self.programs / "octavo", "train", self.model, "--data", "data.npz", "--out", "out.keras"]
        command += ["--device", self.device, "--replicas", "1", "--seed", "0", *flags]
        sizes = ["--batch-size", self.workload.batch_size, "--epochs", self.workload.epochs]
        return run([*command, *sizes], self.folder, environment, self.wait_for_turn)

    def octavo_version(self) -> str:
        return run([self.programs / "octavo", "--version"], self.folder).lines[0][1]

    def peer(self, name: str, *task: object, **environment: str) -> Finished:
        if name == "jax" and self.workload.dense_data:
            raise MissingError("the plain JAX step is written for the small workloads alone")
        device = self.device.removeprefix("xla-")
        return self.python("racing.run_peer", name, device, self.model, "data.npz", *task, **environment)

    def python(self, module: str, *arguments: object, **environment: str) -> Finished:
        return run_module(module, arguments, self.folder, environment, self.wait_for_turn)
