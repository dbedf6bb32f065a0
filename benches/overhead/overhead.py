"""Prints the median latency of calls that need no inference, an upper bound on what a call adds."""

import statistics
import time
from collections.abc import Callable

import sidetalk

RUN_COUNT = 500
TEXT = "Das Zimmer ist heute frei."


def measure_call(call: Callable[[], object], idle_ms: int) -> float:
    if idle_ms:
        time.sleep(idle_ms / 1e3)
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    translator = sidetalk.Translator.starter()
    chat = translator.conversation()
    calls: dict[str, Callable[[], object]] = {
        "text": lambda: translator.translate(TEXT, "de", "de"),
        "message": lambda: chat.translate(sidetalk.Message("m1", "ana", TEXT, "de"), "de"),
    }
    for name, call in calls.items():
        for idle_ms in [0, 2]:
            median = statistics.median(measure_call(call, idle_ms) for _ in range(RUN_COUNT))
            print(f"Python, {name}, after {idle_ms} ms idle: {median:.3f} ms")


if __name__ == "__main__":
    main()
