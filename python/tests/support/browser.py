"""Opening a local HTML file in the installed Chromium, with no network."""

import shutil
from contextlib import contextmanager

import pytest

_QUIET = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def opened(browser, file, width=1440, height=800, **settings):
    """The page must raise no error and ask for no other file."""
    size = {"width": width, "height": height}
    with browser.new_context(offline=True, viewport=size, **settings) as context:
        page, problems, address = context.new_page(), [], file.resolve().as_uri()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda r: r.url.startswith(address) or problems.append(r.url))
        page.set_default_timeout(120_000)  # for a busy machine
        page.goto(address)
        yield page
        assert problems == []
