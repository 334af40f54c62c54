import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.operations.teaching import Lesson
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import RefusedError, commands
from tests.daemon.harness import seen


@pytest.fixture
def file(state):
    return LibraryFile(state / "library.db")


def specimen(seed):
    return [[scan_view(DEMO_OBJECTS["big_sphere"], np.random.default_rng(seed), pitch=3.0)]]


def test_adding_and_replacing_at_once_is_refused_and_loses_nothing(client, file):
    before = file.entries()
    with pytest.raises(RefusedError, match="Choose one"):
        client.call(commands.Teach(name="lemon", scans=[seen("block")], add=True, replace=True))
    assert file.entries() == before


def test_the_bus_takes_a_padded_name_as_the_known_one_and_skips_known_scans(client, file):
    before, scans = file.entries(), [seen("lemon")]
    with pytest.raises(RefusedError, match="known already"):
        client.call(commands.Teach(name=" lemon", scans=scans))
    client.call(commands.Teach(name=" lemon", scans=scans, add=True))
    assert "already" in client.call(commands.Teach(name="lemon ", scans=scans, add=True)).notes[0]
    assert file.entries().keys() == before.keys()
    assert file.entries()["lemon"].scans == before["lemon"].scans + 1


def test_replacing_keeps_the_tolerance_and_the_label_however_the_name_is_spelt(file):
    Lesson(file, "caf\u00e9", tolerance=0.7, label=" balls").learn(specimen(0))
    Lesson(file, "cafe\u0301", replace=True).learn(specimen(1))
    entry = file.entries()["caf\u00e9"]
    assert (entry.tolerance, entry.label, entry.scans) == (0.7, "balls", 1)
    assert len(file.entries()) == 4


def test_a_known_scan_with_its_points_in_another_order_adds_nothing(file):
    [[scan]] = specimen(0)
    Lesson(file, "ball").learn([[scan]])
    reordered = scan.select(np.arange(len(scan.points))[::-1])
    assert Lesson(file, "ball", add=True).learn([[reordered]]) is None


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_learning_that_is_given_up_changes_nothing(file, share):
    def give_up(done, total):
        if done / total >= share:
            raise KeyboardInterrupt

    before = file.entries(), file.revision()
    with pytest.raises(KeyboardInterrupt):
        Lesson(file, "lemon", replace=True).learn(specimen(0), give_up)
    assert (file.entries(), file.revision()) == before


@pytest.mark.parametrize("name", [" ", " Unknown", "a\tb"])
def test_what_cannot_be_a_name_is_refused_before_there_is_data(file, name):
    with pytest.raises(InputError, match="name"):
        Lesson(file, name)
