"""Whole table tops, as the daemon is given them."""

from pathlib import Path

import numpy as np

from beliefscan.compute.isolation import Background, split_scene
from beliefscan.compute.recognition import Library, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.config import SceneSettings
from beliefscan.drivers.files import ReadOptions, read_scan


def read_background(settings: SceneSettings) -> Background:
    options = ReadOptions(units=settings.units, scene=True)
    return Background(read_scan(Path(settings.background), options))


def objects_in(scene: Scan, library: Library | None, background: Background | None) -> list[Scan]:
    """A scan of each object, with known ones left whole. An empty table gives one empty scan."""

    def is_known(lump: Scan) -> bool:
        return library is not None and observe(lump, library).unknown < 0.5

    found = split_scene(scene, background, is_known)
    return [each.scan for each in found] or [scene.select(np.arange(0))]
