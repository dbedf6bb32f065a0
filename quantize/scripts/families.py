"""Build a small random checkpoint of each family and variant, and compare `sidetalk score` at f32
with transformers and PEFT, each on its own token ids.

usage: families.py BINARIES
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import M2M100Config, M2M100ForConditionalGeneration, M2M100Tokenizer
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES, NllbTokenizer

TOLERANCE = 1e-3
FIXTURE_DIRECTORY = Path(__file__).parents[2] / "tests/data/checkpoint"
SOURCE = "Is the glamp in the kitchen broken? Ｔhanks…"
TARGETS = ["Die glamp in der Küche ist kaputt.", "Danke, das hilft!"]
END = 2

# Encodes a text as encoder input ids, or as the decoder labels that follow `END`.
Encode = Callable[[str], list[int]]


@dataclass
class Case:
    name: str
    path: Path
    model: Any
    source: Encode
    target: Encode
    # The number of leading target tags, which are forced and not scored.
    forced_count: int = 1


def create_random_model(vocabulary_size: int, **overrides: Any) -> Any:
    sizes = {"encoder_layers": 2, "encoder_attention_heads": 4, "encoder_ffn_dim": 96}
    sizes |= {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 64}
    config = M2M100Config.from_dict(
        {"vocab_size": vocabulary_size, "d_model": 64, **sizes, **overrides}
    )
    return perturb_weights(M2M100ForConditionalGeneration(config))


def perturb_weights(model: Any) -> Any:
    """Add noise: biases and adapters are zero-initialized, so ignoring them would go undetected."""
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model.train(False)


def load_m2m100_tokenizer() -> Any:
    return M2M100Tokenizer(
        str(FIXTURE_DIRECTORY / "vocab.json"), str(FIXTURE_DIRECTORY / "sentencepiece.bpe.model")
    )


def create_encoders(
    tokenizer: Any, source: str = "en", target: str = "de"
) -> tuple[Encode, Encode]:
    tokenizer.src_lang, tokenizer.tgt_lang = source, target
    return (
        lambda text: list(tokenizer(text).input_ids),
        lambda text: list(tokenizer(text_target=text).input_ids),
    )


def save_checkpoint(directory: Path, model: Any, tokenizer: Any, **options: Any) -> Path:
    model.save_pretrained(directory, **options)
    tokenizer.save_pretrained(directory)
    return directory


def load_case(name: str, directory: Path, tokenizer: Any) -> Case:
    model = M2M100ForConditionalGeneration.from_pretrained(directory, dtype=torch.float32)
    return Case(name, directory, model, *create_encoders(tokenizer))


def build_m2m100_cases(work_dir: Path) -> Iterator[Case]:
    tokenizer = load_m2m100_tokenizer()
    deep = create_random_model(229, encoder_layers=24, decoder_layers=24, encoder_ffn_dim=512)
    directory = save_checkpoint(work_dir / "deep", deep, tokenizer, max_shard_size="2MB")
    yield load_case("24 layers as in the 1.2B, in shards", directory, tokenizer)

    directory = save_checkpoint(
        work_dir / "untied", create_random_model(229, tie_word_embeddings=False), tokenizer
    )
    yield load_case("untied embeddings and output layer", directory, tokenizer)

    directory = save_checkpoint(work_dir / "positions", create_random_model(256), tokenizer)
    weights = load_file(directory / "model.safetensors")
    table = create_random_model(4).model.encoder.embed_positions.weights
    for stack in ["encoder", "decoder"]:
        weights[f"model.{stack}.embed_positions.weights"] = table.clone()
    save_file(weights, directory / "model.safetensors", {"format": "pt"})
    yield load_case("spare rows and stored position tables", directory, tokenizer)

    extended = load_m2m100_tokenizer()
    extended.add_tokens(["glamp", "Kü"])
    extended.add_special_tokens({"sep_token": "<sep>"})
    yield load_case(
        "added tokens",
        save_checkpoint(work_dir / "added", create_random_model(240), extended),
        extended,
    )

    small = create_random_model(229, encoder_layers=12, decoder_layers=3)
    directory = save_checkpoint(work_dir / "small", small, tokenizer)
    (directory / "tokenization_small100.py").touch()
    _, tagged = create_encoders(tokenizer)
    yield Case("SMaLL-100", directory, small, tagged, lambda text: tagged(text)[1:], forced_count=0)


def build_nllb_cases(work_dir: Path) -> Iterator[Case]:
    (work_dir / "pieces").mkdir()
    shutil.copy(FIXTURE_DIRECTORY / "sentencepiece.bpe.model", work_dir / "pieces")
    for legacy in [False, True]:
        tokenizer = NllbTokenizer.from_pretrained(
            work_dir / "pieces",
            legacy_behaviour=legacy,
            extra_special_tokens=FAIRSEQ_LANGUAGE_CODES,
        )
        model = create_random_model(len(tokenizer) + 2)
        directory = save_checkpoint(work_dir / f"nllb-{legacy}", model, tokenizer)
        source, target = create_encoders(tokenizer, "eng_Latn", "deu_Latn")
        if legacy:
            # Training moves the language tag from the end of the labels to the decoder's start.
            target = rotate_last_to_front(target)
        yield Case("NLLB" + " with legacy_behaviour" * legacy, directory, model, source, target)


def rotate_last_to_front(encode: Encode) -> Encode:
    return lambda text: encode(text)[-1:] + encode(text)[:-1]


def build_adapter_cases(work_dir: Path) -> Iterator[Case]:
    tokenizer = load_m2m100_tokenizer()
    base = save_checkpoint(work_dir / "base", create_random_model(229), tokenizer)
    variants: dict[str, dict[str, Any]] = {
        "LoRA": {"target_modules": ["q_proj", "v_proj"]},
        "rsLoRA with patterns and biases": {
            "target_modules": "all-linear",
            "use_rslora": True,
            "rank_pattern": {"fc1": 2},
            "alpha_pattern": {"layers.1.fc2": 3},
            "bias": "all",
        },
        "DoRA with a saved output layer": {
            "target_modules": ["k_proj", "fc2"],
            "use_dora": True,
            "modules_to_save": ["lm_head"],
        },
        "LoRA on the embeddings": {"target_modules": ["embed_tokens", "out_proj"]},
    }
    for index, (name, options) in enumerate(variants.items()):
        config = LoraConfig(r=4, lora_alpha=6, task_type="SEQ_2_SEQ_LM", **options)
        model = perturb_weights(
            get_peft_model(M2M100ForConditionalGeneration.from_pretrained(base), config)
        )
        model.save_pretrained(work_dir / f"adapter-{index}", safe_serialization=index % 2 == 0)
        yield Case(name, work_dir / f"adapter-{index}", model, *create_encoders(tokenizer))

    extended, model = load_m2m100_tokenizer(), M2M100ForConditionalGeneration.from_pretrained(base)
    extended.add_tokens(["glamp"])
    model.resize_token_embeddings(250, mean_resizing=False)
    model = perturb_weights(get_peft_model(model, LoraConfig(target_modules=["fc1"])))
    directory = save_checkpoint(
        work_dir / "adapter-grown", model, extended, save_embedding_layers=True
    )
    yield Case("LoRA with added tokens", directory, model, *create_encoders(extended))


def build_fairseq_cases(work_dir: Path) -> Iterator[Case]:
    tokenizer, model = load_m2m100_tokenizer(), create_random_model(229, tie_word_embeddings=False)
    for parameter in model.parameters():
        parameter.data = parameter.data.half().float()
    directory = work_dir / "fairseq"
    directory.mkdir()
    shutil.copy(FIXTURE_DIRECTORY / "sentencepiece.bpe.model", directory / "spm.128k.model")
    tokens = [*tokenizer.encoder, *tokenizer.lang_token_to_id, *(f"madeupword{n}" for n in "0123")]
    lines = "".join(f"{token} 1\n" for token in tokens[4:])
    (directory / "model_dict.128k.txt").write_text(lines, encoding="utf-8")
    weights = {name: tensor.half() for name, tensor in model.model.state_dict().items()}
    del weights["shared.weight"]
    weights["decoder.output_projection.weight"] = model.lm_head.weight.half()
    options = argparse.Namespace(encoder_attention_heads=4, decoder_attention_heads=2)
    state = {"args": options, "model": weights, "extra_state": {"loss": torch.ones(1).numpy()[0]}}
    for zipped in [False, True]:
        torch.save(state, directory / f"{zipped}.pt", _use_new_zipfile_serialization=zipped)
        name = "fairseq, untied, " + ("zip" if zipped else "legacy")
        yield Case(name, directory / f"{zipped}.pt", model, *create_encoders(tokenizer))


def compute_expected_score(case: Case, target: str) -> float:
    labels = case.target(target)
    inputs = {"input_ids": [case.source(SOURCE)], "decoder_input_ids": [[END, *labels[:-1]]]}
    logits = case.model(**{name: torch.tensor(ids) for name, ids in inputs.items()}).logits[0]
    return float(logits.log_softmax(-1)[range(len(labels)), labels][case.forced_count :].sum())


def check_case(binaries: Path, case: Case, file: Path) -> bool:
    convert: list[Path | str] = [binaries / "sidetalk-quantize", case.path, file]
    converted = subprocess.run([*convert, "--precision", "f32"], capture_output=True, text=True)
    if converted.returncode != 0:
        print(f"{case.name}: {converted.stderr}")
        return False
    request = json.dumps({"from": "en", "to": "de", "source": SOURCE, "targets": TARGETS})
    score: list[Path | str] = [binaries / "sidetalk", "score", "--model", file]
    scores = json.loads(subprocess.check_output(score, input=request, text=True))["scores"]
    pairs = zip(scores, TARGETS, strict=True)
    difference = max(abs(actual - compute_expected_score(case, target)) for actual, target in pairs)
    print(f"{case.name}: scores differ by at most {difference:.1e}")
    return bool(difference <= TOLERANCE)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as temp_dir:
        work_dir = Path(temp_dir)
        builders = [build_m2m100_cases, build_nllb_cases, build_adapter_cases, build_fairseq_cases]
        cases = (case for builder in builders for case in builder(work_dir))
        passed = [check_case(Path(sys.argv[1]), case, work_dir / "model.gguf") for case in cases]
    sys.exit(0 if all(passed) else "sidetalk and transformers disagree")
