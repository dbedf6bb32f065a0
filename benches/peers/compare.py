"""Benchmark sidetalk against other runtimes, and print JSON. benches/compare runs this."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctranslate2_peer import CTranslate2
from matmul_peers import MatmulLowerBound, build_ggml_matmuls, build_onnx_matmuls
from models import STARTER, ModelCache
from process import read_memory_mb
from real_text import compare_on_text, list_text_workloads, read_chat_pairs
from sidetalk_peer import Chat, Sidetalk
from text_generator import TextGenerator
from workloads import WORKLOADS, Timer, Workload, measure_medians, measure_ms

THREADS = 2
PRECISIONS = ("q4", "q8")
MESSAGE = WORKLOADS["message"]
QUICK_SUITES = ["trained", "workloads", "sparse", "chat"]
SUITES = [*QUICK_SUITES, "ggml", "start", "threads", "scaling"]
# These limit CTranslate2 and its libraries. ONNX Runtime has no such setting.
AVX2_ENVIRONMENT = dict.fromkeys(
    ["CT2_FORCE_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA"], "AVX2"
)


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.checkpoint: Path = options.shape
        self.rounds: int = options.rounds or (3 if options.quick else 7)
        self.cache = ModelCache(options.cache, options.programs)
        self.generator = TextGenerator(self.checkpoint)
        self.ct2_model = self.cache.convert_for_ctranslate2(self.checkpoint)
        self.commands = {
            precision: self.create_command(
                self.cache.convert_for_sidetalk(self.checkpoint, precision)
            )
            for precision in PRECISIONS
        }

    def create_command(self, model: Path) -> Sidetalk:
        kernels = ("--kernels", self.options.kernels) if self.options.kernels else ()
        return Sidetalk(self.options.programs / "sidetalk", model, THREADS, kernels)

    def generate_source(self, workload: Workload) -> list[str]:
        return self.generator.encode_pieces(self.generator.generate_line(workload.source_tokens))

    def time_workloads(
        self,
        systems: dict[str, Callable[[Workload], Timer]],
        workloads: dict[str, Workload] = WORKLOADS,
    ) -> dict[str, object]:
        return {
            name: measure_medians(
                {system: make_timer(workload) for system, make_timer in systems.items()},
                self.rounds,
            )
            for name, workload in workloads.items()
        }

    def list_systems(
        self, commands: dict[str, Sidetalk], ct2_model: Path, density: float = 1.0
    ) -> dict[str, Callable[[Workload], Timer]]:
        """Return `commands`, ONNX Runtime's matmuls and CTranslate2, as timer factories."""
        peer = CTranslate2(ct2_model, THREADS)

        def make_peer_timer(workload: Workload) -> Timer:
            return lambda: peer.time_batch(
                [self.generate_source(workload) for _ in range(workload.messages)], workload.beam
            )

        build_matmuls = partial(build_onnx_matmuls, threads=THREADS, density=density)
        onnx = MatmulLowerBound(self.checkpoint, build_matmuls)
        systems: dict[str, Callable[[Workload], Timer]] = {
            name: partial(sidetalk.make_timer, generator=self.generator)
            for name, sidetalk in commands.items()
        }
        return systems | {"onnxruntime": onnx.make_timer, "ctranslate2": make_peer_timer}

    def measure_trained(self) -> object:
        """Milliseconds per line of real text, for the trained models at q8 and CTranslate2."""
        shared: Path = self.options.shared
        standin = shared / "standin"
        standin_model = self.cache.convert_for_sidetalk(standin, "q8", "--trained-languages=en,de")
        results = {}
        for checkpoint, model in [
            (self.cache.export_starter(shared), STARTER),
            (standin, standin_model),
        ]:
            peer = CTranslate2(self.cache.convert_for_ctranslate2(checkpoint), THREADS)
            results[checkpoint.name] = {
                name: compare_on_text(
                    self.create_command(model), peer, checkpoint, workload, self.rounds
                )
                for name, workload in list_text_workloads(shared).items()
            }
        return results

    def measure_workloads(self) -> object:
        """Milliseconds for each workload, against CTranslate2 and ONNX Runtime's matmuls."""
        return self.time_workloads(self.list_systems(self.commands, self.ct2_model))

    def measure_sparse(self) -> object:
        """Milliseconds for a message, with `fc1` biases that give the starter's ReLU sparsity."""
        starter = self.cache.export_starter(self.options.shared)
        density = self.cache.measure_density(starter, read_chat_pairs(self.options.shared))
        checkpoint = self.cache.create_sparse_checkpoint(self.checkpoint, density)
        commands = {"q4": self.create_command(self.cache.convert_for_sidetalk(checkpoint, "q4"))}
        ct2_model = self.cache.convert_for_ctranslate2(checkpoint)
        systems = self.list_systems(commands, ct2_model, density["decoder"])
        percentages = {stack: 100 * share for stack, share in density.items()}
        return {"nonzero %": percentages} | self.time_workloads(systems, {"message": MESSAGE})

    def measure_ggml(self) -> object:
        """Milliseconds for each workload with AVX2 alone, against ggml's matmuls."""
        systems: dict[str, Callable[[Workload], Timer]] = {}
        program = self.cache.build_ggml_program()
        for name, sidetalk in self.commands.items():
            avx2 = replace(sidetalk, options=("--kernels", "avx2"))
            build_matmuls = partial(
                build_ggml_matmuls, threads=THREADS, program=program, precision=name
            )
            systems[name] = partial(avx2.make_timer, generator=self.generator)
            systems[f"ggml {name}"] = MatmulLowerBound(self.checkpoint, build_matmuls).make_timer
        return self.time_workloads(systems)

    def measure_chat(self) -> object:
        """Milliseconds for a turn with two turns of context, and megabytes afterwards."""
        peer = CTranslate2(self.ct2_model, THREADS)
        texts, translations = zip(*Chat.PREVIOUS_TURNS, strict=True)
        source = self.generator.encode_pieces(" ".join([*texts, Chat.MESSAGE]))
        prefix = tuple(self.generator.encode_pieces(" ".join(translations)))
        chats = {name: Chat(sidetalk) for name, sidetalk in self.commands.items()}
        timers: dict[str, Timer] = {name: chat.time_turn for name, chat in chats.items()}
        timers["ctranslate2"] = lambda: peer.time_batch([source], prefix=prefix)
        times = measure_medians(timers, self.rounds)
        memory = {name: read_memory_mb(chat.process.process.pid) for name, chat in chats.items()}
        return {"ms": times, "memory": memory}

    def measure_start(self) -> object:
        """Milliseconds from the start of a process to its first translation."""
        script = Path(__file__).with_name("ctranslate2_peer.py")
        command = [sys.executable, str(script), str(self.ct2_model), str(THREADS)]
        runs = [
            json.loads(subprocess.check_output([*command, *self.generate_source(MESSAGE)]))
            for _ in range(5)
        ]

        def time_startup(sidetalk: Sidetalk) -> float:
            line = self.generator.generate_line(MESSAGE.source_tokens)
            return measure_ms(lambda: sidetalk.start_translate().send_lines([line]))

        timers: dict[str, Timer] = {
            name: partial(time_startup, sidetalk) for name, sidetalk in self.commands.items()
        }
        peer = {"ctranslate2": statistics.median(run["start_ms"] for run in runs)}
        return {
            "ms": measure_medians(timers, self.rounds) | peer,
            "ctranslate2 memory": runs[0]["memory"],
        }

    def measure_threads(self) -> object:
        """Milliseconds for a message at q4 on two cores, with and without a competing process."""
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[:2])
        timers = {
            f"{count} threads": replace(self.commands["q4"], threads=count).make_timer(
                MESSAGE, self.generator
            )
            for count in (1, 2, 8)
        }

        def time_with_busy_core() -> float:
            with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy_process:
                try:
                    return statistics.mean(timers["2 threads"]() for _ in range(4))
                finally:
                    busy_process.kill()

        times = measure_medians(
            timers | {"2 threads, a core busy": time_with_busy_core}, self.rounds
        )
        os.sched_setaffinity(0, cores)
        return times

    def measure_scaling(self) -> object:
        """Milliseconds of `translate` at q4 for longer messages, and for more lines."""
        process = self.commands["q4"].start_translate()

        def time_translation(lines: int, sentences: int) -> float:
            def generate_sentence() -> str:
                return self.generator.generate_line(MESSAGE.source_tokens).capitalize() + "."

            texts = [" ".join(generate_sentence() for _ in range(sentences)) for _ in range(lines)]
            return measure_ms(lambda: process.send_lines(texts))

        sizes = [(1, 1), (1, 10), (1, 100), (10, 1), (100, 1)]
        timers: dict[str, Timer] = {
            f"{lines} lines of {sentences} sentences": partial(time_translation, lines, sentences)
            for lines, sentences in sizes
        }
        return measure_medians(timers, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="has standin/ and data/")
    parser.add_argument("--shape", type=Path, required=True, help="the random checkpoint")
    parser.add_argument("--programs", type=Path, required=True, help="has the release binaries")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the converted models")
    parser.add_argument("--quick", action="store_true", help=f"3 rounds of {QUICK_SUITES}")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--only", nargs="+", choices=SUITES)
    parser.add_argument("--kernels", choices=["avx2"], help="also limits CTranslate2")
    options = parser.parse_args()
    if options.kernels:
        os.environ.update(AVX2_ENVIRONMENT)
    comparison = Comparison(options)
    suites = options.only or (QUICK_SUITES if options.quick else SUITES)
    results = json.dumps({name: getattr(comparison, f"measure_{name}")() for name in suites})
    print(json.dumps(json.loads(results, parse_float=lambda text: round(float(text), 2)), indent=1))


if __name__ == "__main__":
    main()
