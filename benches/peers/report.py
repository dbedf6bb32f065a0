"""Rewrite the tables of a page, and draw its chart, from the output of benches/compare.

usage: report.py RESULTS.json PAGE.md
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

MODEL_NAMES = {"starter": "Starter", "standin": "Base model"}
SYSTEMS = {
    "q4": ("sidetalk, 4 bits", "#1b6ec2"),
    "q8": ("sidetalk, 8 bits", "#74aee6"),
    "onnxruntime": ("ONNX Runtime, 8 bits, matmuls only", "#7d7d7d"),
    "ctranslate2": ("CTranslate2, 8 bits", "#bdbdbd"),
}


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    return "".join(f"{line}\n" for line in lines)


def format_speedup(times: dict[str, float], system: str, peer: str) -> str:
    return f"{times[peer] / times[system]:.1f}×" if {system, peer} <= times.keys() else ""


def format_trained_table(trained: dict[str, dict[str, dict[str, float]]]) -> str:
    header = ["Model", "Workload", "sidetalk q8, ms", "CTranslate2, ms", "Speedup"]
    rows = [
        [
            MODEL_NAMES[model],
            f"`{workload}`",
            *(f"{times[system]:.2f}" for system in ["q8", "ctranslate2"]),
            format_speedup(times, "q8", "ctranslate2"),
        ]
        for model, workloads in trained.items()
        for workload, times in workloads.items()
    ]
    return format_table(header, rows)


def format_shape_table(results: dict[str, Any]) -> str:
    header = ["Workload", "q4, ms", "q8, ms", "ONNX Runtime, ms", "CTranslate2, ms"]
    header += ["q4 against ONNX Runtime", "q8 against it", "q4 against CTranslate2"]
    pairs = [("q4", "onnxruntime"), ("q8", "onnxruntime"), ("q4", "ctranslate2")]
    workloads = {f"`{name}`": times for name, times in results["workloads"].items()}
    density = results["sparse"]["nonzero %"]["decoder"]
    workloads[f"`message`, shifted biases, {density:.0f}% nonzero"] = results["sparse"]["message"]
    workloads["Chat turn with two context turns"] = results["chat"]["ms"]
    rows = [
        [
            name,
            *(f"{times[system]:.0f}" if system in times else "" for system in SYSTEMS),
            *(format_speedup(times, *pair) for pair in pairs),
        ]
        for name, times in workloads.items()
    ]
    return format_table(header, rows)


def format_memory_table(memory: dict[str, dict[str, float]]) -> str:
    rows = [
        [kind.capitalize(), *(f"{sizes[kind]:.0f}" for sizes in memory.values())]
        for kind in ["private", "resident"]
    ]
    return format_table(["MB", *memory], rows)


def draw_chart(workloads: dict[str, dict[str, float]], chart: Path) -> None:
    labels, colors = zip(*SYSTEMS.values(), strict=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sidetalk"})
    figure, panels = plt.subplots(
        1, len(workloads), figsize=(10, 2.1), sharey=True, layout="constrained"
    )
    for panel, (name, times) in zip(panels, workloads.items(), strict=True):
        bars = panel.barh(labels, [times[system] for system in SYSTEMS], color=colors)
        panel.bar_label(bars, fmt="%.0f ms", padding=3)
        panel.set(title=name, xticks=[], xlim=(0, 1.5 * max(times.values())))
        panel.tick_params(left=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(chart, metadata={"Date": None, "Creator": None})


def main(results_path: Path, page: Path) -> None:
    results = json.loads(results_path.read_text())
    tables = [
        format_trained_table(results["trained"]),
        format_shape_table(results),
        format_memory_table(results["chat"]["memory"]),
    ]
    text = page.read_text(encoding="utf-8")
    text = re.sub(r"(?m)(^\|.*\n)+", lambda _: tables.pop(0), text, count=len(tables))
    page.write_text(text, encoding="utf-8")
    draw_chart(results["workloads"], page.with_suffix(".svg"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
