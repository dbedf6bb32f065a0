"""Measures each format against plain text, at two sizes, and the refusal of zip bombs.

Usage: measure.py SIDETALK SENTENCES DIRECTORY. SENTENCES has one English sentence a line. The
documents are written to DIRECTORY on the first run.
"""

import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from writers import run_pandoc

PARAGRAPH_COUNTS = [100, 1000]
PARAGRAPHS_PER_SECTION = 10
EXTENSIONS = ["txt", "md", "html", "srt", "docx", "odt", "pptx", "epub"]


def write_documents(sentences: list[str], stem: Path) -> None:
    """Writes `sentences` in each format, with a section or a slide for every few of them."""
    markdown, cues = "", ""
    for index, sentence in enumerate(sentences):
        markdown += f"{'# ' * (index % PARAGRAPHS_PER_SECTION == 0)}{sentence}\n\n"
        cues += f"{index + 1}\n00:00:01,000 --> 00:00:02,000\n{sentence}\n\n"
    stem.with_suffix(".txt").write_text("\n\n".join(sentences))
    stem.with_suffix(".srt").write_text(cues)
    stem.with_suffix(".md").write_text(markdown)
    for extension in ["html", "docx", "odt", "pptx", "epub"]:
        run_pandoc(stem.with_suffix(".md"), stem.with_suffix(f".{extension}"))


def write_bombs(honest: Path, forged: Path) -> None:
    """Writes an entry of 1 GiB, once with its true size and once with a declared size of 15 MB."""
    with ZipFile(honest, "w", ZIP_DEFLATED) as bomb, bomb.open("word/document.xml", "w") as entry:
        for _ in range(1024):
            entry.write(b" " * (1 << 20))
    sizes = [struct.pack("<I", size) for size in (1 << 30, 15_000_000)]
    forged.write_bytes(honest.read_bytes().replace(sizes[0], sizes[1]))


def measure_translation(sidetalk: str, path: Path) -> tuple[float, float, int]:
    """Returns the seconds, the peak resident megabytes and the exit status."""
    command = [sidetalk, "translate", "--to", "de", "--input", str(path), "--output", os.devnull]
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    return time.monotonic() - start, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status)


def print_measurements(sidetalk: str, directory: Path) -> None:
    for count in PARAGRAPH_COUNTS:
        paths = [directory / f"{count}.{extension}" for extension in EXTENSIONS]
        rounds = [[measure_translation(sidetalk, path) for path in paths] for _ in range(3)]
        results = [min(runs) for runs in zip(*rounds, strict=True)]
        for path, (seconds, megabytes, status) in zip(paths, results, strict=True):
            assert status == 0, path
            ratio = seconds / results[0][0]
            print(f"{path.name:10} {seconds:6.2f} s {ratio:5.2f} x text {megabytes:5.0f} MB")
    for path in sorted(directory.glob("*-bomb.docx")):
        seconds, megabytes, status = measure_translation(sidetalk, path)
        assert status == 1, path
        print(f"{path.name} is refused in {seconds:.3f} s, with {megabytes:.0f} MB")


if __name__ == "__main__":
    program, corpus, output_directory = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if not output_directory.exists():
        output_directory.mkdir(parents=True)
        for size in PARAGRAPH_COUNTS:
            write_documents(corpus.read_text().splitlines()[:size], output_directory / str(size))
        write_bombs(output_directory / "honest-bomb.docx", output_directory / "forged-bomb.docx")
    print_measurements(program, output_directory)
