"""Whole scenes: a depth camera's images, a laser scan of a heap, and simulated bins of parts."""

import time
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.recognition import Library
from beliefscan.compute.scenes import find_in_scene
from beliefscan.compute.simulation import ROUGH
from benchmarks import ppf, real
from benchmarks.cut_outs import CONFIDENT, chosen
from benchmarks.heaps import heap
from benchmarks.report import MissingDataError, Row, rate, timed
from benchmarks.shop import shop_meshes, titled
from benchmarks.trials import calibration_row, learn_from_meshes

_HEAPS, _PARTS, _BIN = 20, 16, 190.0
_LARGE = (2048, 1536)


@dataclass(frozen=True)
class Name:
    """One that was given. `truth` is what most of its hits lie on, if that is an object."""

    scene: real.Scene
    name: str
    belief: float
    truth: real.Placement | None
    is_right: bool


def run(options):
    return _real_rows(options) + _heap_rows(options)


def _real_rows(options):
    library, images = learn_from_meshes(real.meshes(real.CAMERA)), real.scenes(real.CAMERA)
    images = chosen(images, options)
    names, seconds = _search(images, library)
    rows = titled("camera", [*_rows(images, names, 0.8), _speed_row(images, seconds)])
    present = {one.name for image in images for one in image.objects}
    others = Library(one for one in library.objects if one.name not in present)
    wrong = _search(images, others)[0]
    counts = (
        f"{len(wrong)}; {sum(one.belief >= CONFIDENT for one in wrong)} in {len(images)} images"
    )
    rows.append(Row("camera, true objects left out: names; confident ones", counts))
    scans = real.scenes(("uwa",))
    names, seconds = _search(scans, learn_from_meshes(real.meshes(("uwa",))))
    return rows + titled("laser", [*_rows(scans, names, 0.95), Row("time", f"{seconds:.2f} s")])


def _heap_rows(options):
    rng, meshes = options.rng(), shop_meshes("taught")
    library = learn_from_meshes(meshes)

    def heap_of(parts, **optics):
        return heap(parts, rng.choice([*parts], _PARTS).tolist(), rng, ROUGH, _BIN, **optics)

    heaps = [heap_of(meshes) for _ in range(options.trials(_HEAPS))]
    names, seconds = _search(heaps, library)
    rows = [*_rows(heaps, names, 0.8), Row(f"time for {_PARTS} parts", f"{seconds:.2f} s")]
    rows.append(calibration_row("ECE of names", [(True, n.belief, n.is_right) for n in names]))
    large = [heap_of(meshes, pixels=_LARGE)]
    names, seconds = _search(large, library)
    rows += titled("3 megapixels", [*_rows(large, names)[:2], Row("time", f"{seconds:.2f} s")])
    catalogue = shop_meshes("catalogue")
    heaps = [heap_of(catalogue) for _ in range(options.trials(_HEAPS // 4))]
    names, seconds = _search(heaps, learn_from_meshes(catalogue))
    rows += titled("200 objects", [*_rows(heaps, names)[:3], Row("time", f"{seconds:.2f} s")])
    return titled("heaps, rough sensor", rows)


def _search(scenes, library):
    """The names given in all scenes, and the mean time for one."""
    found, seconds = timed(lambda scene: find_in_scene(scene.scan, library), scenes)
    names = []
    for scene, finds in zip(scenes, found, strict=True):
        tree, taken = tree_of(scene.scan.points), set()
        for find in (one for one in finds if one.view.best):
            view, hits = find.view, closest(tree, sample(find.scan.points, 200))[1]
            truth = max(scene.objects, key=lambda one, hits=hits: one.hits[hits].mean())
            truth = truth if truth.hits[hits].mean() > 0.5 else None
            is_right = truth and truth not in taken and truth.name == view.best
            is_right = bool(is_right and truth.is_at(view.pose.pose))
            taken |= {truth} if is_right else set()
            names.append(Name(scene, view.best, view.belief[view.best], truth, is_right))
    return names, seconds


def _rows(scenes, names, target=None):
    sought = [
        one
        for scene in scenes
        for one in scene.objects
        if (one.visible is None or one.visible >= 0.5)
    ]
    found = {one.truth for one in names if one.is_right}
    confident = [one.is_right for one in names if one.belief >= CONFIDENT]
    return [
        rate("at least half visible: named and posed", [one in found for one in sought], target),
        rate("names that are right", [one.is_right for one in names], target and 0.95),
        rate("confident names that are right", confident, target and 0.99)
        if confident
        else Row("confident names that are right", "none is confident"),
        *(
            Row(
                one.scene.title,
                f"{one.truth.name if one.truth else 'clutter'} named {one.name}, {one.belief:.3f}",
            )
            for one in names
            if not one.is_right
        ),
    ]


def _speed_row(images, seconds):
    """PPF is told one object of each image. Its time holds its normals, but not its training."""
    try:
        ppf.opencv()
    except MissingDataError:
        return Row("time for 21 objects", f"{seconds:.2f} s; PPF is not installed")
    times = []
    for image in images[:: max(len(images) // 3, 1)]:
        model, began = ppf.Model(image.objects[0].mesh), time.process_time()
        model.locate(ppf.oriented_points(image.scan))
        times.append(time.process_time() - began)
    theirs = float(np.mean(times))
    result = f"{seconds:.2f} s; PPF {theirs:.2f} s for one object"
    return Row("time for 21 objects", result, "half of PPF", seconds <= theirs / 2)
