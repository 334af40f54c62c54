import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.web import serving
from beliefscan.protocol import Endpoint
from tests.daemon.harness import PATIENCE
from tests.daemon.web.operating import DESKTOP, Site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def address(state, cleanup):
    """Of the page for the daemon in `state`, whether or not one is up."""
    return cleanup.enter_context(serving(Endpoint.at(state)))


# Not for the whole session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def shared_site(browser, taught_library):
    set_up_logging(LogSettings(level="critical"))
    with tempfile.TemporaryDirectory(prefix="bs-") as folder, ExitStack() as stack:
        shutil.copy(taught_library, folder)
        yield Site(Path(folder), stack)


@pytest.fixture
def site(shared_site):
    """One daemon for many tests. Its journal grows; its rig and library are put back."""
    yield shared_site
    shared_site.tidy()


@pytest.fixture(scope="module")
def window(browser):
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context


@pytest.fixture
def page(window):
    """Fails the test if a script throws, or if anything is asked of another server."""
    errors, origins = [], set()
    with window.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert not errors
    assert len(origins) == 1
