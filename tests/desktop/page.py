"""The page in headless Chromium: page.py SIDETALK [SCREENSHOT_DIRECTORY]"""

import shutil

import page_chat
import page_text
from browser import open_session
from playwright.sync_api import expect, sync_playwright

with sync_playwright() as playwright:
    expect.set_options(timeout=30_000)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for name, test in (vars(page_chat) | vars(page_text)).items():
        if name.startswith("test_"):
            with open_session(browser) as session:
                test(session)
            print(f"{name}: ok", flush=True)
