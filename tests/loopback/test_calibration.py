"""Calibration, on an emulated rig whose config is wrong."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.calibration import calibrate, misfit
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.sphere_views import scan_sphere
from benchmarks.rig import mismeasured, worst_ray_errors

RADIUS = 20.0
SPHERE = DEMO_OBJECTS["small_sphere"]
HOME = StagePosition()


@pytest.fixture(scope="module")
def survey():
    """The true geometry, and the sightings of a rig whose ruler was 2 mm and 1 degree off."""
    with EmulatedRig(SPHERE, seed=1, noise=0.1) as emulated:
        emulated.nudge(15, 5)
        true = emulated.settings.geometry
        rough = mismeasured(true, np.random.default_rng(3))
        with Rig(replace(emulated.settings, geometry=rough), emulated.clock) as rig:
            rig.home()
            return true, rough, scan_sphere(rig, RADIUS)


def test_every_ray_comes_back_to_within_a_fifth_of_a_millimetre(survey):
    true, rough, sightings = survey
    found = calibrate(rough, HOME, sightings, RADIUS, 2 * RADIUS)
    millimetres, degrees = worst_ray_errors(true, found.geometry)
    assert millimetres < 0.2
    assert degrees < 0.1
    assert found.gains == {}
    assert found.residual < 0.1
    assert found.position_error < 0.2
    assert misfit(found.geometry, sightings, RADIUS, 2 * RADIUS) < 0.1
    assert misfit(rough, sightings, RADIUS, 2 * RADIUS) > 0.5


@pytest.mark.parametrize(
    "gains", [{"turn": -1}, {"y": -1, "tilt": -1}, {"x": 1.02}, {"turn": 0.5, "y": 1.25}]
)
@pytest.mark.slow
def test_reversed_axes_and_wrong_scales_are_named(survey, gains):
    _, rough, sightings = survey
    factors = np.array(StagePosition(1, 1, 1, 1)._replace(**gains))
    miscounted = [dataclasses.replace(each, stops=each.stops / factors) for each in sightings]
    found = calibrate(rough, HOME, miscounted, RADIUS, 2 * RADIUS)
    assert found.gains == pytest.approx(gains, abs=0.002)


@pytest.mark.parametrize(("solid", "message"), [(SPHERE, "too near"), (None, "only 0 views")])
def test_a_sphere_that_is_central_or_missing_is_refused(start, solid, message):
    _, rig = start(solid)
    with pytest.raises(InputError, match=message):
        sightings = scan_sphere(rig, RADIUS, quick=True)
        calibrate(rig.model.geometry, HOME, sightings, RADIUS, 2 * RADIUS)
