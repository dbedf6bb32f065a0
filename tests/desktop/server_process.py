"""Starts `sidetalk serve` on loopback for the desktop tests."""

import json
import subprocess
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Ignore proxy environment variables, since all requests go to loopback.
urllib.request.install_opener(urllib.request.build_opener(urllib.request.ProxyHandler({})))


@dataclass
class ServerProcess:
    url: str
    process: "subprocess.Popen[str]"

    def post_json(self, path: str, fields: dict[str, Any]) -> tuple[int, Any]:
        return self.post_body(path, json.dumps(fields).encode(), "application/json")

    def post_body(self, path: str, body: bytes, content_type: str) -> tuple[int, Any]:
        request = urllib.request.Request(self.url + path, body, {"Content-Type": content_type})
        try:
            with urllib.request.urlopen(request, timeout=300) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    @property
    def port(self) -> int:
        return int(self.url.rsplit(":", 1)[1])

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def read_private_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) / 1000


def encode_upload(name: str, content: bytes, **fields: str) -> tuple[bytes, str]:
    """Returns the body and the Content-Type of a multipart form with `fields` and a file."""
    parts = [(f'"{key}"', value.encode()) for key, value in fields.items()]
    parts.append((f'"file"; filename="{name}"', content))
    template = b"--boundary\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n"
    body = b"".join(template % (key.encode(), value) for key, value in parts)
    return body + b"--boundary--\r\n", "multipart/form-data; boundary=boundary"


@contextmanager
def start_server(command: Sequence[str], *options: str, port: int = 0) -> Iterator[ServerProcess]:
    """Serves the starter model. `command` is the executable, with any wrapper command first."""
    arguments = [*command, "serve", "--model", "starter", "--port", str(port), *options]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, cwd=directory) as process,
    ):
        try:
            assert process.stderr
            yield ServerProcess(process.stderr.readline().split()[-1], process)
        finally:
            process.kill()
