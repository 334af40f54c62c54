"""Data sets in the layout of the BOP benchmark (Hodan and others, ECCV 2018), and its results."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.drivers.files.reading import SUFFIXES

Parsed = TypeVar("Parsed")

_CAMERAS = "scene_camera.json"


class Annotation(NamedTuple):
    """An object's number, the pose from its model to the camera, and the share that shows."""

    number: int
    pose: Pose
    visible: float


class BopImage(NamedTuple):
    """A depth image by its numbers. `truth` is None if the data set keeps that private."""

    scene: int
    number: int
    path: Path
    truth: list[Annotation] | None


class Estimate(NamedTuple):
    """A row of results. `seconds` are for the whole image."""

    image: BopImage
    number: int
    score: float
    pose: Pose
    seconds: float


class _Truth(msgspec.Struct):
    obj_id: int
    rotation: Annotated[list[float], msgspec.Meta(min_length=9, max_length=9)] = msgspec.field(
        name="cam_R_m2c"
    )
    cam_t_m2c: Annotated[list[float], msgspec.Meta(min_length=3, max_length=3)]


class _Extra(msgspec.Struct):
    visib_fract: float = 1.0


class _Target(msgspec.Struct):
    scene_id: int
    im_id: int


class _Model(msgspec.Struct):
    name: str | None = None


def bop_scenes(folder: Path) -> list[Path]:
    """The scenes of a data set's first test split, of a split, or the one scene. Else none."""
    for place in (folder / _CAMERAS, f"*/{_CAMERAS}", f"test*/*/{_CAMERAS}"):
        found = [place] if isinstance(place, Path) else sorted(folder.glob(place))
        scenes = [one.parent for one in found if one.is_file() and (one.parent / "depth").is_dir()]
        if scenes := [one for one in scenes if one.resolve().name.isdecimal()]:
            return [one for one in scenes if one.parent == scenes[0].parent]
    return []


def bop_images(scenes: list[Path]) -> list[BopImage]:
    """All of them, or those that the data set's list of targets names."""
    is_test = scenes[0].resolve().parent.name.startswith("test")
    targets = _read(_root(scenes) / "test_targets_bop19.json", list[_Target]) if is_test else None
    wanted, images = {(one.scene_id, one.im_id) for one in targets or []}, []
    for folder in scenes:
        scene = int(folder.resolve().name)
        truths = _read(folder / "scene_gt.json", dict[int, list[_Truth]]) or {}
        extras = _read(folder / "scene_gt_info.json", dict[int, list[_Extra]]) or {}
        for path in sorted((folder / "depth").iterdir()):
            if not (path.stem.isdecimal() and path.suffix.lower() in SUFFIXES):
                continue
            number = int(path.stem)
            if not wanted or (scene, number) in wanted:
                truth = (
                    _annotations(truths[number], extras.get(number), folder)
                    if number in truths
                    else None
                )
                images.append(BopImage(scene, number, path, truth))
    return images


def bop_names(scenes: list[Path]) -> dict[str, int]:
    """The numbers of those objects to which `models_info.json` gives a name."""
    root = _root(scenes)
    for path in (root / "models" / "models_info.json", root / "models_info.json"):
        if models := _read(path, dict[int, _Model]):
            return {model.name: number for number, model in models.items() if model.name}
    return {}


def write_bop_results(path: Path, estimates: Iterable[Estimate]) -> None:
    with path.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["scene_id", "im_id", "obj_id", "score", "R", "t", "time"])
        for image, number, score, pose, seconds in estimates:
            turn, shift = (
                " ".join(map(str, x.ravel().tolist())) for x in (pose.rotation, pose.translation)
            )
            table.writerow([image.scene, image.number, number, score, turn, shift, seconds])


def _root(scenes: list[Path]) -> Path:
    return scenes[0].resolve().parent.parent


def _annotations(
    truths: list[_Truth], extras: list[_Extra] | None, folder: Path
) -> list[Annotation]:
    if extras is not None and len(extras) != len(truths):
        raise InputError(f"{folder}: scene_gt.json and scene_gt_info.json list different objects.")
    return [
        Annotation(
            one.obj_id,
            Pose(np.reshape(one.rotation, (3, 3)), np.array(one.cam_t_m2c)),
            extra.visib_fract,
        )
        for one, extra in zip(truths, extras or [_Extra()] * len(truths), strict=True)
    ]


def _read(path: Path, kind: type[Parsed]) -> Parsed | None:
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not as the BOP layout has it: {error}.") from error
