"""The workloads and timing functions that all runtimes share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

OUTPUT_TOKENS = 16
MAX_REPEATED_MS = 400

Timer = Callable[[], float]
"""Runs a workload once, and returns its duration in milliseconds."""


@dataclass(frozen=True)
class Workload:
    source_tokens: int
    beam: int
    messages: int


WORKLOADS = {
    "message": Workload(16, 1, 1),
    "context": Workload(48, 1, 1),
    "beam": Workload(48, 5, 1),
    "bulk": Workload(16, 1, 32),
}


def measure_ms(operation: Callable[[], object]) -> float:
    start = time.perf_counter()
    operation()
    return (time.perf_counter() - start) * 1000


def measure_medians(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    """Interleave `timers`, so that changes in machine load affect all of them equally."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    durations: dict[str, float] = {}
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(0.1)  # let the previous runtime's threads stop spinning
            # A short run is repeated, so that it is timed with warm CPU caches.
            if not times[name] or durations[name] < MAX_REPEATED_MS:
                durations[name] = measure_ms(timer)
            times[name].append(timer())
    return {name: statistics.median(values) for name, values in times.items()}
