"""Measures how much each endpoint's largest request delays short ones: latency.py SIDETALK"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

from server_process import ServerProcess, encode_upload, start_server

MAX_DELAY_SECONDS = 0.5
MEASUREMENT_SECONDS = 3
MEBIBYTE = 1 << 20
SENTENCE = "The train to the old town leaves soon and we still have to find the hotel. "
UNPUNCTUATED = SENTENCE.replace(".", "").lower()
DIRECTION = {"source": "en", "target": "de"}
MESSAGE = {"speaker": "ben", "from": "en", "to": "de"}
SHORT_REQUESTS = [
    ("/translate", DIRECTION | {"q": "The dog is here."}),
    ("/chat", MESSAGE | {"conversation": "short", "text": "The dog is here."}),
    ("/detect", {"q": "The dog is here."}),
]


def repeat_text(text: str, length: int) -> str:
    return text * (length // len(text))


def encode_json(**fields: object) -> tuple[bytes, str]:
    return json.dumps(fields).encode(), "application/json"


def encode_file(name: str, line: str, mebibytes: int) -> tuple[bytes, str]:
    return encode_upload(name, repeat_text(line, mebibytes * MEBIBYTE - 1024).encode(), **DIRECTION)


def time_request(server: ServerProcess, path: str, fields: dict[str, str]) -> float:
    start = time.monotonic()
    assert server.post_json(path, fields)[0] == 200
    return time.monotonic() - start


def measure_delay(path: str, body: bytes, content_type: str) -> float:
    """Returns the slowest short request's time, less the fastest time on the idle server."""
    with ThreadPoolExecutor(1) as pool, start_server(sys.argv[1:2]) as server:
        requests = cycle(SHORT_REQUESTS)
        idle_seconds = min(time_request(server, *request) for request in islice(requests, 6))
        large_request = pool.submit(server.post_body, path, body, content_type)
        deadline, max_seconds = time.monotonic() + MEASUREMENT_SECONDS, 0.0
        while not max_seconds or time.monotonic() < deadline and not large_request.done():
            max_seconds = max(max_seconds, time_request(server, *next(requests)))
            time.sleep(0.02)
        assert not large_request.done() or large_request.result()[0] == 200, large_request.result()
        return max_seconds - idle_seconds


line, text = repeat_text(UNPUNCTUATED, 16_200), repeat_text(UNPUNCTUATED, MEBIBYTE)
form = "source=en&target=de&q=" + "".join(f"%{byte:02X}" for byte in text.encode())
LARGE_REQUESTS = {
    "/chat, 16 KiB": encode_json(conversation="long", text=line, **MESSAGE),
    "/chat, alternatives": encode_json(conversation="long", text=line, alternatives=8, **MESSAGE),
    "/translate, 1 MiB": encode_json(q=text, alternatives=8, **DIRECTION),
    "/translate, form": (form.encode(), "application/x-www-form-urlencoded"),
    "/translate, 10,000 texts": encode_json(q=[SENTENCE] * 10_000, source="auto", target="de"),
    "/detect, 4 MiB": encode_json(q=text, padding=[0] * 1_000_000),
    "/document, 8 MiB of HTML": encode_file("a.html", f"<p><b>{SENTENCE}</b></p>", 8),
    "/translate_file, 64 MiB": encode_file("a.txt", SENTENCE + "\n", 64),
}
delays = []
for name, request in LARGE_REQUESTS.items():
    delays.append(measure_delay(name.split(",")[0], *request))
    print(f"{name}: delays a short request by at most {delays[-1] * 1000:.0f} ms")
assert max(delays) <= MAX_DELAY_SECONDS
