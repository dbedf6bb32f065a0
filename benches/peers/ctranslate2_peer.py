"""CTranslate2 at int8, timed end to end on tokens.

As a script, it loads a converted model, translates one message, and prints the time and memory.

usage: ctranslate2_peer.py MODEL_DIRECTORY THREADS PIECE...
"""

import json
import os
import sys
from pathlib import Path

import ctranslate2
from process import read_memory_mb
from workloads import OUTPUT_TOKENS, measure_ms

MAX_OUTPUT_TOKENS = 198
"""The limit of `sidetalk translate --raw`."""


class CTranslate2:
    def __init__(self, model_directory: Path, threads: int) -> None:
        self.translator = ctranslate2.Translator(
            str(model_directory), compute_type="int8", intra_threads=threads
        )

    def translate_batch(
        self, sources: list[list[str]], beam: int, batch_size: int
    ) -> list[list[str]]:
        """Translate English pieces into German. CTranslate2 sorts `sources` by length."""
        results = self.translator.translate_batch(
            [["__en__", *source, "</s>"] for source in sources],
            target_prefix=[["__de__"]] * len(sources),
            beam_size=beam,
            max_batch_size=batch_size,
            max_decoding_length=1 + MAX_OUTPUT_TOKENS,
        )
        return [result.hypotheses[0][1:] for result in results]

    def time_batch(
        self, sources: list[list[str]], beam: int = 1, prefix: tuple[str, ...] = ()
    ) -> float:
        target_tokens = ["__de__", *prefix]
        length = len(target_tokens) + OUTPUT_TOKENS
        return measure_ms(
            lambda: self.translator.translate_batch(
                [["__en__", *source, "</s>"] for source in sources],
                target_prefix=[target_tokens] * len(sources),
                beam_size=beam,
                min_decoding_length=length,
                max_decoding_length=length,
            )
        )


def main(model_directory: Path, threads: int, pieces: list[str]) -> None:
    baseline = read_memory_mb(os.getpid())  # excludes the interpreter's memory
    peers = []
    load_ms = measure_ms(lambda: peers.append(CTranslate2(model_directory, threads)))
    translate_ms = peers[0].time_batch([pieces])
    memory = {name: size - baseline[name] for name, size in read_memory_mb(os.getpid()).items()}
    print(json.dumps({"start_ms": load_ms + translate_ms, "memory": memory}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
