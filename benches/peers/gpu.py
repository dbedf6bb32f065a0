"""Benchmark sidetalk's GPU placements against transformers and CTranslate2.

benches/gpu runs this.
"""

import argparse
import json
import statistics
import tempfile
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import torch
from sidetalk_peer import Sidetalk
from text_generator import TextGenerator
from transformers import AutoTokenizer, M2M100ForConditionalGeneration
from workloads import OUTPUT_TOKENS, WORKLOADS, Timer, Workload, measure_medians, measure_ms

PAUSED = "paused"
"""The `context` workload, with an idle period before each message, as in a chat."""

TARGET_TOKENS = OUTPUT_TOKENS + 1  # with the language tag


class Peer(ABC):
    """Text-to-text translation by another runtime, in f16 on a GPU."""

    def __init__(self, checkpoint: Path) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(checkpoint, src_lang="en")

    @abstractmethod
    def translate_lines(self, lines: list[str], beam: int) -> list[str]: ...

    def make_timer(self, workload: Workload, generator: TextGenerator) -> Timer:
        def time_workload() -> float:
            lines = generator.generate_lines(workload.source_tokens, workload.messages)
            return measure_ms(lambda: self.translate_lines(lines, workload.beam))

        return time_workload


class Transformers(Peer):
    def __init__(self, checkpoint: Path, device: str) -> None:
        super().__init__(checkpoint)
        self.device = device
        precision = torch.float32 if device == "cpu" else torch.float16
        model = M2M100ForConditionalGeneration.from_pretrained(checkpoint)
        self.model = model.to(device, precision).eval()

    def translate_lines(self, lines: list[str], beam: int) -> list[str]:
        with torch.inference_mode():
            outputs = self.model.generate(
                **self.tokenizer(lines, padding=True, return_tensors="pt").to(self.device),
                forced_bos_token_id=self.tokenizer.get_lang_id("de"),
                num_beams=beam,
                min_new_tokens=TARGET_TOKENS,
                max_new_tokens=TARGET_TOKENS,
            )
        return list(self.tokenizer.batch_decode(outputs.cpu(), skip_special_tokens=True))


class CTranslate2(Peer):
    def __init__(self, checkpoint: Path, device: str) -> None:
        import ctranslate2

        super().__init__(checkpoint)
        precision = "float32" if device == "cpu" else "float16"
        with tempfile.TemporaryDirectory() as directory:
            converter = ctranslate2.converters.TransformersConverter(str(checkpoint))
            converter.convert(directory, quantization=precision, force=True)
            self.translator = ctranslate2.Translator(directory, device, compute_type=precision)

    def translate_lines(self, lines: list[str], beam: int) -> list[str]:
        results = self.translator.translate_batch(
            [self.tokenizer.convert_ids_to_tokens(ids) for ids in self.tokenizer(lines).input_ids],
            target_prefix=[["__de__"]] * len(lines),
            beam_size=beam,
            min_decoding_length=TARGET_TOKENS,
            max_decoding_length=TARGET_TOKENS,
        )
        to_text = self.tokenizer.convert_tokens_to_string
        return [to_text(result.hypotheses[0][1:]) for result in results]


def measure_after_pauses(timers: dict[str, Timer], rounds: int, seconds: float) -> dict[str, float]:
    """Return median times. The systems share each pause, and take turns at running first."""
    names = list(timers)
    times: dict[str, list[float]] = {name: [] for name in names}
    for timer in timers.values():
        timer()
    for _ in range(rounds):
        time.sleep(seconds)
        for name in names:
            times[name].append(timers[name]())
        names.append(names.pop(0))
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    names = [*WORKLOADS, PAUSED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--sidetalk", type=Path, required=True)
    parser.add_argument("--models", type=Path, nargs="+", required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--peer-device", default="cuda")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--bulk", type=int, default=64, help="messages in the bulk workload")
    parser.add_argument("--pause", type=float, default=12, help="seconds before a paused message")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    bulk = replace(WORKLOADS["bulk"], messages=options.bulk)
    workloads = WORKLOADS | {"bulk": bulk, PAUSED: WORKLOADS["context"]}

    generator = TextGenerator(options.checkpoint)
    systems: dict[str, Sidetalk | Peer] = {
        "transformers": Transformers(options.checkpoint, options.peer_device)
    }
    if find_spec("ctranslate2"):
        systems["ctranslate2"] = CTranslate2(options.checkpoint, options.peer_device)
    for model in options.models:
        for placement in ("whole", "split"):
            arguments = ("--device", options.device, "--placement", placement, "--batch", "64")
            sidetalk = Sidetalk(options.sidetalk, model, torch.get_num_threads(), arguments)
            systems[f"{model.stem} {placement}"] = sidetalk
    results = {}
    for name in options.only:
        timers = {
            label: system.make_timer(workloads[name], generator)
            for label, system in systems.items()
        }
        if name == PAUSED:
            times = measure_after_pauses(timers, options.rounds, options.pause)
        else:
            times = measure_medians(timers, options.rounds)
        results[name] = {
            label: {"ms": round(ms, 1), "speed-up": round(times["transformers"] / ms, 2)}
            for label, ms in times.items()
        }
    print(json.dumps({options.device: results}, indent=1))


if __name__ == "__main__":
    main()
