"""Trains a model of M2M100-418M's size for 20 steps within a memory limit, converts it and runs it.

cargo build --release --bins
python train/scripts/full_size.py CHECKPOINT BCONTRAST.json
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD_DIRECTORY = Path(__file__).parents[2] / "target/release"
# For each method: its `[model]` keys, and the limit on peak memory in gigabytes.
METHODS = {"LoRA": ("lora = { rank = 16, alpha = 32 }", 8), "full fine-tuning": ("", 16)}
RECIPE = """
output = "checkpoint"
[model]
base = {base}
{method}
[corpora.chats]
format = "bcontrast"
path = {chats}
[[stages]]
train = [{{ corpus = "chats" }}]
steps = 20
batch_tokens = 256
accumulate = 2
rate = 3e-5
"""


def check_method(name: str, base: str, chats: str, directory: Path) -> bool:
    method, max_gigabytes = METHODS[name]
    base, chats = (json.dumps(os.path.abspath(path)) for path in (base, chats))
    recipe, model = directory / "recipe.toml", directory / "model.gguf"
    recipe.write_text(RECIPE.format(base=base, method=method, chats=chats))
    start = time.perf_counter()
    trainer = subprocess.Popen([BUILD_DIRECTORY / "sidetalk-train", recipe])
    _, status, usage = os.wait4(trainer.pid, 0)
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    print(f"{name}: peak {gigabytes:.1f} GB, {time.perf_counter() - start:.0f} s", flush=True)
    if status != 0:
        return False
    quantizer, runtime = BUILD_DIRECTORY / "sidetalk-quantize", BUILD_DIRECTORY / "sidetalk"
    subprocess.run([quantizer, directory / "checkpoint", model, "--precision=q8"], check=True)
    options = ["--from=en", "--to=de", "--raw", "--max-tokens=8", f"--model={model}"]
    subprocess.run([str(runtime), "translate", *options, "Good morning."], check=True)
    return gigabytes <= max_gigabytes


if __name__ == "__main__":
    for name in METHODS:
        with tempfile.TemporaryDirectory() as directory:
            if not check_method(name, sys.argv[1], sys.argv[2], Path(directory)):
                sys.exit(1)
