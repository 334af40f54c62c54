"""Whole scenes, as the daemon and the file commands are given them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.isolation import Background
from beliefscan.compute.recognition import Library, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes import Find, find_in_scene
from beliefscan.compute.scenes.following import SAME_THING, overlap
from beliefscan.compute.scenes.patches import extent_of
from beliefscan.daemon.config import SceneSettings
from beliefscan.drivers.files import ReadOptions, read_scan


def read_background(settings: SceneSettings) -> Background:
    options = ReadOptions(units=settings.units, scene=True)
    return Background(read_scan(Path(settings.background), options))


def finds_in(
    scene: Scan,
    library: Library,
    background: Background | None,
    priors: Mapping[str, float] | None = None,
    method: str = "default",
) -> list[Find]:
    """As `find_in_scene`, but an empty table gives one find with no hits."""
    finds = find_in_scene(scene, library, priors=priors, method=method, background=background)
    if finds:
        return finds
    empty = scene.select(np.arange(0))
    return [Find(empty, observe(empty, library, priors=priors, method=method))]


def one_for_run(finds: list[Find], earlier: Find | None) -> Find:
    """The thing that a run's last view showed, if poses tell which; otherwise the largest."""
    if earlier and earlier.scan.to_table and finds[0].scan.to_table:
        same = max(finds, key=lambda find: overlap(earlier, find))
        if overlap(earlier, same) > SAME_THING:
            return same
    return finds[0] if len(finds) == 1 else max(finds, key=_width)


def _width(find: Find) -> float:
    return float(extent_of(sample(find.scan.points, 500)))
