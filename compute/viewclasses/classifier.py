"""Which side of a given object an image or a scan shows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses.appearance import AppearanceModel, class_evidence
from beliefscan.compute.viewclasses.camera import unit_mesh
from beliefscan.compute.viewclasses.classes import ViewClasses
from beliefscan.compute.viewclasses.paper import PaperModel
from beliefscan.compute.viewclasses.picture import Picture, cut_out
from beliefscan.compute.viewclasses.range_picture import range_picture
from beliefscan.compute.viewclasses.renders import Imaging, photographed, predictions, scanned

POOR_MATCH = 0.02  # a misfit above any that renders of the right object gave

Method = Literal["default", "paper"]


@dataclass(frozen=True, eq=False)
class Classification:
    """What was made of one image or scan.

    Attributes:
        belief: Over the classes, given that it shows this object. After a poor match, the prior.
        best: The likeliest class, or None after a poor match.
        viewpoint: (3,) the likeliest, in the object's frame. The paper's method finds none,
        misfit: nor this: the mean squared difference from the best render.
    """

    belief: Floats
    best: int | None
    viewpoint: Floats | None = None
    misfit: float | None = None


class ViewClassifier:
    """For one object. Each model is built when it is first needed, which takes seconds."""

    def __init__(self, mesh: Mesh, classes: ViewClasses) -> None:
        self.classes = classes
        self._mesh = unit_mesh(mesh, classes)
        self._paper: dict[Imaging, PaperModel] = {}

    def classify(self, seen: Floats | Scan, method: Method = "default") -> Classification:
        """Classify an (H, W) grey image of the object on a plain background, or a scan of it."""
        picture = range_picture(seen) if isinstance(seen, Scan) else cut_out(seen)
        if method == "paper":
            return self._by_segments(picture, scanned if isinstance(seen, Scan) else photographed)
        matches = self._appearance.matches(picture)
        first = matches[0]
        if not first.misfit < POOR_MATCH:
            return Classification(self.classes.priors, None, None, first.misfit)
        evidence = class_evidence(self.classes, matches)
        best = int(evidence.argmax())
        return Classification(evidence / evidence.sum(), best, first.camera.viewpoint, first.misfit)

    @cached_property
    def _appearance(self) -> AppearanceModel:
        return AppearanceModel(self._mesh)

    def _by_segments(self, picture: Picture, imaging: Imaging) -> Classification:
        if imaging not in self._paper:
            numbers = range(len(self.classes))
            renders = [predictions(self._mesh, self.classes, n, imaging) for n in numbers]
            self._paper[imaging] = PaperModel(renders)
        scores = self._paper[imaging].log_likelihoods(picture) + np.log(self.classes.priors)
        evidence = np.exp(scores - scores.max())
        return Classification(evidence / evidence.sum(), int(evidence.argmax()))
