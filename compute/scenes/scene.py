"""From a scan of a whole scene to a scan and a view of each thing in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.isolation import Background, find_table, split_scene
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.view import View, observe
from beliefscan.compute.scans.sampling import check_faces_sensor
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.finding import Explanation, Find
from beliefscan.compute.scenes.image import range_image
from beliefscan.compute.scenes.leads import Board
from beliefscan.compute.scenes.patches import find_patches

_FEWEST_POINTS = 200  # that make an image
_AS_VISIBLE = 0.05


def find_in_scene(
    scene: Scan,
    library: Library,
    *,
    priors: Mapping[str, float] | None = None,
    method: str = "default",
    background: Background | None = None,
) -> list[Find]:
    """The named objects and then the undecided ones, least hidden first; then the rest by size.

    No table is needed if the scene's rays are known. If they are not, and by the thesis's method,
    it is cut into objects by shape alone, which needs a table or a `background`.
    """

    def observer(scan: Scan) -> View:
        return observe(scan, library, priors=priors, method=method)

    if (
        not (scene.has_rays and library and method == "default")
        or len(scene.points) < _FEWEST_POINTS
    ):
        if scene.clear is not None and len(scene.points) < _FEWEST_POINTS:
            return [Find(scene, observer(scene))] if len(scene.points) else []
        things = split_scene(scene, background, lambda lump: observer(lump).unknown < 0.5)
        return [Find(one.scan, observer(one.scan)) for one in things]
    check_faces_sensor(scene.select(sample(np.arange(len(scene.points)), 2000)))
    diameters = library.surfaces.diameters
    image, is_background = range_image(scene, diameters.min()), None
    if background:
        is_background = np.zeros(len(image.points), bool)
        hits = replace(scene, points=image.ends[image.rays[image.is_hit, 0]])
        is_background[image.is_hit] = background.explains(hits)
    board = Board(find_patches(image, diameters.max(), is_background))
    explanation = Explanation(board, library, priors)
    explanation.add_known()
    explanation.add_leftovers(has_background=background is not None)
    if not (explanation.finds or background or scene.clear is not None or find_table(scene)):
        return [Find(scene, observer(scene))]  # no table shows, so it is not an empty one
    return sorted(explanation.finds, key=_rank)


def _rank(find: Find) -> tuple[bool, int, int]:
    return find.view.best is None, -round((find.visible or 0) / _AS_VISIBLE), -len(find.scan.points)
