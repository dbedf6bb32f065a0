"""Convert a checkpoint of M2M100-418M's shape, and check the time, the memory and the sizes.

The calibrated conversions take minutes each, and run only with --calibrated.

usage: shape_418m.py BINARIES CHECKPOINT [--calibrated]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CTRANSLATE2_SCRIPT = """
import sys, time
from ctranslate2.converters import TransformersConverter
start = time.perf_counter()
TransformersConverter(sys.argv[1]).convert(sys.argv[2], quantization="int8")
print(time.perf_counter() - start)
"""
# The maximum size that calibrated q4 adds to round-to-nearest q4.
CALIBRATED_EXTRA_MB = 8.5
MAX_SECONDS = 600
MAX_MEMORY_MB = 4000


def main(binaries: Path, checkpoint: Path, work_dir: Path) -> bool:
    baseline = [sys.executable, "-c", CTRANSLATE2_SCRIPT, str(checkpoint), f"{work_dir}/ct2"]
    baseline_seconds = float(subprocess.check_output(baseline, text=True).split()[-1])
    print(f"CTranslate2, int8, without its imports: {baseline_seconds:.1f} s")
    uncalibrated = "--precision q4 --no-calibration"
    cases = [
        ("--precision q8", baseline_seconds, 600.0),
        (uncalibrated, baseline_seconds, 320 - CALIBRATED_EXTRA_MB),
        (uncalibrated + " --languages en,de,fr", baseline_seconds, 250 - CALIBRATED_EXTRA_MB),
    ]
    if "--calibrated" in sys.argv:
        cases += [("--precision q4", MAX_SECONDS, 320), ("--precision auto", MAX_SECONDS, 600)]

    def check_conversion(options: str, max_seconds: float, max_megabytes: float) -> bool:
        start, file = time.perf_counter(), work_dir / "model.gguf"
        command: list[Path | str] = [binaries / "sidetalk-quantize", checkpoint, file]
        _, status, usage = os.wait4(subprocess.Popen([*command, *options.split()]).pid, 0)
        seconds, size = time.perf_counter() - start, file.stat().st_size / 1e6
        memory = usage.ru_maxrss * 1024 / 1e6
        print(f"{options}: {seconds:.1f} s, {memory:.0f} MB of memory, a file of {size:.1f} MB")
        is_within_limits = (
            seconds <= max_seconds and memory <= MAX_MEMORY_MB and size <= max_megabytes
        )
        return status == 0 and is_within_limits

    return all([check_conversion(*case) for case in cases])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_dir:
        passed = main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temp_dir))
    sys.exit(0 if passed else "a conversion is too slow or too large")
