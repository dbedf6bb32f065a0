"""What the page's tests share: a fresh page with its own server, and layout checks."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, Locator, Page, expect
from server_process import ServerProcess, start_server

VIEWPORTS = {"light": (860, 560), "dark": (860, 560), "phone": (320, 640)}
MIN_TARGET_PIXELS = 44
# Lists the visible controls that are too small, leave the viewport, or cut off their selection.
FIND_LAYOUT_ERRORS = """minSize => [...document.querySelectorAll("button, select, textarea, a")]
  .filter(control => {
    const { width, height, left, right } = control.getBoundingClientRect();
    if (!width) return false;
    const context = document.createElement("canvas").getContext("2d");
    context.font = getComputedStyle(control).font;
    const labelWidth = context.measureText(control.selectedOptions?.[0].text ?? "").width;
    const isCutOff = labelWidth + 36 > width;
    return Math.min(width, height) < minSize || left < 0 || right > innerWidth || isCutOff;
  }).map(control => control.outerHTML)"""


@dataclass
class Session:
    page: Page
    server: ServerProcess
    stack: ExitStack

    def restart_server(self, *options: str) -> None:
        self.server.stop()
        restarted = start_server(sys.argv[1:2], *options, port=self.server.port)
        self.server = self.stack.enter_context(restarted)


@contextmanager
def open_session(browser: Browser) -> Iterator[Session]:
    """Opens the page. On exit, asserts that it threw no exception and contacted no other server."""
    with ExitStack() as stack:
        server = stack.enter_context(start_server(sys.argv[1:2]))
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        stack.callback(context.close)
        page = context.new_page()
        urls: list[str] = []
        errors: list[Exception] = []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        expect(page.locator("#model")).to_contain_text("starter")
        yield Session(page, server, stack)
        assert page.title() == "sidetalk" and not errors, errors
        assert all(url.removeprefix("blob:").startswith(server.url) for url in urls), urls


def click_button(parent: Page | Locator, name: str) -> None:
    parent.get_by_role("button", name=name).click()


def read_clipboard(page: Page) -> str:
    return str(page.evaluate("navigator.clipboard.readText()"))


def check_layout(page: Page, name: str) -> None:
    """Checks each viewport, and saves its screenshot if the command line names a directory."""
    for viewport, (width, height) in VIEWPORTS.items():
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme="dark" if viewport == "dark" else "light")
        for directory in sys.argv[2:]:
            page.screenshot(path=f"{directory}/{name}-{viewport}.png")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"
        controls = page.evaluate(FIND_LAYOUT_ERRORS, MIN_TARGET_PIXELS)
        assert not controls, (name, viewport, controls)
