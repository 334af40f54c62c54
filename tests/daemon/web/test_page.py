"""The page in headless Chromium, worked as an operator would."""

import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.web import serving
from beliefscan.drivers.emulators.mishaps import inject
from beliefscan.protocol import Client, Endpoint, commands
from tests.daemon.harness import PATIENCE, seen, submit_run, until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "<img src=x onerror=alert(1)>"
COLOURS_ON_CANVAS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(data.buffer)).size;
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if anything is asked of another server."""
    errors, origins = [], set()
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert not errors
    assert len(origins) == 1


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_operator_identifies_and_teaches(rig, address, page):
    page.goto(address)
    expect(page.locator("#simulated")).to_be_visible()
    page.get_by_label("Views", exact=True).fill("2")
    page.get_by_label("Tag").fill(MARKUP)
    press(page, "Identify")
    expect(page.locator("#verdict h2")).to_have_text("lemon")
    expect(page.locator("#verdict")).to_contain_text(MARKUP)
    expect(page.locator("#totals tr").first).to_have_text(re.compile(r"lemon>?99\.\d+%2"))
    expect(page.locator("#sphere text")).to_have_count(2)
    expect(page.locator("#scene-caption")).to_contain_text("view 2")
    until(lambda: page.locator("#scene").evaluate(COLOURS_ON_CANVAS) > 100)

    page.locator("#view-2").press("ArrowLeft")
    expect(page.locator("#view h2")).to_contain_text("View 1 alone")
    expect(page.locator("#scene-caption")).to_contain_text("view 1")

    press(page, "Teach…")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("The scans of run 1").check()
    press(page, "Teach")
    expect(page.locator("#notice")).to_contain_text(f"Learned {MARKUP}.")
    page.locator("#filter").fill("<IMG")
    expect(page.locator("#library bdi")).to_have_text([MARKUP])
    assert page.locator("main img").count() == 0


def test_stop_fault_reset_and_home(rig, emulated, address, page):
    emulated.clock.speed = 5
    page.set_viewport_size({"width": 768, "height": 1024})
    page.goto(address)
    press(page, "Identify")
    expect(page.locator("#verdict h2")).to_have_text("Looking…")
    press(page, "Cancel")
    expect(page.locator("#verdict h2")).to_have_text("Interrupted")
    press(page, "Identify")
    until(lambda: emulated.laser_is_on)
    page.locator("#lists").scroll_into_view_if_needed()
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
    page.get_by_label("Tag").press("Escape")
    expect(page.locator("#state")).to_have_text("Stopped")
    expect(page.locator("#verdict h2")).to_have_text("Stopped")
    until(lambda: not emulated.laser_is_on)

    emulated.clock.speed = float("inf")
    press(page, "Reset")
    expect(page.locator("#state")).to_have_text("Ready")
    inject(emulated, "stage_vanish")
    expect(page.locator("#state")).to_have_text("Fault")
    expect(page.locator("#alarm")).to_contain_text(rig.status().fault)
    emulated.mend()
    press(page, "Reset")
    expect(page.locator("#alarm")).to_contain_text("Not homed")
    expect(page.locator("#identify button")).to_be_disabled()
    press(page, "Home")
    expect(page.locator("#identify button")).to_be_enabled()


def test_advice_shows_while_a_planner_has_a_run_open(rig, address, page):
    page.goto(address)
    expect(page.locator("#state")).to_have_text("Ready")
    rig.start()
    best = rig.scan().advice.positions[0]
    expect(page.locator("#advice")).to_contain_text(f"turn {best.position['turn']:.0f}")
    expect(page.locator("#sphere .advised")).to_be_visible()
    rig.finish()
    expect(page.locator("#advice")).to_be_hidden()


def test_the_page_says_when_it_is_not_live(state, page):
    with ExitStack() as server:
        page.goto(server.enter_context(serving(Endpoint.at(state))))
        for name in ("block", "lemon"):
            expect(page.locator("#alarm")).to_contain_text("No daemon is serving")
            expect(page.locator("#outcome")).to_have_css("filter", "grayscale(1)")
            with Service(Config(), state, None), Client(state, timeout=PATIENCE) as client:
                client.wait_until_started()
                submit_run(client, name)
                expect(page.locator("#verdict h2")).to_have_text(name)
                expect(page.locator("#alarm")).to_be_hidden()
                expect(page.locator("#simulated")).to_be_hidden()
                if name == "lemon":
                    server.close()
                    expect(page.locator("#alarm")).to_contain_text("server does not answer")
    expect(page.locator("#state")).to_have_text("Not live")
    press(page, "Stop")
    expect(page.locator("#notice")).to_contain_text("NOT confirmed")


def test_a_past_run_stays_on_show_while_a_planner_goes_on(client, address, page):
    submit_run(client, "block")
    for _ in range(50):
        client.start()
        client.finish()
    page.goto(address)
    expect(page.locator("#runs li")).to_have_count(50)
    press(page, "Older runs")
    page.locator("#run-1").click()
    expect(page.locator("#verdict h2")).to_have_text("block")

    client.start()
    client.call(commands.Submit(scan=seen("lemon")))
    expect(page.locator("#state")).to_have_text("Identifying")
    expect(page.locator("#verdict h2")).to_have_text("block")
    press(page, "Back to the latest run")
    expect(page.locator("#verdict")).to_contain_text("No verdict yet, after 1 view.")
    client.call(commands.Submit(scan=seen("lemon", 1)))
    expect(page.locator("#columns label")).to_have_count(2)


def test_stop_needs_no_script(client, address, browser):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(address)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        until(lambda: client.status().state == "stopped")
