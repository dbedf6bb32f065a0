"""Evaluate the converter's GPTQ quantization on facebook/bart-large-cnn, a trained model with
M2M100-418M's layer shapes. PyTorch runs the model, and the `quantize_matrices` example quantizes
every matrix to 4 bits. Calibration uses the built-in English text, and evaluation uses news.

usage: bart.py QUANTIZE_MATRICES_BINARY ENGLISH_NEWS_FILE
"""

import struct
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from transformers import AutoTokenizer, BartForConditionalGeneration

MODEL_NAME = "facebook/bart-large-cnn"
CALIBRATION = Path(__file__).parents[1] / "src/text/calibration.txt"
SENTENCES_PER_PASSAGE = 4
TEST_PASSAGE_COUNT = 10


def join_passages(lines: list[str]) -> list[str]:
    starts = range(0, len(lines), SENTENCES_PER_PASSAGE)
    return [" ".join(lines[start : start + SENTENCES_PER_PASSAGE]) for start in starts]


def run_model(model: Any, texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return decoder states and log-probabilities, with each text as both source and target."""
    tokenizer, states = AutoTokenizer.from_pretrained(MODEL_NAME), []
    for text in texts:
        ids = tokenizer(text, return_tensors="pt").input_ids
        states.append(model.model(ids).last_hidden_state[0])
    all_states = torch.cat(states)
    return all_states, (model.lm_head(all_states) + model.final_logits_bias).log_softmax(-1)


def quantize_nearest(weight: torch.Tensor) -> torch.Tensor:
    blocks = weight.reshape(-1, 32)
    scales = (blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8).half().float()
    levels = (blocks / scales).nan_to_num().round().clamp(-8, 7)
    return (levels * scales).reshape(weight.shape)


def quantize_gptq(
    pipes: tuple[IO[bytes], IO[bytes]], inputs: torch.Tensor, weight: torch.Tensor, is_tied: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    pipes[0].write(struct.pack("<4I", len(inputs), *weight.shape, is_tied))
    for matrix in [inputs, weight]:
        pipes[0].write(matrix.contiguous().numpy().data)
    pipes[0].flush()
    response = pipes[1].read(4 * (weight.numel() + len(weight)))
    values = torch.from_numpy(np.frombuffer(response, "<f4").copy())
    return values[: weight.numel()].reshape(weight.shape), values[weight.numel() :]


def main(binary: Path, news_path: Path) -> None:
    torch.set_grad_enabled(False)
    model = BartForConditionalGeneration.from_pretrained(MODEL_NAME, dtype=torch.float32)
    layers = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    tests = join_passages(news_path.read_text(encoding="utf-8").splitlines())[::7][
        :TEST_PASSAGE_COUNT
    ]
    _, expected = run_model(model, tests)

    activations: dict[Any, list[torch.Tensor]] = {layer: [] for layer in layers}
    hooks = [
        layer.register_forward_pre_hook(
            lambda module, inputs: activations[module].append(inputs[0])
        )
        for layer in layers
    ]
    english = CALIBRATION.read_text(encoding="utf-8").split("[de]")[0].splitlines()[1:]
    print(f"calibrating on {len(run_model(model, join_passages(english))[0])} tokens")
    for hook in hooks:
        hook.remove()

    def measure_divergence(name: str) -> float:
        _, actual = run_model(model, tests)
        divergence = float((expected.exp() * (expected - actual)).sum(-1).mean())
        agreement = float((expected.argmax(-1) == actual.argmax(-1)).float().mean())
        print(f"{name}: KL {divergence:.4f}, agreement {agreement:.1%} on {len(expected)} tokens")
        return divergence

    originals = [layer.weight.clone() for layer in layers]
    for layer in layers:
        layer.weight.copy_(quantize_nearest(layer.weight))
    baseline = measure_divergence("plain Q4_0")
    with subprocess.Popen([binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as quantizer:
        assert quantizer.stdin and quantizer.stdout
        for layer, weight in zip(layers, originals, strict=True):
            inputs = torch.cat([part.flatten(0, -2) for part in activations.pop(layer)])
            is_tied = layer is model.lm_head
            quantized, bias_correction = quantize_gptq(
                (quantizer.stdin, quantizer.stdout), inputs, weight, is_tied
            )
            layer.weight.copy_(quantized)
            if not is_tied:
                layer.bias += bias_correction
    ratio = measure_divergence("calibrated Q4_0") / baseline
    print(f"that is {ratio:.0%} of plain rounding's divergence")
    sys.exit(0 if ratio <= 0.7 else "the divergence ratio exceeds 0.7")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
