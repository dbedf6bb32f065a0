"""The sidetalk command, timed end to end through its standard input and output."""

import json
from dataclasses import dataclass
from pathlib import Path

from process import LineProcess
from text_generator import TextGenerator
from workloads import OUTPUT_TOKENS, Timer, Workload, measure_ms

FORCED_LENGTH = ["--min-tokens", str(OUTPUT_TOKENS), "--max-tokens", str(OUTPUT_TOKENS)]


@dataclass(frozen=True)
class Sidetalk:
    program: Path
    model: Path
    threads: int
    options: tuple[str, ...] = ()
    forces_length: bool = True

    def start_command(self, *arguments: str) -> LineProcess:
        common = ["--model", str(self.model), "--threads", str(self.threads), *self.options]
        limits = FORCED_LENGTH if self.forces_length else []
        return LineProcess([self.program, *arguments, *common, *limits])

    def start_translate(self, *arguments: str) -> LineProcess:
        return self.start_command("translate", "--from", "en", "--to", "de", *arguments)

    def make_timer(self, workload: Workload, generator: TextGenerator) -> Timer:
        process = self.start_translate("--raw", "--beam", str(workload.beam))

        def time_workload() -> float:
            lines = generator.generate_lines(workload.source_tokens, workload.messages)
            return measure_ms(lambda: process.send_lines(lines))

        return time_workload


class Chat:
    """A default `chat` process. Each timed turn has the same two context turns."""

    PREVIOUS_TURNS = (
        ("I bought a new lamp for the kitchen.", "Ich habe eine neue Lampe für die Küche gekauft."),
        ("It hangs over the table now.", "Sie hängt jetzt über dem Tisch."),
    )
    MESSAGE = "It is much brighter than the old one was."

    def __init__(self, sidetalk: Sidetalk) -> None:
        self.process = sidetalk.start_command("chat", "--force-context")
        self.turn_count = 0

    def time_turn(self) -> float:
        self.turn_count += 1
        turn = {"conversation": str(self.turn_count), "speaker": "a", "from": "en", "to": "de"}
        self.process.send_lines(
            [
                json.dumps(turn | {"text": text, "translation": translation})
                for text, translation in self.PREVIOUS_TURNS
            ]
        )
        responses: list[str] = []
        line = json.dumps(turn | {"text": self.MESSAGE})
        milliseconds = measure_ms(lambda: responses.extend(self.process.send_lines([line])))
        if len(json.loads(responses[0])["context"]) != len(self.PREVIOUS_TURNS):
            raise RuntimeError(f"the turn did not use both earlier turns: {responses[0]}")
        return milliseconds
