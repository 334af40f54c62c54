"""Whole scenes: a depth camera's images, a laser scan of a heap, and simulated bins of parts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import trimesh

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.isolation import find_table
from beliefscan.compute.recognition import Evidence, Library, View, accumulate
from beliefscan.compute.recognition.findings import assurance
from beliefscan.compute.scenes import find_in_scene
from beliefscan.compute.simulation import ROUGH
from benchmarks import ppf, real
from benchmarks.cut_outs import CONFIDENT, chosen
from benchmarks.heaps import heap
from benchmarks.report import MissingDataError, Row, rate, timed
from benchmarks.shop import shop_meshes, titled
from benchmarks.trials import calibration_row, learn_from_meshes

_HEAPS, _PARTS, _BIN = 20, 16, 190.0
_VARIANTS, _CLUTTER = 5, 3  # of the parts of a mixed heap
_LARGE = (2048, 1536)


@dataclass(frozen=True)
class Name:
    """One that was given. `truth` is what most of its hits lie on, if that is an object."""

    scene: real.Scene
    name: str
    belief: float
    truth: real.Placement | None
    is_right: bool
    view: View


def run(options):
    return _real_rows(options) + _heap_rows(options)


def _real_rows(options):
    library, images = learn_from_meshes(real.meshes(real.CAMERA)), real.scenes(real.CAMERA)
    images = chosen(images, options)
    names, seconds = _search(images, library)
    rows = titled("camera", [*_rows(images, names, 0.8), *_speed_rows(images, seconds)])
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
    rows += titled("mixed", _mixed_rows(meshes, library, options.trials(_HEAPS // 2), rng))
    large = [heap_of(meshes, pixels=_LARGE)]
    names, seconds = _search(large, library)
    rows += titled("3 megapixels", [*_rows(large, names)[:2], Row("time", f"{seconds:.2f} s")])
    catalogue = shop_meshes("catalogue")
    heaps = [heap_of(catalogue) for _ in range(options.trials(_HEAPS // 4))]
    names, seconds = _search(heaps, learn_from_meshes(catalogue))
    rows += titled("200 objects", [*_rows(heaps, names), Row("time", f"{seconds:.2f} s")])
    return titled("heaps, rough sensor", rows)


def _mixed_rows(taught, library, count, rng):
    """Half of each heap is untaught: variants of the parts, and plain blocks and rods."""
    variants, heaps = shop_meshes("untaught"), []
    for _ in range(count):
        clutter = {f"clutter {at}": _block_or_rod(rng) for at in range(_CLUTTER)}
        known = rng.choice([*taught], _PARTS - _VARIANTS - _CLUTTER)
        order = rng.permutation([*known, *rng.choice([*variants], _VARIANTS), *clutter])
        heaps.append(heap(taught | variants | clutter, order.tolist(), rng, ROUGH, _BIN))
    names = _search(heaps, library)[0]
    given, things = {one.truth: one for one in names}, [t for h in heaps for t in h.objects]
    found = [one in given and given[one].is_right for one in _sought(heaps) if one.name in taught]
    of_variants = [given.get(one) for one in things if one.name in variants]
    sure = [one if one and one.belief >= CONFIDENT else None for one in of_variants]
    strange = [one in given for one in things if one.name.startswith("clutter")]
    return [
        rate("taught parts at least half visible: named and posed", found),
        rate("clutter given a name", strange),
        rate("variants given a name", of_variants),
        rate("variants given a confident name", sure),
        rate("the same, with no feature unchecked", [one and not _unchecked(one) for one in sure]),
        *_wrong_rows(one for one in names if one.belief >= CONFIDENT),
    ]


def _block_or_rod(rng):
    sizes = rng.uniform(8, 50, 3)
    shape = trimesh.creation.box(sizes)
    if rng.random() < 0.5:
        shape = trimesh.creation.cylinder(sizes[0] / 3, sizes[1], sections=64)
    return Mesh(shape.vertices, shape.faces)


def _unchecked(name):
    """The holes, pockets and bosses that it says no ray reached."""
    evidence = accumulate(Evidence.start(name.view.library), name.view)
    return [one for one, _ in assurance(evidence, name.name).unchecked if one.kind != "face"]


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
            names.append(Name(scene, view.best, view.belief[view.best], truth, is_right, view))
    return names, seconds


def _sought(scenes):
    things = (one for scene in scenes for one in scene.objects)
    return [one for one in things if one.visible is None or one.visible >= 0.5]


def _rows(scenes, names, target=None):
    sought, found = _sought(scenes), {one.truth for one in names if one.is_right}
    confident = [one.is_right for one in names if one.belief >= CONFIDENT]
    return [
        rate("at least half visible: named and posed", [one in found for one in sought], target),
        rate("names that are right", [one.is_right for one in names], target and 0.95),
        rate("confident names that are right", confident, target and 0.99)
        if confident
        else Row("confident names that are right", "none is confident"),
        *_wrong_rows(names),
    ]


def _wrong_rows(names):
    return [
        Row(
            one.scene.title,
            f"{one.truth.name if one.truth else 'clutter'} named {one.name}, {one.belief:.3f}",
        )
        for one in names
        if not one.is_right
    ]


def _speed_rows(images, seconds):
    """PPF is told which object to find. Only OpenCV's matching and its ICP are timed."""
    try:
        ppf.opencv()
    except MissingDataError:
        return [Row("time for 21 objects", f"{seconds:.2f} s; PPF is not installed")]
    model_of, whole, on_table = cache(ppf.Model), [], []
    for image in images:
        cloud, table = ppf.oriented_points(image.scan), find_table(image.scan)
        standing = cloud[(table.clearance(cloud[:, :3]) > 1) & table.covers(cloud[:, :3])]
        sought = _sought([image])
        whole += [(one, *model_of(one.mesh).search(cloud)) for one in sought[:1]]
        on_table += [(one, *model_of(one.mesh).search(standing)) for one in sought]
    rows = [Row("time for 21 objects", f"{seconds:.2f} s")]
    for title, results in ("the whole image", whole), ("the table taken away", on_table):
        theirs = float(np.mean([taken for _, _, taken in results]))
        result = f"{theirs:.2f} s; ours is {seconds / theirs:.2f} of it"
        rows += [
            rate(f"PPF, {title}: posed", [one.is_at(pose) for one, pose, _ in results]),
            Row(f"PPF, {title}: time for one object", result, "half", seconds <= theirs / 2),
        ]
    return rows
