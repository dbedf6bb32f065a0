"""Write the tiny checkpoint that the tests convert, and its reference outputs from transformers.

Its weights are random, and exact in f16 and bf16, so every storage format holds the same model.
Each format-N.gguf was converted from it, and must not change while that version is supported.

usage: make_fixtures.py OUT_DIR
"""

import argparse
import io
import json
import sys
from pathlib import Path

import sentencepiece
import torch
from transformers import M2M100Config, M2M100ForConditionalGeneration, M2M100Tokenizer

CORPUS = [
    "The lamp in the kitchen is broken, and the other lamps are not there.",
    "Die Lampe in der Küche ist kaputt, und die anderen Lampen sind nicht da.",
    "Is it broken? Can you help me with it? Thanks, that helps!",
    "Ist sie kaputt? Kannst du mir damit helfen? Danke, das hilft!",
    "Le café ferme à 18 heures... aaaa aaaaaa 生活 生活",
]
TEXTS = [
    *CORPUS,
    "",
    " \t  ",
    "  spaces \t between\u00a0and\u3000around  ",
    "cafe\u0301 Ku\u0308che \uff34\uff48\uff45 \ufb01n \u2026 \u2460 \u00a8",
    "zero\u200bwidth\u200d\ufeff con\x00tr\x07ol\x7f soft\u00adhyphen",
    "a aa aaa aaaaa aaaaaaa",
    "unknown \U0001f600\U0001f600 run \u03a9 \u03a9\u03a9 \u03a9a",
    "\u2581typed \u2581 marks\u2581",
    "the then",
]
# As in the real vocabulary, each of the two files has pieces that the other lacks.
ONLY_IN_SENTENCEPIECE = "\u2581the"
ONLY_IN_VOCABULARY = "\u03a9"


def make_tokenizer(directory: Path) -> M2M100Tokenizer:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=120,
        character_coverage=1.0,
        minloglevel=2,
    )
    (directory / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = [processor.id_to_piece(index) for index in range(3, len(processor))]
    pieces.remove(ONLY_IN_SENTENCEPIECE)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces), ONLY_IN_VOCABULARY]
    vocabulary = {piece: index for index, piece in enumerate(tokens)}
    (directory / "vocab.json").write_text(json.dumps(vocabulary) + "\n")
    return M2M100Tokenizer(
        str(directory / "vocab.json"), str(directory / "sentencepiece.bpe.model")
    )


def make_model(vocabulary_size: int) -> M2M100ForConditionalGeneration:
    torch.manual_seed(0)
    sizes = {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
    sizes |= {"decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 48}
    config = M2M100Config.from_dict({"vocab_size": vocabulary_size, "d_model": 32, **sizes})
    model = M2M100ForConditionalGeneration(config)
    for name, parameter in model.named_parameters():
        mean = 1.0 if name.endswith("norm.weight") else 0.0
        parameter.data = mean + torch.randint(-16, 17, parameter.shape) / 64
    return model.train(False)


def save_as_fairseq(
    model: M2M100ForConditionalGeneration, checkpoint: Path, output_directory: Path
) -> None:
    """Save in the formats of fairseq 0.10 and 0.12, including some training state."""
    output_directory.mkdir(exist_ok=True)
    pieces = list(json.loads((checkpoint / "vocab.json").read_text()))[4:]
    (output_directory / "dict.txt").write_text(
        "".join(f"{piece} 1\n" for piece in pieces), encoding="utf-8"
    )
    weights = model.model.state_dict()
    weights["decoder.output_projection.weight"] = weights.pop("shared.weight")
    for stack in ["encoder", "decoder"]:
        weights[f"{stack}.version"] = torch.tensor([3.0])
        weights[f"{stack}.embed_positions._float_tensor"] = torch.zeros(1)
    task = {"encoder_langtok": "src", "decoder_langtok": True, "langs": None}
    sizes = argparse.Namespace(
        activation_fn="relu",
        encoder_attention_heads=model.config.encoder_attention_heads,
        decoder_attention_heads=model.config.decoder_attention_heads,
        encoder_normalize_before=True,
        decoder_normalize_before=True,
        lr=[1e-4],
    )
    state = {"last_optimizer_state": {"step": torch.arange(3)}, "model": weights}
    legacy_state = {"args": argparse.Namespace(**vars(sizes), **task), **state}
    torch.save(legacy_state, output_directory / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(
        {"args": None, "cfg": {"model": sizes, "task": task}, **state}, output_directory / "zip.pt"
    )


def main(output_directory: Path) -> None:
    checkpoint, pickled = output_directory / "checkpoint", output_directory / "pickled"
    checkpoint.mkdir(parents=True, exist_ok=True)
    pickled.mkdir(exist_ok=True)
    tokenizer = make_tokenizer(checkpoint)
    model = make_model(tokenizer.vocab_size + 108)
    model.save_pretrained(checkpoint)
    (checkpoint / "generation_config.json").unlink()

    source = tokenizer(CORPUS[0], return_tensors="pt").input_ids
    target = [2, tokenizer.get_lang_id("de"), *tokenizer("Die Lampe").input_ids[1:-1]]
    logits = model(source, decoder_input_ids=torch.tensor([target])).logits[0, -1]
    expected = {
        "texts": [[text, tokenizer(text).input_ids] for text in TEXTS],
        "source": source[0].tolist(),
        "target": target,
        "logits": [round(logit, 5) for logit in logits.tolist()],
    }
    (output_directory / "expected.json").write_text(json.dumps(expected) + "\n")

    torch.save(model.half().state_dict(), pickled / "pytorch_model.bin")
    save_as_fairseq(model, checkpoint, output_directory / "fairseq")
    parameters = [*model.to(torch.bfloat16).named_parameters()]
    for index, protocol in enumerate([2, 4]):
        shard = dict(parameters[index::2])
        torch.save(shard, pickled / f"shard-{index}.bin", pickle_protocol=protocol)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
