"""Time the chat turns of a multi-encoder with three context turns and with none.

python benches/peers/multi_encoder.py BIN_DIRECTORY CHECKPOINT WORK_DIRECTORY

BIN_DIRECTORY contains a release build. The models get a context module and one training step,
and are cached in WORK_DIRECTORY.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from process import LineProcess
from sidetalk_peer import Sidetalk
from text_generator import TextGenerator
from workloads import measure_ms

TURNS = 3
TIMED_TURNS = 40
MAX_OVERHEAD_PERCENT = 15
RECIPE = """
output = "checkpoint"
model.base = {base}
context = {{ layout = "multi-encoder", turns = {turns} }}
corpora.chat = {{ format = "jsonl", path = "chat.jsonl" }}
stages = [{{ train = [{{ corpus = "chat" }}], steps = 1, batch_tokens = 16, rate = 1e-3 }}]
"""
SPEAKERS = [{"speaker": "a", "from": "en", "to": "de"}, {"speaker": "b", "from": "de", "to": "en"}]
# The speaker count, and whether each timed turn follows three restored, not yet encoded turns.
CHATS = {"one speaker": (1, False), "two speakers": (2, False), "after a restore": (2, True)}


def make_models(binaries: Path, base: Path, work_directory: Path) -> list[Path]:
    models = [work_directory / f"{precision}.gguf" for precision in ("q4", "q8")]
    if not all(model.exists() for model in models):
        turn = json.dumps(SPEAKERS[0] | {"text": "Hello.", "translation": "Hallo."})
        (work_directory / "chat.jsonl").write_text(f"{turn}\n{turn}\n")
        recipe = work_directory / "recipe.toml"
        recipe.write_text(RECIPE.format(base=json.dumps(str(base.resolve())), turns=TURNS))
        subprocess.run([binaries / "sidetalk-train", recipe], check=True)
        for model in models:
            arguments = [work_directory / "checkpoint", model, f"--precision={model.stem}"]
            arguments.append("--no-calibration")
            subprocess.run([str(binaries / "sidetalk-quantize"), *map(str, arguments)], check=True)
    return models


def time_turn(chat: LineProcess, turn: dict[str, str], translation: str) -> tuple[float, int]:
    """Return the milliseconds that `turn` takes, and the number of context turns that it used."""
    responses: list[str] = []
    milliseconds = measure_ms(lambda: responses.extend(chat.send_lines([json.dumps(turn)])))
    # Random weights cause warnings, which exclude a turn from context, so overwrite the result.
    chat.send_lines([json.dumps(turn | {"translation": translation})])
    return milliseconds, len(json.loads(responses[0])["context"])


def measure_chat(
    sidetalk: Sidetalk, generator: TextGenerator, speakers: int, restores: bool
) -> list[float]:
    """The median milliseconds without context and with it."""
    chats = {
        0: sidetalk.start_command("chat", "--context=none"),
        TURNS: sidetalk.start_command("chat"),
    }
    times: dict[int, list[float]] = {turns: [] for turns in chats}
    stride = TURNS + 1 if restores else 1
    for index in range(stride * (TURNS + TIMED_TURNS)):
        text, translation = (generator.generate_line(15).capitalize() + "." for _ in range(2))
        turn = SPEAKERS[index % speakers] | {"id": str(index), "text": text}
        for expected, chat in chats.items():
            if (index + 1) % stride:
                chat.send_lines([json.dumps(turn | {"translation": translation})])
                continue
            milliseconds, context_count = time_turn(chat, turn, translation)
            if context_count == expected:
                times[expected].append(milliseconds)
    return [statistics.median(times[turns][-TIMED_TURNS:]) for turns in chats]


def main(binaries: Path, base: Path, work_directory: Path) -> bool:
    generator, passed = TextGenerator(base), True
    for model in make_models(binaries, base, work_directory):
        for name, (speakers, restores) in CHATS.items():
            sidetalk = Sidetalk(binaries / "sidetalk", model, threads=2)
            baseline_ms, context_ms = measure_chat(sidetalk, generator, speakers, restores)
            overhead = 100 * (context_ms / baseline_ms - 1)
            print(
                f"{model.stem}, {name}: {baseline_ms:.1f} ms, {context_ms:.1f} ms, {overhead:+.1f}%"
            )
            passed &= restores or overhead <= MAX_OVERHEAD_PERCENT
    return passed


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
