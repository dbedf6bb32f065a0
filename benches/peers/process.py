"""Subprocess I/O and memory measurement."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


class LineProcess:
    """A subprocess that writes one output line for each input line."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def send_lines(self, lines: list[str]) -> list[str]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("".join(f"{line}\n" for line in lines))
        self.process.stdin.flush()
        responses = [self.process.stdout.readline() for _ in lines]
        if not all(responses):
            raise RuntimeError(f"{self.process.args!r} exited before it responded to every line")
        return responses


def read_memory_mb(pid: int) -> dict[str, float]:
    """The private and the resident memory of a process."""
    status = Path(f"/proc/{pid}/status").read_text()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    names = {"private": "RssAnon", "resident": "VmRSS"}
    return {name: int(fields[key].split()[0]) * 1024 / 1e6 for name, key in names.items()}
