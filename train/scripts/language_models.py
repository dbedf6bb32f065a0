"""Compares targeted masking's word gains with those from transformers. It downloads two models.

cargo build --release --examples
python train/scripts/language_models.py [WORD_GAINS_PROGRAM]
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

PROGRAM = Path(__file__).parents[2] / "target/release/examples/word_gains"
MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
TOLERANCE = 1e-4
ENGLISH_TEXTS = [
    [
        "I'd like a table at Mangiamo's.",
        "For how many?",
        "Mangiamo's can't seat 12 at 8:30, sorry!",
    ],
    ["The café sells crème brûlée.", "Is the crème brûlée any good? 😀"],
]
OTHER_TEXTS = [
    ["Ich möchte eine Salamipizza.", "Gern.", "Soll die Salamipizza groß sein?"],
    ["我想去北京旅游。", "北京有2个机场。"],
]
MODELS = {"distilbert/distilgpt2": ENGLISH_TEXTS, "FacebookAI/xlm-roberta-base": OTHER_TEXTS}


def compute_probabilities(
    model: Any, tokenizer: Any, context: list[str], tokens: list[int], masked: list[int]
) -> torch.Tensor:
    """Returns the probability of `tokens[index]` for each index in `masked`."""
    targets = [tokens[index] for index in masked]
    if model.config.model_type == "gpt2":
        # Appending a word makes the paragraph break tokenize as it does in running text.
        context_ids = tokenizer("".join(f"{text}\n\n" for text in context) + "A").input_ids[:-1]
        ids = [model.config.bos_token_id, *context_ids, *tokens]
    else:
        context_ids = tokenizer(" ".join(context)).input_ids[:-1]
        sentence_ids = [tokenizer.mask_token_id if i in masked else t for i, t in enumerate(tokens)]
        ids = [*context_ids, *sentence_ids, model.config.eos_token_id]
    positions = [len(context_ids) + index for index in masked]
    return model(torch.tensor([ids])).logits[0].softmax(-1)[positions, targets]


def compute_gains(model: Any, tokenizer: Any, passage: list[str], words: list[Any]) -> list[float]:
    """Returns the gain of each of `words`, which are byte ranges in the last sentence."""
    *context, sentence = passage
    encoded = tokenizer(sentence, add_special_tokens=False, return_offsets_mapping=True)
    spans = [[len(sentence[:index].encode()) for index in span] for span in encoded.offset_mapping]
    tokens = [{i for i, (a, b) in enumerate(spans) if a < w[1] and b > w[0]} for w in words]
    results = []
    for word_tokens in tokens:
        # Chinese characters that share a token are masked together.
        masked = sorted(word_tokens.union(*(other for other in tokens if other & word_tokens)))
        with_context, without_context = (
            compute_probabilities(model, tokenizer, sentences, encoded.input_ids, masked)
            for sentences in (context, [])
        )
        gains = with_context - without_context
        results.append(max(float(gains[masked.index(index)]) for index in word_tokens))
    return results


def main() -> None:
    torch.set_grad_enabled(False)
    program = sys.argv[1] if len(sys.argv) > 1 else str(PROGRAM)
    for name, passages in MODELS.items():
        paths = [Path(hf_hub_download(name, file)) for file in MODEL_FILES]
        directory = str(paths[0].parent)
        lines = "".join(json.dumps(passage) + "\n" for passage in passages)
        output = subprocess.check_output([program, directory], input=lines, text=True)
        loader = AutoModelForCausalLM if "gpt2" in name else AutoModelForMaskedLM
        model, tokenizer = loader.from_pretrained(directory), AutoTokenizer.from_pretrained(name)
        pairs: list[tuple[float, float]] = []
        for passage, line in zip(passages, output.splitlines(), strict=True):
            words = json.loads(line)
            expected = compute_gains(model, tokenizer, passage, words)
            pairs += zip([word[2] for word in words], expected, strict=True)
        error = max(abs(actual - reference) for actual, reference in pairs)
        max_gain = max(actual for actual, _ in pairs)
        print(f"{name}: {len(pairs)} words, max gain {max_gain:.2f}, max error {error:.1e}")
        if error > TOLERANCE or max_gain < 0.1:
            sys.exit(f"{name} differs from transformers: {pairs}")


if __name__ == "__main__":
    main()
