"""The system's Chromium, headless, driven by Playwright."""

import shutil
from contextlib import contextmanager

from tests.support.programs import skip_unless_in_ci

WIDE = {"width": 1280, "height": 800}
NARROW = {"width": 375, "height": 720}

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
_UNLIKE_USERS = ("--disable-back-forward-cache",)


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        skip_unless_in_ci("the page tests need chromium on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        skip_unless_in_ci("the page tests need the playwright package")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_QUIET, ignore_default_args=_UNLIKE_USERS) as browser,
    ):
        yield browser


@contextmanager
def tab(browser, base_url, elsewhere=(), **options):
    """A page with cookies of its own. A script error, dialog, CSP violation or outside request fails the test."""
    faults, allowed = [], (f"{base_url}/", *elsewhere)
    with browser.new_context(base_url=base_url, **{"viewport": WIDE, **options}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        yield page
    assert not faults
