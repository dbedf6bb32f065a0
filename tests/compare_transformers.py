"""Convert checkpoints to f32, and compare token ids and logits with those of transformers.

usage: compare_transformers.py BINARIES FLORES_DIR CHECKPOINT...

BINARIES is target/release after `cargo build --release --bins --example logits`.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
import torch
from transformers import M2M100ForConditionalGeneration, M2M100Tokenizer

TOLERANCE = 1e-3
# Controls, accents, Hangul jamo, spaces and joiners, kana, full-width forms, emoji and ASCII.
UNICODE_RANGES = [
    *[(0x00, 0xFF), (0x300, 0x36F), (0x1100, 0x11FF), (0x2000, 0x206F), (0x2581, 0x2581)],
    *[(0x3000, 0x30FF), (0xFB00, 0xFFFF), (0x1F300, 0x1F64F), (0x61, 0x7A), (0x20, 0x20)],
]


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def generate_unicode_lines() -> list[str]:
    """Return random strings, and every code point as a word. Line feeds become tabs."""
    rng = random.Random(0)
    mixtures = [
        "".join(chr(rng.randint(*rng.choice(UNICODE_RANGES))) for _ in range(rng.randrange(30)))
        for _ in range(20_000)
    ]
    code_points = [*range(0xD800), *range(0xE000, 0x110000)]
    starts = range(0, len(code_points), 256)
    all_characters = [" ".join(map(chr, code_points[start : start + 256])) for start in starts]
    return [line.replace("\n", "\t") for line in [*mixtures, *all_characters, "ab" * 50_000]]


def run_command(command: list[Path | str], lines: list[str]) -> bytes:
    text = "".join(line + "\n" for line in lines).encode()
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout


def compare_token_ids(
    binaries: Path, model: Path, tokenizer: M2M100Tokenizer, lines: list[str]
) -> bool:
    command: list[Path | str] = [binaries / "sidetalk", "tokenize", "--lang", "en"]
    output = run_command([*command, "--model", model], lines)
    pairs = zip(lines, output.splitlines(), tokenizer(lines, verbose=False).input_ids, strict=True)
    mismatches = [line for line, actual, expected in pairs if json.loads(actual) != expected]
    print(f"  ids differ on {len(mismatches)} of {len(lines)} lines", *map(ascii, mismatches[:3]))
    return not mismatches


def compare_logits(binaries: Path, model: Path, checkpoint: Path, cases: list[list[int]]) -> bool:
    """Use each case as a source, with the next case as its forced target."""
    reference = M2M100ForConditionalGeneration.from_pretrained(checkpoint, dtype=torch.float32)
    pairs = [(source, [2, *target[:-1]]) for source, target in zip(cases, cases[1:], strict=False)]
    output = run_command([binaries / "examples" / "logits", model], [*map(json.dumps, pairs)])
    with torch.no_grad():
        expected = [
            reference(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0]
            for source, target in pairs
        ]
    difference = np.abs(np.frombuffer(output, "<f4") - torch.cat(expected).numpy().ravel()).max()
    print(f"  logits differ by at most {difference:.1e} at {sum(map(len, expected))} positions")
    return bool(difference <= TOLERANCE)


def compare_checkpoint(binaries: Path, flores: Path, checkpoint: Path, model: Path) -> bool:
    print(checkpoint.name)
    run_command([binaries / "sidetalk-quantize", checkpoint, model, "--precision", "f32"], [])
    print(f"  the gguf package reads {len(gguf.GGUFReader(model).tensors)} tensors")
    tokenizer = M2M100Tokenizer.from_pretrained(checkpoint)
    languages = [read_lines(path) for path in sorted(flores.glob("*.devtest"))]
    sentences = [lines[index] for index, lines in enumerate(languages[3:8])]
    long_text = " ".join(read_lines(flores / "eng_Latn.devtest")[:6])
    cases = tokenizer([long_text, *sentences, long_text]).input_ids
    results = [
        compare_token_ids(
            binaries, model, tokenizer, [line for lines in languages for line in lines]
        ),
        compare_token_ids(binaries, model, tokenizer, generate_unicode_lines()),
        compare_logits(binaries, model, checkpoint, cases),
    ]
    return all(results)


if __name__ == "__main__":
    binaries, flores, *checkpoints = map(Path, sys.argv[1:])
    if not checkpoints:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        model = Path(temporary_directory) / "model.gguf"
        passed = [compare_checkpoint(binaries, flores, path, model) for path in checkpoints]
    sys.exit(0 if all(passed) else "sidetalk and transformers disagree")
