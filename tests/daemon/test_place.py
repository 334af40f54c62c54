import numpy as np
import pytest

from beliefscan.compute.geometry.resting import resting_poses
from beliefscan.compute.simulation import as_mesh
from beliefscan.drivers.files import write_meshes
from beliefscan.protocol import RefusedError, commands
from benchmarks.blocks import milled
from tests.daemon.harness import cli

PLATE = milled(((0, 6), (0, 30), (0, 50)), [])


def test_a_plate_rests_most_often_on_its_large_faces():
    poses = resting_poses(PLATE)
    heights = [np.ptp(PLATE.vertices @ pose.rotation[2]) for pose in poses]
    np.testing.assert_allclose(heights, [6, 6, 30, 30, 50, 50], atol=1e-4)
    assert sum(pose.share for pose in poses) == pytest.approx(1)


def test_parts_are_changed_on_a_running_rig(rig, emulated, state):
    def place(*arguments, **options):
        return cli("place", *arguments, "--state", state, **options)

    def corners():
        vertices = as_mesh(emulated.world.part).vertices
        return np.array([vertices.min(axis=0), vertices.max(axis=0)])

    place("block", "--yaw", 30)
    assert rig.call(commands.Identify()).verdicts[0].object == "block"

    write_meshes(plate := state / "plate.stl", [PLATE])
    place(plate, "--at", "4,-2", "--yaw", 90)
    np.testing.assert_allclose(corners(), [[-11, -5, 0], [19, 1, 50]], atol=1e-4)
    place(plate, plate, *["--at", "0,0", "--rest", 1] * 2)
    np.testing.assert_allclose(corners()[:, 2], [0, 12], atol=1e-3)
    place(plate, plate)
    np.testing.assert_allclose(corners(), [[-8.5, -15, 0], [8.5, 15, 50]], atol=1e-4)
    assert "beyond the envelope" in place(plate, "--at", "60,0").stderr

    assert "6 resting poses" in place(plate, "--rest", 7, exit_code=2).stderr
    assert "no mesh file" in place("plat.stl", exit_code=2).stderr
    with pytest.raises(RefusedError, match="three finite corners"):
        rig.call(commands.Place(objects=[commands.Thing(triangles=bytes(24))]))
    place("empty")
    assert emulated.world.part is None


def test_only_a_simulated_rig_takes_parts(client):
    with pytest.raises(RefusedError, match="not simulated"):
        client.call(commands.Place())
