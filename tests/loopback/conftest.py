"""Real drivers against emulators, or against real devices.

BELIEFSCAN_TEST_CONFIG names a rig's config file: the conformance tests then run on its devices.
Nothing moves unless BELIEFSCAN_TEST_MOTION=1, and the laser stays off unless
BELIEFSCAN_TEST_LASER=1. BELIEFSCAN_TEST_PORT names a port with a loopback plug, for the link tests.
"""

from contextlib import ExitStack

import pytest
import structlog

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.rig import Rig


@pytest.fixture
def start():
    """Starts emulated rigs; gives (emulated, rig), homed unless told otherwise."""
    with ExitStack() as stack:

        def start(solid=DEMO_OBJECTS["lemon"], *, home=True, believed=None, **options):
            emulated = stack.enter_context(
                EmulatedRig(solid, **{"seed": 1, "noise": 0.02} | options)
            )
            settings = believed(emulated.settings) if believed else emulated.settings
            rig = stack.enter_context(Rig(settings, emulated.clock))
            if home:
                rig.home()
            return emulated, rig

        yield start


@pytest.fixture(autouse=True)
def default_logging():
    """A daemon or a command that ran earlier in this process will have set a level of its own."""
    structlog.reset_defaults()
