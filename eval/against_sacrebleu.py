"""Compares `sidetalk eval text` with sacreBLEU on arbitrary text files.

cargo build --release
python eval/against_sacrebleu.py de=REFERENCES.de zh=REFERENCES.zh ...

Each file is the reference for a randomly perturbed copy of itself.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

SIDETALK = Path(__file__).parents[1] / "target/release/sidetalk"
TOLERANCE = 0.01
TOKENIZERS = {"zh": "zh"} | dict.fromkeys(["ja", "km", "lo", "my", "th"], "char")


def perturb_line(line: str, rng: random.Random) -> str:
    """Deletes, duplicates or punctuates up to five random substrings of `line`."""
    for _ in range(rng.randrange(6)):
        start = rng.randrange(len(line) + 1)
        end = start + rng.randrange(12)
        substring = line[start:end]
        replacement = rng.choice(["", substring * 2, f", {substring}.", f"1.5-{substring}&amp;"])
        line = line[:start] + replacement + line[end:]
    return line


def measure_max_difference(language: str, path: Path) -> float:
    rng = random.Random(0)
    references = path.read_text(encoding="utf-8").rstrip().split("\n")
    translations = [perturb_line(line, rng) for line in references]
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "translations.txt")
        output.write_text("\n".join(translations) + "\n", encoding="utf-8")
        command = [str(SIDETALK), "eval", "text", str(output), str(path), "--json"]
        actual = json.loads(subprocess.check_output([*command, "--to", language]))
    bleu = BLEU(tokenize=TOKENIZERS.get(language, "13a"))
    expected = {
        "bleu": bleu.corpus_score(translations, [references]).score,
        "chrf": CHRF().corpus_score(translations, [references]).score,
    }
    difference: float = max(abs(actual[name] - score) for name, score in expected.items())
    print(f"{language}: BLEU {actual['bleu']:.2f}, chrF {actual['chrf']:.2f}", end=", ")
    print(f"max difference {difference:.1e}")
    return difference


if __name__ == "__main__":
    files = [argument.split("=", 1) for argument in sys.argv[1:]]
    sys.exit(max(measure_max_difference(code, Path(path)) for code, path in files) > TOLERANCE)
