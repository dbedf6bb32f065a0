"""Compares the trainer with PyTorch and transformers: loss, gradients, scores and speed.

cargo build --release --bins --examples
python train/scripts/against_pytorch.py CHECKPOINT PAIRS.tsv [--speed]

The checkpoint must support English and German. Comparing values requires the K-to-K layout.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from transformers import M2M100ForConditionalGeneration, M2M100Tokenizer

BUILD_DIRECTORY = Path(__file__).parents[2] / "target/release"
TOLERANCE = 1e-3
MIN_SPEED_RATIO = 0.7
SMOOTHING, CONTEXT_DISCOUNT = 0.1, 0.25
PAD, END = 1, 2
BATCH_TOKENS, ACCUMULATION_STEPS, TIMED_UPDATES = 1024, 2, 6


@dataclass
class Example:
    source: list[int]
    target: list[int]
    context: range
    request: dict[str, Any]
    """The equivalent input line for `sidetalk score`."""

    def count_tokens(self) -> int:
        return max(len(self.source), len(self.target))

    def compute_weights(self, discount: float) -> list[float]:
        """Returns the loss weight of each predicted token. The language tag has weight 0."""
        return [
            0.0 if index < self.context.start else discount if index in self.context else 1.0
            for index in range(1, len(self.target))
        ]


Batch = list[Example]


def read_examples(checkpoint: Path, pairs: Path, separator: int) -> list[Example]:
    """Returns English-German examples. Every second one has the previous pair as context."""
    tokenizer = M2M100Tokenizer.from_pretrained(checkpoint)
    english, german = (tokenizer.get_lang_id(code) for code in ("en", "de"))
    lines = pairs.read_text(encoding="utf-8").splitlines()
    texts = [line.split("\t") for line in random.Random(0).choices(lines, k=3000)]
    encoded = [[tokenizer.encode(text, add_special_tokens=False) for text in row] for row in texts]
    examples = []
    for index, (source, target) in enumerate(encoded):
        context, prefix = ([*side, separator] if index % 2 else [] for side in encoded[index - 1])
        sides = [english, *context, *source, END], [END, german, *prefix, *target, END]
        request = {
            "from": "en",
            "to": "de",
            "context": [{"source": texts[index - 1][0], "target": texts[index - 1][1]}]
            * (index % 2),
            "source": texts[index][0],
            "targets": texts[index][1:],
        }
        examples.append(Example(*sides, range(2, 2 + len(prefix)), request))
    return examples


def make_batches(examples: list[Example]) -> list[Batch]:
    batches: list[Batch] = [[]]
    for example in examples:
        if sum(map(Example.count_tokens, batches[-1])) >= BATCH_TOKENS:
            batches.append([])
        batches[-1].append(example)
    return batches[:-1]


def pad_rows(rows: list[Any], padding_value: float) -> torch.Tensor:
    max_length = max(map(len, rows))
    return torch.tensor([row + [padding_value] * (max_length - len(row)) for row in rows])


def compute_losses(model: Any, batch: Batch, smoothing: float, discount: float) -> torch.Tensor:
    source = pad_rows([example.source for example in batch], PAD)
    target = pad_rows([example.target for example in batch], PAD)
    logits = model(
        source, attention_mask=source != PAD, decoder_input_ids=target[:, :-1], use_cache=False
    ).logits
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1), target[:, 1:].flatten(), label_smoothing=smoothing, reduction="none"
    )
    weights = pad_rows([example.compute_weights(discount) for example in batch], 0.0)
    return losses.view_as(weights) * weights


def compute_gradients(model: Any, batches: list[Batch]) -> float:
    label_count = sum(len(example.target) - 2 for batch in batches for example in batch)
    model.zero_grad()
    total = 0.0
    for batch in batches:
        loss = compute_losses(model, batch, SMOOTHING, CONTEXT_DISCOUNT).sum() / label_count
        torch.autograd.backward(loss)
        total += loss.item()
    return total


def run_trainer(
    checkpoint: Path, updates: list[list[Batch]], candle: bool = False, precision: str = "f32"
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    def encode_json(value: range | Example) -> Any:
        return (
            {"start": value.start, "end": value.stop} if isinstance(value, range) else vars(value)
        )

    job = {
        "checkpoint": str(checkpoint),
        "candle": candle,
        "precision": precision,
        "label_smoothing": SMOOTHING,
        "context_discount": CONTEXT_DISCOUNT,
        "updates": updates,
    }
    with tempfile.TemporaryDirectory() as directory:
        job_path, output = Path(directory, "job.json"), Path(directory, "output.safetensors")
        job_path.write_text(json.dumps(job, default=encode_json))
        subprocess.run([BUILD_DIRECTORY / "examples/oracle", job_path, output], check=True)
        with safe_open(output, "pt") as file:
            names = file.keys()
            gradients = {name: file.get_tensor(name) for name in names}
            return json.loads(file.metadata()["results"]), gradients


def score_with_runtime(checkpoint: Path, batch: Batch) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "model.gguf")
        subprocess.run(
            [BUILD_DIRECTORY / "sidetalk-quantize", checkpoint, file, "--precision=f32"], check=True
        )
        requests = "".join(json.dumps(example.request) + "\n" for example in batch).encode()
        responses = subprocess.check_output(
            [BUILD_DIRECTORY / "sidetalk", "score", "--model", file], input=requests
        )
    return torch.tensor([json.loads(line)["scores"][0] for line in responses.splitlines()])


def check_values(model: Any, checkpoint: Path, batch: Batch) -> bool:
    with torch.no_grad():
        scores = -compute_losses(model, batch, 0.0, 0.0).sum(1)
    loss = compute_gradients(model, [batch])
    expected = {name.removeprefix("model."): value.grad for name, value in model.named_parameters()}
    reference = score_with_runtime(checkpoint, batch)
    passed = True
    for kernels in ("cpu", "candle"):
        results, gradients = run_trainer(checkpoint, [[batch]], candle=kernels == "candle")
        assert gradients.keys() == expected.keys()
        errors = {}
        for name, gradient in expected.items():
            # A key bias shifts all scores of a query equally, so its exact gradient is zero.
            scale = expected[name.replace("k_proj.bias", "q_proj.bias")].norm()
            errors[name] = float((gradients[name] - gradient).norm() / scale)
        worst_name = max(errors, key=lambda name: errors[name])
        actual = torch.tensor(results["scores"])
        metrics = {
            "loss": abs(results["loss"] / loss - 1),
            f"worst of {len(errors)} gradients ({worst_name})": errors[worst_name],
            "scores": float((actual - scores).abs().max()),
            "the runtime's scores": float((actual - reference).abs().max()),
        }
        print(kernels, *(f"{name}: {error:.1e}" for name, error in metrics.items()), sep="; ")
        passed &= all(error <= TOLERANCE for error in [*metrics.values(), *errors.values()])
    return passed


def check_speed(model: Any, checkpoint: Path, examples: list[Example]) -> bool:
    # Sorting by length minimizes padding, which is the best case for PyTorch.
    batches = make_batches(sorted(examples, key=Example.count_tokens))
    sampled = iter(random.Random(0).sample(batches, ACCUMULATION_STEPS * (1 + TIMED_UPDATES)))
    updates = [[next(sampled) for _ in range(ACCUMULATION_STEPS)] for _ in range(1 + TIMED_UPDATES)]
    timed_batches = [batch for update in updates[1:] for batch in update]
    token_count = sum(len(example.target) - 2 for batch in timed_batches for example in batch)

    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, (0.9, 0.98), 1e-6, 0.0, fused=True)
    seconds = []
    for update in updates:
        start = time.perf_counter()
        compute_gradients(model, update)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    pytorch_speed = token_count / sum(seconds[1:])
    trainer_speed = token_count / float(run_trainer(checkpoint, updates)[0]["seconds"])
    ratio = trainer_speed / pytorch_speed
    print(f"f32 target tokens/s: {trainer_speed:.0f}, PyTorch {pytorch_speed:.0f}, {ratio=:.2f}")
    return ratio >= MIN_SPEED_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("pairs", type=Path, help="lines of English, tab, German")
    parser.add_argument("--speed", action="store_true", help="compare the speed instead")
    arguments = parser.parse_args()
    model = M2M100ForConditionalGeneration.from_pretrained(arguments.checkpoint, dtype="float32")
    examples = read_examples(arguments.checkpoint, arguments.pairs, model.config.vocab_size - 1)
    if arguments.speed:
        return not check_speed(model, arguments.checkpoint, examples)
    # For a ReLU input within rounding error of zero, two correct implementations may compute
    # different gradients. That fails only some batches, whereas a bug fails all of them.
    batches = (examples[start : start + 12] for start in range(0, 60, 12))
    return not any(check_values(model, arguments.checkpoint, batch) for batch in batches)


if __name__ == "__main__":
    sys.exit(main())
