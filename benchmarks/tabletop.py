"""Isolation in the labelled scenes of the Object Segmentation Database (Andreas Richtsfeld)."""

from pathlib import Path

import numpy as np
from pypcd4 import PointCloud

from beliefscan.compute.arrays import Ints
from beliefscan.compute.geometry.neighbours import closest, tree_of
from beliefscan.compute.isolation import split_scene
from beliefscan.compute.scenes import find_in_scene
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.files import ReadOptions, read_scan
from benchmarks.report import Options, Row, data_folder, rate, timed
from benchmarks.trials import learn_from_meshes


def run(options: Options) -> list[Row]:
    files = sorted(data_folder("tabletop").glob("learn*.pcd"))
    scans = [read_scan(path, ReadOptions(scene=True)) for path in files]
    scenes, seconds = timed(split_scene, scans)
    library = learn_from_meshes({name: solid.mesh(16) for name, solid in DEMO_OBJECTS.items()})
    overlaps, searched, names = [], [], 0
    for path, scan, objects in zip(files, scans, scenes, strict=True):
        labels, finds = _object_labels(path), find_in_scene(scan, library)
        names += sum(find.view.best is not None for find in finds)
        tree = tree_of(scan.points)
        held = [labels[closest(tree, find.scan.points)[1]] for find in finds]
        for label in np.unique(labels[labels > 0]):
            truth = np.flatnonzero(labels == label)
            overlaps.append(max((_overlap(truth, found.hits) for found in objects), default=0.0))
            searched.append(any(np.mean(one == label) > 0.9 for one in held))
    return [
        rate("objects isolated with IoU above 0.7", np.array(overlaps) > 0.7, at_least=0.85),
        Row("IoU: mean; lowest", f"{np.mean(overlaps):.2f}; {min(overlaps):.2f}"),
        Row("objects found; labelled", f"{sum(map(len, scenes))}; {len(overlaps)}"),
        rate("searched for six other objects: each is a find of its own", searched),
        Row("names given to these strangers", str(names)),
        Row("time for a 640 x 480 scene", f"{seconds * 1000:.0f} ms"),
    ]


def _object_labels(path: Path) -> Ints:
    """For each valid point its object, or 0 for the table."""
    table = PointCloud.from_path(path).pc_data
    return table["label"][np.isfinite(table["z"])] // 10


def _overlap(one: Ints, other: Ints) -> float:
    return len(np.intersect1d(one, other)) / len(np.union1d(one, other))
