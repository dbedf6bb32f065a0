"""Trained models on real text, text to text, against CTranslate2 with the same weights."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import sentencepiece
from ctranslate2_peer import CTranslate2
from sidetalk_peer import Sidetalk
from workloads import measure_medians, measure_ms

MESSAGE_COUNT = 40
SENTENCE_COUNT = 256
BATCH_SIZE = 32

Translate = Callable[[list[str]], list[str]]


@dataclass(frozen=True)
class TextWorkload:
    calls: list[list[str]]
    """The lines of each call. A call returns before the next one starts."""
    beam: int = 1


def read_chat_pairs(shared: Path) -> list[tuple[str, str]]:
    """Return evenly spaced English turns of BConTrasT's development split, with references."""
    dialogues = json.loads((shared / "data/bcontrast/dev.json").read_text(encoding="utf-8"))
    turns = [turn for turns in dialogues.values() for turn in turns if turn["speaker"] == "agent"]
    sample = turns[:: len(turns) // MESSAGE_COUNT][:MESSAGE_COUNT]
    return [(turn["source"], turn["target"]) for turn in sample]


def list_text_workloads(shared: Path) -> dict[str, TextWorkload]:
    messages = [[source] for source, _ in read_chat_pairs(shared)]
    flores = shared / "data/flores200-devtest/devtest/eng_Latn.devtest"
    sentences = flores.read_text(encoding="utf-8").splitlines()[:SENTENCE_COUNT]
    return {
        "message": TextWorkload(messages),
        "beam 4": TextWorkload(messages, beam=4),
        "flores": TextWorkload([sentences]),
    }


def compare_on_text(
    sidetalk: Sidetalk, peer: CTranslate2, checkpoint: Path, workload: TextWorkload, rounds: int
) -> dict[str, float]:
    """Return the milliseconds per line, and the percentage of lines that both translate alike."""
    tokenizer = sentencepiece.SentencePieceProcessor(
        model_file=str(checkpoint / "sentencepiece.bpe.model")
    )
    options = ["--beam", str(workload.beam), "--batch", str(BATCH_SIZE)]
    process = replace(sidetalk, forces_length=False).start_translate("--raw", *options)

    def translate_with_peer(lines: list[str]) -> list[str]:
        sources = tokenizer.encode(lines, out_type=str)
        return list(tokenizer.decode(peer.translate_batch(sources, workload.beam, BATCH_SIZE)))

    systems: dict[str, Translate] = {"q8": process.send_lines, "ctranslate2": translate_with_peer}
    outputs: dict[str, list[str]] = {}
    line_count = sum(map(len, workload.calls))

    def time_system(name: str) -> float:
        def translate_all() -> None:
            outputs[name] = [line for call in workload.calls for line in systems[name](call)]

        return measure_ms(translate_all) / line_count

    times = measure_medians({name: partial(time_system, name) for name in systems}, rounds)
    pairs = zip(*outputs.values(), strict=True)
    identical_count = sum(first.strip() == second.strip() for first, second in pairs)
    return times | {"identical %": 100 * identical_count / line_count}
