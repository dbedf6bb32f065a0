"""Soak test with 32 concurrent clients, followed by a queue overload: soak.py SIDETALK SECONDS"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from server_process import ServerProcess, start_server

CLIENT_COUNT = 32
# The maximum growth of private memory after warm-up.
MAX_GROWTH_MEGABYTES = 8
TEXTS = ["The dog is here.", "Good morning.", "Where is the bus?", "I am tired. Call me tomorrow."]
# The pronoun in the translated reply identifies the conversation whose context was used.
CASES = [("Wo ist die Lampe?", "Sie"), ("Wo ist der Hund?", "Er"), ("Wo ist das Buch?", "Es")]


def translate_text(server: ServerProcess, text: str) -> tuple[int, str]:
    status, response = server.post_json("/translate", {"q": text, "source": "en", "target": "de"})
    return status, response.get("translatedText", "")


def check_conversation(server: ServerProcess, name: str, question: str, pronoun: str) -> None:
    for speaker, text, to in [("ana", question, "en"), ("ben", "It is in the kitchen.", "de")]:
        line = {"conversation": name, "id": f"{name}/{speaker}", "speaker": speaker, "text": text}
        status, response = server.post_json("/chat", line | {"to": to})
        assert status == 200 and response["id"] == line["id"], response
    assert response["text"] == f"{pronoun} ist in der Küche.", (question, response)
    assert response["context"] == [f"{name}/ana"], response


def run_client(server: ServerProcess, client: int, expected: list[str], deadline: float) -> int:
    """Checks that each response keeps its request's unique URL. Returns the request count."""
    iterations = count()
    while time.monotonic() < deadline:
        number = next(iterations)
        link, index = f"\nhttps://example.org/{client}/{number}", (client + number) % len(TEXTS)
        assert translate_text(server, TEXTS[index] + link) == (200, expected[index] + link)
        check_conversation(server, f"{client}-{number}", *CASES[(client + number) % len(CASES)])
    return 3 * next(iterations)


seconds = float(sys.argv[2])
with start_server(sys.argv[1:2]) as server, ThreadPoolExecutor(8 * CLIENT_COUNT) as pool:
    expected = [translate_text(server, text)[1] for text in TEXTS]
    # Fill the conversation cache first, since memory is expected to grow until it is full.
    for number in range(1000):
        for speaker in ["ana", "ben"]:
            line = {"conversation": number, "speaker": speaker, "text": "Wo ist die Lampe?"}
            server.post_json("/chat", line | {"to": "en", "translation": "Where is the lamp?"})
    deadline = time.monotonic() + seconds
    clients = [
        pool.submit(run_client, server, client, expected, deadline)
        for client in range(CLIENT_COUNT)
    ]
    memory = []
    for _ in range(10):
        time.sleep(seconds / 10)
        memory.append(server.read_private_megabytes())
    print(f"{sum(client.result() for client in clients)} correct responses in {seconds:.0f} s")
    print("private memory in MB:", *(f"{megabytes:.1f}" for megabytes in memory))
    assert max(memory) - memory[1] < MAX_GROWTH_MEGABYTES

    long_text = "\n".join(TEXTS * 3)
    correct = translate_text(server, long_text)
    responses = Counter(
        pool.map(lambda _: translate_text(server, long_text), range(8 * CLIENT_COUNT))
    )
    print(f"overload: {responses[correct]} correct, {responses[429, '']} with status 429")
    assert set(responses) == {correct, (429, "")}, responses
