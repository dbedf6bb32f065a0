"""Checks that oversized input is rejected within 1 GB of address space: limits.py SIDETALK"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from server_process import start_server

LIMITED_COMMAND = ["prlimit", "--as=1000000000", sys.argv[1]]
MEBIBYTE = 1 << 20


@contextmanager
def report_duration(name: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    seconds = time.monotonic() - start
    print(f"{name}: rejected in {seconds * 1000:.0f} ms")


def assert_rejected(arguments: str, path: Path, limit: str) -> None:
    command = [*LIMITED_COMMAND, *arguments.format(path).split(), "--model", "starter"]
    with report_duration(f"{command[3]} {path.name}"), path.open("rb") as lines:
        result = subprocess.run(command, stdin=lines, capture_output=True, text=True)
        assert result.returncode == 1 and limit in result.stderr, result.stderr


with tempfile.TemporaryDirectory() as directory:

    def write_file(file_name: str, content: str, size: int = 0) -> Path:
        path = Path(directory, file_name)
        with path.open("w") as stream:
            stream.truncate(max(size, stream.write(content)))
        return path

    translate = "translate --from en --to de"
    message = {"speaker": "ben", "text": "word " * MEBIBYTE, "to": "de"}
    command = translate + " --input {}"
    assert_rejected(command, write_file("2-GB.txt", "", 2 << 30), "64 MiB")
    assert_rejected(command, write_file("9-MB.md", "a\n" * 4_500_000), "8 MiB")
    assert_rejected(command, write_file("long-line.txt", "word " * 12_000_000), "1 MiB")
    assert_rejected(command, write_file("many-lines.txt", "a\n" * 30_000_000), "1000000")
    assert_rejected("chat", write_file("long-message", json.dumps(message)), str(MEBIBYTE))
    assert_rejected("chat", Path("/dev/zero"), "16 MiB")
    for command in [translate, translate + " --raw", "score", "tokenize --lang en"]:
        assert_rejected(command, write_file("long-line", "word " * 3_000_000), "1 MiB")
        assert_rejected(command, Path("/dev/zero"), "1 MiB")

with start_server(LIMITED_COMMAND) as server:
    for path, size, limit in [
        ("/translate", 2 * MEBIBYTE, MEBIBYTE),
        ("/translate", 50 * MEBIBYTE, 4 * MEBIBYTE),
        ("/translate_file", 65 * MEBIBYTE, 64 * MEBIBYTE),
        ("/chat", MEBIBYTE, 16 << 10),
    ]:
        fields = {"q": "a" * size, "source": "en", "target": "de"}
        with report_duration(f"{size // MEBIBYTE} MiB to {path}"):
            status, response = server.post_json(path, fields)
            assert status == 413 and str(limit) in response["error"], response
    assert server.post_json("/detect", {"q": "Hello"})[0] == 200
