"""Tests of the text and files tab, and of other origins, which page.py runs."""

import subprocess
import tempfile
import zipfile
from pathlib import Path

from browser import Session, check_layout, click_button, read_clipboard
from playwright.sync_api import Page, expect

SUBTITLE_PATH = Path(__file__).parents[2] / "cli/tests/data/documents/film.srt"
TEXT = "The dog is here."
TRANSLATION = "Der Hund ist hier."


def open_text_tab(session: Session) -> Page:
    session.page.click("#text-tab")
    return session.page


def download_file(page: Page, expected_name: str) -> Path:
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Save {expected_name}").click()
    assert download.value.suggested_filename == expected_name
    return Path(download.value.path())


def test_arrow_keys_switch_tabs(session: Session) -> None:
    page = session.page
    page.focus("#chat-tab")
    for key, panel in [("ArrowRight", "text"), ("ArrowRight", "chat"), ("ArrowLeft", "text")]:
        page.keyboard.press(key)
        expect(page.locator(f"#{panel}-tab")).to_be_focused()
        expect(page.get_by_role("tabpanel")).to_have_id(panel)


def test_text_has_copy_alignment_and_alternatives(session: Session) -> None:
    page = open_text_tab(session)
    page.fill("#original", TEXT)
    expect(page.locator("#translation")).to_have_text(TRANSLATION)
    click_button(page, "Copy")
    assert read_clipboard(page) == TRANSLATION
    page.locator("#mirror").get_by_text("dog").hover(force=True)
    expect(page.locator(".aligned")).to_have_text(["dog", "Hund"])
    click_button(page, "Other translations")
    expect(page.locator("#text-alternatives button").first).not_to_have_text(TRANSLATION)
    check_layout(page, "text")

    page.fill("#original", "Ich habe heute keine Zeit.")
    expect(page.locator("#text-notes")).to_contain_text("so translated into English")
    page.evaluate("text => navigator.clipboard.writeText(text)", TEXT + "\n" * 5000 + TEXT)
    page.press("#original", "ControlOrMeta+a")
    page.press("#original", "ControlOrMeta+v")
    expect(page.locator("#translation")).to_have_text(f"{TRANSLATION} {TRANSLATION}")


def test_swap_keeps_the_text(session: Session) -> None:
    page = open_text_tab(session)
    # One script, so that no translation can arrive between the steps.
    script = """([text, count]) => {
      const input = document.getElementById("original");
      input.value = text;
      input.dispatchEvent(new Event("input"));
      while (count--) document.getElementById("swap").click();
    }"""
    for swap_count in [1, 2, 3]:
        page.evaluate(script, [TEXT, swap_count])
        expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
        expect(page.locator("#translation")).to_have_text(TRANSLATION)
        expect(page.locator("#original")).to_have_value(TEXT)
    page.fill("#original", "Unfortunately I have no time today.")
    expect(page.locator("#translation")).to_contain_text("Zeit")
    translation = page.locator("#translation").text_content() or ""
    page.click("#swap")
    expect(page.locator("#original")).to_have_value(translation)
    expect(page.locator("#translation")).to_contain_text("today")
    page.click("#swap")
    expect(page.locator("#original")).to_have_value("Unfortunately I have no time today.")


def test_text_and_file_are_retried_after_server_restart(session: Session) -> None:
    page = open_text_tab(session)
    session.server.stop()
    page.fill("#original", TEXT)
    page.set_input_files("#file", SUBTITLE_PATH)
    expect(page.locator(".error")).to_contain_text(["cannot be reached"] * 2)
    session.restart_server()
    click_button(page.locator("#result"), "Retry")
    click_button(page.locator("#files"), "Retry")
    expect(page.locator("#translation")).to_have_text(TRANSLATION)
    assert "03,000\nWo ist die Lampe?\n" in download_file(page, "film.de.srt").read_text("utf-8")


def test_untranslatable_files_are_explained(session: Session) -> None:
    page = open_text_tab(session)
    cue = "1\n00:00:01,000 --> 00:00:03,000\nIch habe heute keine Zeit.\n"
    page.set_input_files("#file", {"name": "x.srt", "mimeType": "", "buffer": cue.encode()})
    expect(page.locator("#files")).to_contain_text("x.srt is already in German.")
    expect(page.locator("#files a")).to_have_count(0)
    script = "() => { const d = new DataTransfer(); d.items.add(new File([], 'a.pdf')); return d }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(script)})
    expect(page.locator("#files .error")).to_contain_text("PDF")
    check_layout(page, "files")
    click_button(page, "Translate into English")
    assert "time" in download_file(page, "x.en.srt").read_text("utf-8")


def test_zipped_documents_are_translated(session: Session) -> None:
    page = open_text_tab(session)
    for extension in ["docx", "odt", "pptx", "epub"]:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, f"Übung 1.{extension}")
            subprocess.run(["pandoc", "--quiet", "-o", path], input=TEXT.encode(), check=True)
            page.set_input_files("#file", path)
            with zipfile.ZipFile(download_file(page, f"Übung 1.de.{extension}")) as archive:
                assert any(TRANSLATION.encode() in archive.read(n) for n in archive.namelist())
    check_layout(page, "documents")


def test_other_origin_needs_key_or_option(session: Session) -> None:
    # The same server under another name is another origin.
    page, url = session.page.context.new_page(), session.server.url
    origin = url.replace("127.0.0.1", "localhost")
    page.route(f"{origin}/client", lambda route: route.fulfill(content_type="text/html", body=""))
    page.goto(f"{origin}/client")
    script = """([url, key]) => fetch(`${url}/translate`, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${key}` },
      body: JSON.stringify({ q: "Hello", source: "en", target: "de" }),
    }).then(response => response.status, () => "blocked")"""
    page.context.grant_permissions(["local-network-access"], origin=origin)
    for options, key, expected in [
        ([], "", "blocked"),
        (["--allow-origin", "http://localhost:1"], "", "blocked"),
        (["--allow-origin", origin], "", 200),
        (["--api-key", "secret"], "wrong", 403),
        (["--api-key", "secret"], "secret", 200),
    ]:
        session.restart_server(*options)
        assert page.evaluate(script, [url, key]) == expected, options
