"""Tests of the chat tab, which page.py runs."""

import json
import re

from browser import Session, check_layout, click_button, read_clipboard
from playwright.sync_api import Locator, Page, Route, expect

QUESTION = "Wo ist die Lampe?"
REPLY = "It is in the kitchen."
HTML_INJECTION = (
    '<img src="x" onerror="document.title=1"> Good <b>morning</b><script>alert(1)</script>'
)


def send_message(page: Page, text: str) -> Locator:
    page.fill("#message", text)
    page.press("#message", "Enter")
    expect(page.locator("#log [aria-busy=true]")).to_have_count(0)
    return page.locator("#log li").nth(page.locator("#log li").count() - 1)


def expect_reply_pronoun(page: Page, pronoun: str) -> Locator:
    """The pronoun's gender shows which question the server used as context."""
    reply = send_message(page, REPLY)
    expect(reply.locator(".translation")).to_have_text(re.compile(f"^{pronoun} "))
    return reply


def test_chat_shows_context_register_and_alignment(session: Session) -> None:
    page = session.page
    check_layout(page, "welcome")
    send_message(page, "Hallo Ben! Hast du meine Lampe gesehen?")
    reply = send_message(page, "It is in the kitchen 🙂 Do you have time today?")
    expect(reply.locator(".translation")).to_have_text(re.compile("^Sie .* Küche 🙂 .* du "))
    expect(reply.locator(".register")).to_have_text("informal")
    expect(reply.locator(".context")).to_contain_text("meine Lampe")
    click_button(reply, "Copy")
    assert read_clipboard(page) == reply.locator(".translation").text_content()
    send_message(page, "Ja, danke! Hier ist meine Adresse: https://example.org/map")
    # This word follows an emoji, so its UTF-16 offset differs from its character offset.
    reply.get_by_text("heute", exact=True).hover()
    expect(reply.locator(".aligned")).to_have_text(["today", "heute"])
    check_layout(page, "chat")


def test_html_stays_text_and_warnings_are_shown(session: Session) -> None:
    page = session.page
    click_button(page, "Ana")
    turn = send_message(page, HTML_INJECTION)
    expect(turn.locator(".original")).to_have_text(HTML_INJECTION)
    expect(turn.locator(".translation")).to_contain_text("<script>")
    expect(page.locator("#log :is(img, b, script)")).to_have_count(0)
    expect(send_message(page, "Đặng Ωμέγα").locator(".warning")).to_be_visible()

    result = {"text": "Ja", "warnings": ["low_confidence"], "confidence": 0.21, "context": []}
    page.route("**/chat", lambda route: route.fulfill(body=json.dumps(result) + "\n"))
    expect(send_message(page, "Yes").locator(".warning")).to_have_text("⚠ low confidence (21%)")
    check_layout(page, "warning")


def test_chat_survives_reload_and_clearing_is_undone(session: Session) -> None:
    page = session.page
    send_message(page, QUESTION)
    page.reload()
    expect(page.locator("#log .translation")).to_contain_text("lamp")
    click_button(page, "New chat")
    expect(page.locator("#log li")).to_have_count(0)
    check_layout(page, "cleared")
    click_button(page, "Undo")
    expect_reply_pronoun(page, "Sie")

    click_button(page, "New chat")
    page.reload()
    click_button(page, "Ana")
    expect(send_message(page, REPLY).locator(".context")).to_have_count(0)
    expect(page.locator("#log li")).to_have_count(1)


def test_browser_tabs_share_the_chat(session: Session) -> None:
    other_page = session.page.context.new_page()
    other_page.goto(session.server.url)
    send_message(other_page, QUESTION)
    expect(session.page.locator("#log .translation")).to_contain_text("lamp")
    click_button(session.page, "Ana")
    expect_reply_pronoun(session.page, "Sie")
    expect(other_page.locator("#log li")).to_have_count(2)


def test_context_is_restored_after_server_restart(session: Session) -> None:
    send_message(session.page, QUESTION)
    session.restart_server()
    expect(expect_reply_pronoun(session.page, "Sie").locator(".context")).to_contain_text(QUESTION)


def test_edit_and_delete_change_the_context(session: Session) -> None:
    page = session.page
    question = send_message(page, QUESTION)
    page.fill("#message", "a draft")
    click_button(question, "Edit")
    expect(page.locator("#message")).to_have_value(QUESTION)
    check_layout(page, "edit")
    send_message(page, "Wo ist der Hund?")
    expect(page.locator("#log .translation")).to_contain_text("dog")
    expect(page.locator("#message")).to_have_value("a draft")
    click_button(expect_reply_pronoun(page, "Er"), "Delete")
    click_button(question, "Delete")
    click_button(page, "Ana")
    reply = send_message(page, REPLY)
    expect(reply.locator(".translation")).not_to_have_text(re.compile("^Er "))
    click_button(page, "Undo")
    expect(page.locator("#log .original")).to_have_text(["Wo ist der Hund?", REPLY])


def test_message_is_kept_while_server_is_down(session: Session) -> None:
    page = session.page
    send_message(page, QUESTION)
    session.server.stop()
    reply = send_message(page, REPLY)
    expect(reply.locator(".error")).to_contain_text("The server cannot be reached")
    expect(reply.locator(".original")).to_have_text(REPLY)
    check_layout(page, "offline")
    session.restart_server()
    click_button(reply, "Retry")
    expect(reply.locator(".translation")).to_have_text(re.compile("^Sie "))


def test_pending_message_shows_spinner_and_survives_reload(session: Session) -> None:
    page = session.page
    held_routes: list[Route] = []
    page.route("**/chat", lambda route: held_routes.append(route), times=1)
    page.fill("#message", QUESTION)
    click_button(page, "Send")
    expect(page.locator("#log .spinner")).to_be_visible()
    page.reload()
    click_button(page, "Retry")
    expect(page.locator("#log .translation")).to_contain_text("lamp")


def test_message_in_the_other_language_is_reassigned(session: Session) -> None:
    page = session.page
    turn = send_message(page, "Where is the train station?")
    expect(turn.locator(".translation")).to_contain_text("Bahnhof")
    expect(turn.locator(".notes")).to_contain_text("English, so sent as Ben")
    expect(send_message(page, "Yes").locator(".notes")).to_contain_text("translated into German")
    expect(page.locator("#log li").last).to_have_class("first")
    for text in ["👍 👍", "12:30"]:
        speaker = page.locator("#composer").get_attribute("class") or ""
        expect(send_message(page, text)).to_have_class(speaker)


def test_alternative_replaces_the_translation(session: Session) -> None:
    page = session.page
    turn = send_message(page, "Ich habe heute leider keine Zeit.")
    click_button(turn, "Other translations")
    alternative = turn.locator(".alternatives button").first
    text = alternative.text_content() or ""
    assert text != turn.locator(".translation").text_content()
    check_layout(page, "alternatives")
    alternative.click()
    page.reload()
    expect(turn.locator(".translation")).to_have_text(text)


def test_missing_key_and_long_message_are_explained(session: Session) -> None:
    page = session.page
    session.restart_server("--api-key", "secret")
    page.reload()
    turn = send_message(page, QUESTION)
    expect(turn.locator(".error")).to_contain_text("needs its API key")
    page.fill("#key", "secret")
    click_button(turn, "Retry")
    expect(turn.locator(".translation")).to_contain_text("lamp")
    check_layout(page, "key")
    expect(send_message(page, "word " * 4000).locator(".error")).to_contain_text("too long")
