import pytest

from beliefscan.compute.errors import InputError
from beliefscan.drivers.links.clock import SystemClock
from beliefscan.drivers.registry import make_sensor
from beliefscan.drivers.settings import SensorSettings


@pytest.fixture
def sensor_named(tmp_path, monkeypatch):
    """Builds a sensor, with a package of plug-ins installed."""
    (tmp_path / "acme.py").write_text(
        "from beliefscan.drivers.sensors.rf60x import Rf60x\nclass Acme(Rf60x): factory_baud = 4800"
    )
    metadata = tmp_path / "acme-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[beliefscan.sensors]\nacme = acme:Acme\nbroken = acme:Gone\nstranger = json:JSONDecoder\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: make_sensor(SensorSettings(driver=name, port="unopened"), SystemClock())


def test_a_driver_plugs_in_by_entry_point(sensor_named):
    assert sensor_named("acme").link.baud == 4800


@pytest.mark.parametrize(
    ("name", "message"),
    [("acne", "choose from acme, "), ("broken", "cannot be loaded"), ("stranger", "not a Range")],
)
def test_a_wrong_driver_is_explained(sensor_named, name, message):
    with pytest.raises(InputError, match=f"sensor.driver: .*{message}"):
        sensor_named(name)
