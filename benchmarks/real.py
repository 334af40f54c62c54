"""Real scans with their meshes and true poses: two laser sets, and a depth camera's.

The scans are the Stanford Computer Graphics Laboratory's, those of Mian, Bennamoun and Owens
(`uwa`), and YCB-Video's (Xiang, Schmidt, Narayanan and Fox).
"""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from beliefscan.compute.arrays import Flags
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.scans.scan import Scan
from beliefscan.drivers.files import Intrinsics, ReadOptions, read_mesh, read_scan
from benchmarks.poses import distances_to, surface_gaps
from benchmarks.report import data_folder

LASER, CAMERA = ("stanford", "uwa"), ("ycbv",)


@dataclass(frozen=True, eq=False)
class Placement:
    """The truth about one object in a scan.

    Attributes:
        pose: From the mesh to the scan.
        hits: Which of the whole scan's points its mask covers.
        visible: The share of its outline that nothing hides, where the data set says.
    """

    name: str
    mesh: Mesh
    diameter: float
    pose: Pose
    hits: Flags
    visible: float | None = None

    def is_at(self, pose):
        """Whether a pose puts the mesh within a tenth of its diameter, on average."""
        return bool(surface_gaps(self.mesh, pose, self.pose).mean() < self.diameter / 10)


@dataclass(frozen=True, eq=False)
class Scene:
    """A whole scan: hits and the sensor's position."""

    title: str
    scan: Scan
    objects: list[Placement]


@dataclass(frozen=True, eq=False)
class CutOut:
    """The hits under one object's mask, and the sensor's position. Nothing marks what hid it."""

    title: str
    scan: Scan
    truth: Placement


def meshes(sets):
    """By name, for `LASER`, `CAMERA` or any other tuple of data sets."""
    return {name: mesh for one in sets for name, mesh, _ in _models(one).values()}


def scenes(sets):
    return [scene for one in sets for scene in (_images if one in CAMERA else _laser_scans)(one)]


def cut_outs(sets):
    return [
        CutOut(f"{scene.title} {one.name}", scene.scan.select(one.hits), one)
        for scene in scenes(sets)
        for one in scene.objects
    ]


def _folder(data_set):
    return data_folder(f"real/{data_set}")


def _read_json(path):
    return json.loads(path.read_text())


@cache
def _models(data_set):
    """The name, mesh and diameter of each object number."""
    folder, models = _folder(data_set), {}
    for number, facts in _read_json(folder / "models_info.json").items():
        mesh = read_mesh(folder / "models" / f"obj_{int(number):06}.ply", "mm")
        models[int(number)] = facts["name"], mesh, facts["diameter"]
    return models


def _pose(rotation, translation):
    return Pose(np.reshape(rotation, (3, 3)), np.array(translation, dtype=float))


def _laser_scans(data_set):
    """These come with no masks. Each hit goes to the nearest object, however far off it lies."""
    folder = _folder(data_set)
    for file, truth in _read_json(folder / "truth.json").items():
        scan = read_scan(
            folder / "scenes" / file, ReadOptions(units="mm", sensor=tuple(truth["sensor"]))
        )
        models = [_models(data_set)[one["obj_id"]] for one in truth["objects"]]
        poses = [_pose(one["R"], one["t"]) for one in truth["objects"]]
        placed, owners = list(zip(models, poses, strict=True)), np.zeros(len(scan.points))
        if len(placed) > 1:
            gaps = [distances_to(m[1], pose.inverse().apply(scan.points)) for m, pose in placed]
            owners = np.argmin(gaps, axis=0)
        objects = [Placement(*m, pose, owners == at) for at, (m, pose) in enumerate(placed)]
        yield Scene(file.removesuffix(".ply"), scan, objects)


def _images(data_set):
    """Depth images in the BOP layout."""
    for folder in sorted((_folder(data_set) / "test").iterdir()):
        cameras, truths, extras = (
            _read_json(folder / f"scene_{part}.json") for part in ("camera", "gt", "gt_info")
        )
        for number, camera in cameras.items():
            fx, _, cx, _, fy, cy, *_ = camera["cam_K"]
            options = ReadOptions(
                intrinsics=Intrinsics(fx, fy, cx, cy), depth_scale=camera["depth_scale"]
            )
            stem = f"{int(number):06}"
            scan = read_scan(folder / "depth" / f"{stem}.png", options)
            pixels = scan.points[:, :2] / scan.points[:, 2:] * (fx, fy) + (cx, cy)
            columns, rows = pixels.round().astype(int).T
            objects = []
            for at, (one, extra) in enumerate(zip(truths[number], extras[number], strict=True)):
                with Image.open(folder / "mask_visib" / f"{stem}_{at:06}.png") as mask:
                    hits = np.asarray(mask)[rows, columns] > 0
                pose = _pose(one["cam_R_m2c"], one["cam_t_m2c"])
                model = _models(data_set)[one["obj_id"]]
                objects.append(Placement(*model, pose, hits, extra["visib_fract"]))
            yield Scene(f"{folder.name}/{stem}", scan, objects)
