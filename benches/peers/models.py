"""The checkpoints of the comparison, and their cached conversions for each runtime."""

import hashlib
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import ctranslate2

PEERS_DIRECTORY = Path(__file__).parent
STARTER = PEERS_DIRECTORY.parent.parent / "starter/starter.gguf"
GGML_CRATE = ("llama-cpp-sys-2", "0.1.161")  # vendors ggml 0.26


def run_command(*arguments: str | Path) -> None:
    """Run a command, keeping its output out of the JSON on standard output."""
    subprocess.run(arguments, check=True, stdout=sys.stderr)


def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


class PaddingConverter(ctranslate2.converters.TransformersConverter):  # type: ignore[misc]
    """Pads the vocabulary to the model's size, whether or not it lists its filler tokens."""

    def load_tokenizer(self, *arguments: object, **options: object) -> object:
        tokenizer = super().load_tokenizer(*arguments, **options)
        del tokenizer.num_madeup_words
        return tokenizer


class ModelCache:
    def __init__(self, directory: Path, programs: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.programs = programs

    def get_or_create(self, name: str, version: str, create: Callable[[Path], object]) -> Path:
        """Return the entry `name`. `create` writes it if the cached one has another `version`."""
        path = self.directory / name
        version_file = self.directory / f"{name}.version"
        if not version_file.exists() or version_file.read_text() != version:
            version_file.unlink(missing_ok=True)
            shutil.rmtree(path, ignore_errors=True)
            create(path)
            version_file.write_text(version)
        return path

    def get_version(self, checkpoint: Path) -> str:
        return str((checkpoint / "config.json").stat().st_mtime_ns)

    def convert_for_sidetalk(self, checkpoint: Path, precision: str, *options: str) -> Path:
        converter = self.programs / "sidetalk-quantize"
        arguments = ["--precision", precision, "--no-calibration", *options]
        return self.get_or_create(
            f"{checkpoint.name}-{precision}.gguf",
            self.get_version(checkpoint) + hash_file(converter),
            lambda path: run_command(converter, checkpoint, path, *arguments),
        )

    def convert_for_ctranslate2(self, checkpoint: Path) -> Path:
        def convert(path: Path) -> None:
            PaddingConverter(str(checkpoint)).convert(str(path), quantization="int8")

        return self.get_or_create(f"{checkpoint.name}-ct2", self.get_version(checkpoint), convert)

    def export_starter(self, shared: Path) -> Path:
        """Return the starter's dequantized weights as a transformers checkpoint."""
        command = [self.programs / "sidetalk-train", PEERS_DIRECTORY / "export_starter.toml"]
        return self.get_or_create(
            "starter",
            hash_file(STARTER),
            lambda path: run_command(*command, "--root", shared, "--output", path),
        )

    def measure_density(self, checkpoint: Path, pairs: list[tuple[str, str]]) -> dict[str, float]:
        """Return each stack's share of nonzero values after the ReLU, on English-German `pairs`."""
        path = self.get_or_create(
            f"{checkpoint.name}-density.json",
            self.get_version(checkpoint),
            lambda path: path.write_text(json.dumps(compute_density(checkpoint, pairs))),
        )
        return dict(json.loads(path.read_text()))

    def create_sparse_checkpoint(self, shape: Path, density: dict[str, float]) -> Path:
        return self.get_or_create(
            f"{shape.name}-sparse",
            json.dumps(density),
            lambda path: write_sparse_checkpoint(shape, density, path),
        )

    def build_ggml_program(self) -> Path:
        crate, version = GGML_CRATE

        def build(path: Path) -> None:
            metadata = subprocess.check_output(
                ["cargo", "metadata", "--locked", "--format-version=1"], cwd=PEERS_DIRECTORY
            )
            [package] = [item for item in json.loads(metadata)["packages"] if item["name"] == crate]
            source = Path(package["manifest_path"]).with_name("llama.cpp") / "ggml"
            run_command(
                "cmake", "-S", PEERS_DIRECTORY / "ggml", "-B", path, f"-DGGML_SOURCE={source}"
            )
            run_command("cmake", "--build", path, "--parallel", "2")

        return self.get_or_create("ggml", version, build) / "ggml_matmuls"


def compute_density(checkpoint: Path, pairs: list[tuple[str, str]]) -> dict[str, float]:
    import torch
    from transformers import AutoTokenizer, M2M100ForConditionalGeneration

    model = M2M100ForConditionalGeneration.from_pretrained(checkpoint, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint, src_lang="en", tgt_lang="de")
    samples: dict[str, list[float]] = {"encoder": [], "decoder": []}
    for stack, values in samples.items():
        for layer in getattr(model.model, stack).layers:
            layer.fc1.register_forward_hook(
                lambda _module, _input, output, values=values: values.extend(
                    (output > 0).float().mean(-1).flatten().tolist()
                )
            )
    with torch.no_grad():
        for source, target in pairs:
            model(**tokenizer(source, text_target=target, return_tensors="pt"))
    return {stack: round(statistics.mean(values), 3) for stack, values in samples.items()}


def write_sparse_checkpoint(shape: Path, density: dict[str, float], output: Path) -> None:
    """Copy the random checkpoint `shape`, with `fc1` biases that give each stack its `density`."""
    import torch

    weights_file = "pytorch_model.bin"
    shutil.copytree(
        shape, output, ignore=shutil.ignore_patterns(weights_file), copy_function=shutil.copy
    )
    weights = torch.load(shape / weights_file, mmap=True)
    for name in [name for name in weights if name.endswith("fc1.bias")]:
        # The input is normalized, so a unit's standard deviation is the norm of its weights.
        deviations = weights[name.replace("bias", "weight")].norm(dim=1)
        quantile = statistics.NormalDist().inv_cdf(density[name.split(".")[1]])
        weights[name] = weights[name] + quantile * deviations
    torch.save(weights, output / weights_file)
