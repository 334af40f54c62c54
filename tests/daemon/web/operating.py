"""What the browser tests share."""

import math
from contextlib import ExitStack

import msgspec
from playwright.sync_api import expect

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.web import serving
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import Client, Endpoint, commands
from tests.daemon.harness import PATIENCE, TAUGHT, until

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 320, "height": 640}


class Site:
    """A daemon whose emulated rig holds a lemon, a client of it, and its page's address."""

    def __init__(self, state, stack):
        self.state = state
        self.emulated = stack.enter_context(EmulatedRig(DEMO_OBJECTS["lemon"], seed=1))
        self.daemon = stack.enter_context(ExitStack())
        self.start()
        self.address = stack.enter_context(serving(Endpoint.at(state)))

    def start(self):
        config = msgspec.convert({"scan": {"pitch": 5.0}}, Config)
        self.daemon.enter_context(Service(config, self.state, self.emulated))
        self.client = self.daemon.enter_context(Client(self.state, timeout=PATIENCE))
        self.client.wait_until_started()

    def open(self, page, fragment=""):
        page.goto(self.address + fragment)
        expect(page.locator("#state")).to_have_text("Ready")

    def objects(self):
        return {one.name: one for one in self.client.request(commands.ListObjects()).objects}

    def tidy(self):
        self.emulated.clock.speed = math.inf
        if self.client.status().state in ("stopped", "fault"):
            self.client.call(commands.Reset())
        until(lambda: self.client.status().state == "ready")
        self.client.call(commands.Place(objects=[commands.Thing(name="lemon")]))
        for name in self.objects().keys() - TAUGHT:
            self.client.call(commands.Forget(name=name))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def pixels(page, test):
    """How many of the picture's pixels pass a test of `r`, `g` and `b`, written in JavaScript."""
    return page.locator("#scene").evaluate(f"""canvas => {{
      const {{ data }} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let at = 0; at < data.length; at += 4) {{
        const [r, g, b, alpha] = [data[at], data[at + 1], data[at + 2], data[at + 3]];
        if (alpha === 255 && ({test})) count++;
      }}
      return count;
    }}""")
