"""Check q4 and auto on a trained English-German checkpoint.

With --sweep, instead print the self-check's metrics and the chrF loss on the development splits
for increasing injected outliers. The self-check's limits are derived from this sweep.

usage: trained.py BINARIES CHECKPOINT DATA_DIR [--sweep]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
from safetensors.numpy import load_file, save_file

MAX_CHRF_LOSS = 0.5
MAX_DIVERGENCE_RATIO = 0.7
MAX_BITS = 5

WeightTransform = Callable[[dict[str, Any]], None]


def inject_outliers(factor: int) -> WeightTransform:
    """Scale one weight per block of every fc1 by `factor`, preserving the network's function."""

    def scale_weights(weights: dict[str, Any]) -> None:
        for name, tensor in weights.items():
            if "final_layer_norm" in name:
                tensor[::32] /= factor
            elif name.endswith("fc1.weight"):
                tensor[:, ::32] *= factor

    return scale_weights


@dataclass
class Harness:
    binaries: Path
    checkpoint: Path
    data: Path
    work_dir: Path

    def convert_model(
        self, name: str, options: str, transform: WeightTransform | None = None
    ) -> Path:
        directory, file = self.work_dir / name, self.work_dir / f"{name}.gguf"
        shutil.copytree(self.checkpoint, directory, copy_function=shutil.copyfile)
        directory.chmod(0o700)
        if transform:
            stored = load_file(directory / "model.safetensors")
            weights = {key: tensor.astype("float32") for key, tensor in stored.items()}
            transform(weights)
            save_file(weights, directory / "model.safetensors")
        command: list[Path | str] = [self.binaries / "sidetalk-quantize", directory, file]
        command += ["--trained-languages", "en,de", *options.split()]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return file

    def force_early_end(self, weights: dict[str, Any]) -> None:
        """Make the decoder emit the end token after each sentence, as sentence-level models do."""
        pieces = json.loads((self.checkpoint / "vocab.json").read_text(encoding="utf-8"))
        table = weights["model.shared.weight"].copy()
        table[[pieces["."], pieces["?"]]] = 30 * table[pieces["</s>"]]
        weights["model.decoder.embed_tokens.weight"] = table

    def measure_models(self, files: list[Path], *options: str) -> list[list[dict[str, Any]]]:
        """Return the metrics of each file on each dataset."""
        command: list[Path | str] = [self.binaries / "examples/closeness", self.data, *files]
        lines = subprocess.check_output([*command, *options], text=True).splitlines()
        return [[*map(json.loads, lines[index :: len(files)])] for index in range(len(files))]


def read_report(file: Path) -> Any:
    return json.loads(gguf.GGUFReader(file).fields["sidetalk.report"].contents())


def compute_mean_loss(expected: list[dict[str, Any]], actual: list[dict[str, Any]]) -> float:
    pairs = zip(expected, actual, strict=True)
    return float(sum(left["chrf"] - right["chrf"] for left, right in pairs) / len(expected))


def check_conditions(harness: Harness) -> list[str]:
    """Return the names of the conditions that fail."""
    files = [
        harness.convert_model("f32", "--precision f32"),
        harness.convert_model("plain", "--precision q4 --no-calibration"),
        harness.convert_model("q4", "--precision q4"),
        harness.convert_model("auto", ""),
        harness.convert_model("outliers-q4", "--precision q4", inject_outliers(32)),
        harness.convert_model("outliers-auto", "", inject_outliers(32)),
    ]
    results = harness.measure_models(files)
    expected, nearest, q4, auto, outliers_q4, outliers_auto = results
    for file, metrics in zip(files, results, strict=True):
        stored = read_report(file)
        print(file.stem, stored and f"{stored['bits_per_weight']:.2f} bits, {stored['overall']}")
        for row in metrics:
            print(
                "  {set}: chrF {chrf:.2f}, divergence {divergence:.4f}, {agreement:.1%}".format(
                    **row
                )
            )
    losses = [left["chrf"] - right["chrf"] for left, right in zip(expected, auto, strict=True)]
    ratios = [
        left["divergence"] / right["divergence"] for left, right in zip(q4, nearest, strict=True)
    ]
    bits = [read_report(file)["bits_per_weight"] for file in files[2:]]
    context = read_report(harness.convert_model("stopping", "", harness.force_early_end))["context"]
    print("a model that ends after each sentence:", context)
    conditions = {
        "q4 keeps chrF on average": compute_mean_loss(expected, q4) <= MAX_CHRF_LOSS,
        "q4 beats plain rounding": max(ratios) <= MAX_DIVERGENCE_RATIO,
        "q4 is small": bits[0] <= MAX_BITS,
        "auto keeps chrF on every set": read_report(files[3])["passed"]
        and max(losses) <= MAX_CHRF_LOSS,
        "outliers degrade q4": compute_mean_loss(expected, outliers_q4) > 4 * MAX_CHRF_LOSS,
        "the self-check detects outliers": not read_report(files[4])["passed"],
        "auto raises the precision": bits[3] > max(bits[1], MAX_BITS),
        "auto keeps chrF with outliers": compute_mean_loss(expected, outliers_auto)
        <= MAX_CHRF_LOSS,
        "harmful context is turned off": [trial["harms"] for trial in context] == [True, True],
    }
    return [name for name, passed in conditions.items() if not passed]


def run_sweep(harness: Harness) -> None:
    factors = [1, 4, 7, 10, 14]
    files = [
        harness.convert_model(str(factor), "--precision q4", inject_outliers(factor))
        for factor in factors
    ]
    models = [harness.convert_model("f32", "--precision f32"), *files]
    expected, *results = harness.measure_models(models, "--dev", "--every", "1000")
    for factor, file, metrics in zip(factors, files, results, strict=True):
        loss = compute_mean_loss(expected, metrics)
        print(f"outliers of {factor}: loses {loss:.2f}", read_report(file)["overall"])


if __name__ == "__main__":
    binaries, checkpoint, data = map(Path, sys.argv[1:4])
    with tempfile.TemporaryDirectory() as temp_dir:
        harness = Harness(binaries, checkpoint, data, Path(temp_dir))
        if "--sweep" in sys.argv:
            run_sweep(harness)
        elif failed := check_conditions(harness):
            sys.exit("failed: " + "; ".join(failed))
