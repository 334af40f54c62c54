"""A small data set in the BOP layout."""

import json

import numpy as np
from PIL import Image

from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.simulation import Group, Placed, Sensor, measure
from beliefscan.drivers.files import write_meshes
from tests.compute.test_isolation import TABLE

FOCAL, WIDTH, HEIGHT = 330.0, 200, 150


def camera(turn):
    """From the table's frame to that of a camera which looks down at its middle."""
    rotation = rotation_about([1, 0, 0], 135) @ rotation_about([0, 0, 1], turn)
    return Pose(rotation, np.array([0, 0, 450.0]))


def write_data_set(folder, solids, standing, turns=(20,)):
    """Superellipsoids by number stand at (number, x). There is an image for each camera's turn."""
    scene, rng = folder / "test" / "000003", np.random.default_rng(0)
    (scene / "depth").mkdir(parents=True)
    (folder / "models").mkdir()
    for number, solid in solids.items():
        write_meshes(folder / "models" / f"obj_{number:06}.ply", [solid.mesh(16)])
    poses = [(n, Pose(translation=np.array([x, 0, solids[n].size[2]]))) for n, x in standing]
    world = Group([TABLE, *(Placed(solids[number], pose) for number, pose in poses)])
    u, v = np.meshgrid(np.arange(WIDTH) - WIDTH / 2, np.arange(HEIGHT) - HEIGHT / 2)
    rays = unit(np.column_stack([u.ravel(), v.ravel(), np.full(u.size, FOCAL)]))
    cameras, truths = {}, {}
    for image, turn in enumerate(turns, 1):
        ranges = measure(Placed(world, camera(turn)), np.zeros(3), rays, Sensor(0.2), rng)
        counts = np.nan_to_num(10 * ranges * rays[:, 2], posinf=0).round().astype(np.uint16)
        Image.fromarray(counts.reshape(HEIGHT, WIDTH)).save(scene / "depth" / f"{image:06}.png")
        matrix = [FOCAL, 0, WIDTH / 2, 0, FOCAL, HEIGHT / 2, 0, 0, 1]
        cameras[image] = {"cam_K": matrix, "depth_scale": 0.1}
        truths[image] = [_annotation(number, camera(turn) @ pose) for number, pose in poses]
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    (scene / "scene_gt.json").write_text(json.dumps(truths))
    return scene


def _annotation(number, pose):
    turn, shift = pose.rotation.ravel().tolist(), pose.translation.tolist()
    return {"obj_id": number, "cam_R_m2c": turn, "cam_t_m2c": shift}
