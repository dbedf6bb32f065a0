"""Tests of the installed wheel."""

import doctest
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from pathlib import Path

import pytest
import sidetalk
from sidetalk import Entity, Message, Translator

REPOSITORY = Path(__file__).parents[2]
STARTER_PATH = REPOSITORY / "starter/starter.gguf"
# More than any test waits for.
LONG_BATCH = [f"The train number {number} leaves in the morning." for number in range(50_000)]


@pytest.fixture
def translator():
    with Translator.starter(threads=1) as translator:
        yield translator


def test_result_shape_follows_arguments(translator):
    texts = ["The house is very old.", "Thank you!", ""]
    singles = [translator.translate(text, "en", "de") for text in texts]
    assert "Haus" in str(singles[0]) and singles[0].status == "translated"
    assert translator.translate(texts, "en", "de") == singles
    assert translator.translate(iter(texts), "en", "de") == singles
    assert translator.translate([], "en", "de") == []
    rows = translator.translate(texts, "en", ["de-AT", "en"])
    assert [row["de-AT"].text for row in rows] == [single.text for single in singles]
    assert [row["en"].text for row in rows] == texts
    assert translator.translate(texts[0], None, ["de"]) == {"de": singles[0]}


def test_conversation_stores_messages(translator):
    chat = translator.conversation()
    chat.translate(Message("m1", "ana", "Haben Sie heute Zeit?"), ["en"])
    assert chat.get_speaker_language("ana") == "de"
    assert chat.get_speaker_register("ana") == "formal"
    chat.set_glossary("de", {"house": "Palast"})
    chat.set_languages(["de", "en"])
    assert "Palast" in chat.preview(Message("m2", "ben", "The house is old."), "de").text
    assert chat.restore(Message("m3", "ben", "Yes", "en"), "de", "Ja", ["omission"]) == "en"
    copy = translator.resume(chat.snapshot())
    assert (copy.delete("m2"), copy.delete("m3"), copy.forget("ana")) == (0, 1, 1)


def test_ranges_are_string_indices(translator):
    text = "🙂🙂 The house is old."
    message = Message("m1", "ana", text, "en", entities=[Entity(7, 12, "bold")])
    result = translator.conversation().translate(message, "de", alignment=True)
    assert [result.text[start:end] for start, end, _ in result.entities] == ["Haus"]
    pairs = [(text[slice(*left)], result.text[slice(*right)]) for left, right in result.alignment]
    assert ("house", "Haus") in pairs


def test_stream_ends_with_translation_and_is_cancelled_when_abandoned(translator):
    chat = translator.conversation()
    *partials, last = chat.stream(Message("m1", "ana", " ".join(LONG_BATCH[:20]), "en"), "de")
    assert partials and all(last.text.startswith(update.settled) for update in partials)
    assert last.translation.text == last.text
    next(chat.stream(Message("m2", "ana", " ".join(LONG_BATCH[:5000]), "en"), "de"))
    translator.translate("Yes", "en", "de")
    assert chat.delete("m2") == 0


def test_errors_name_their_cause(translator):
    chat = translator.conversation()
    outside = Message("m", "ana", "Hi", keep_spans=[(0, 3)])
    for error, cause, call in [
        (sidetalk.UnsupportedLanguageError, "ja", lambda: translator.translate("Hi", "en", "ja")),
        (ValueError, "beam", lambda: translator.translate("Hi", "en", "de", beam=-1)),
        (ValueError, "surrogate", lambda: translator.translate("\ud800", "en", "de")),
        (TypeError, "'beams'", lambda: translator.translate("Hi", "en", "de", beams=2)),
        (TimeoutError, "", lambda: translator.translate("Hi", "en", "de", time_limit_ms=0)),
        (ValueError, "length 2", lambda: chat.translate(outside, "de")),
        (TypeError, "Message", lambda: chat.translate("Hi", "de")),
        (ValueError, "cpu, auto", lambda: Translator.starter(device="tpu")),
        (OSError, "absent", lambda: Translator.open("absent.gguf")),
        (sidetalk.InvalidSnapshotError, "", lambda: translator.resume("{")),
    ]:
        with pytest.raises(error, match=cause or None):
            call()


def test_corrupt_model_is_rejected(tmp_path):
    sidetalk.set_cache_directory(tmp_path)
    path, content = tmp_path / "model.gguf", bytearray(STARTER_PATH.read_bytes())
    path.write_bytes(content)
    assert sidetalk.verify(path)
    translator = Translator.open(path)
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    for call in [sidetalk.verify, Translator.open]:
        with pytest.raises(sidetalk.InvalidModelError, match="checksum"):
            call(path)
    with pytest.raises(sidetalk.InvalidModelError, match="modified"):
        translator.translate("Hi", "en", "de")


def test_other_thread_runs_and_closes_during_translation(translator):
    with ThreadPoolExecutor() as executor:
        batch = executor.submit(translator.translate, LONG_BATCH, "en", "de", backfill=True)
        with pytest.raises(TimeoutError):
            batch.result(timeout=0.5)
        assert "Haus" in translator.translate("The house is old.", "en", "de").text
        translator.close()
        with pytest.raises(sidetalk.ClosedError):
            batch.result()


def test_keyboard_interrupt_cancels_translation(translator):
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        translator.translate(LONG_BATCH, "en", "de")
    assert translator.translate("Thank you!", "en", "de").status == "translated"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the platform has no fork")
def test_forked_child_gets_error_instead_of_deadlock(translator):
    if (child := os.fork()) == 0:
        try:
            translator.translate("Hi", "en", "de")
        except sidetalk.InvalidArgumentError:
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_detection_and_benchmark(translator):
    assert translator.detect_language("Wo ist der Bahnhof?") == "de"
    report = translator.benchmark("message", runs=1)
    assert report["model"] == translator.info.name and report["threads"] == 1
    assert report["cpu"] and report["workloads"][0]["description"]


def test_wheel_contains_licences_and_type_marker():
    assert {"LICENSE", "NOTICE", "CARD.md", "py.typed"} <= {file.name for file in files("sidetalk")}


def test_documented_examples():
    assert doctest.testmod(sidetalk) == (0, 2)
    page = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
