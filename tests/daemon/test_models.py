"""Objects as meshes over the bus: teaching from one, and getting one to draw."""

import numpy as np
import pytest
import trimesh

from beliefscan.compute.geometry.decimation import decimated
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.protocol import RefusedError, commands
from beliefscan.protocol.points import pack_points, unpack_points
from tests.daemon.harness import submit_run

BOX = trimesh.creation.box([20, 50, 30]).apply_translation([100, 0, 0])
CORNERS = BOX.triangles.reshape(-1, 3)


def test_decimation_keeps_the_shape_and_only_welds_a_small_mesh():
    ball = trimesh.creation.icosphere(5, radius=30)
    thin = decimated(Mesh(ball.vertices, ball.faces), 2000)
    assert 800 < len(thin.faces) <= 2000
    assert np.allclose(np.linalg.norm(thin.vertices, axis=1), 30, atol=0.3)
    assert trimesh.Trimesh(thin.vertices, thin.faces).volume == pytest.approx(ball.volume, rel=0.03)
    welded = decimated(Mesh(CORNERS, np.arange(36).reshape(-1, 3)), 12)
    assert len(welded.vertices) == 8
    assert np.allclose(welded.triangles, BOX.triangles)


def test_a_mesh_comes_back_in_its_own_frame_but_not_for_a_run_that_knew_another(client):
    run = submit_run(client, "block", views=1).run
    assert client.request(commands.GetModel(name="block", run=run)).model
    client.call(commands.Teach(name="block", triangles=pack_points(CORNERS), replace=True))
    model = client.request(commands.GetModel(name="block")).model
    vertices = unpack_points(model.triangles)
    assert np.allclose(model.size, [50, 30, 20], atol=0.01)
    assert np.allclose([vertices.min(axis=0), vertices.max(axis=0)], BOX.bounds, atol=0.01)
    assert len(vertices) == 36
    with pytest.raises(RefusedError, match="taught again"):
        client.request(commands.GetModel(name="block", run=run))

    for corners, complaint in [(CORNERS[:0], "three finite"), (CORNERS * 1000, "units")]:
        with pytest.raises(RefusedError, match=complaint):
            client.call(commands.Teach(name="bad", triangles=pack_points(corners)))


def test_the_unchecked_patches_are_those_that_faced_away(rig):
    rig.start()
    toward = (view := rig.scan().view).to_table.rotation @ np.array(view.toward)
    verdict = rig.finish()
    pose = verdict.pose or verdict.nearest.pose
    model = rig.request(commands.GetModel(name="lemon")).model
    facing = unpack_points(model.patch_normals) @ np.transpose(pose.rotation) @ toward
    shares = np.array([*verdict.checked_patches], int) / 9
    assert shares[facing < 0].mean() < 0.02
    assert shares[facing > 0.7 * facing.max()].mean() > 0.2
