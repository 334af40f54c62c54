"""The class of a picture by its whole appearance: find every camera that could have taken it."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.viewclasses.alignment import Aligner, Alignment
from beliefscan.compute.viewclasses.belief import belief_around
from beliefscan.compute.viewclasses.classes import ViewClasses
from beliefscan.compute.viewclasses.picture import Picture
from beliefscan.compute.viewclasses.templates import Templates

_GUESSES = 24
# Pixels, steps, and the ratio to the best misfit within which a match goes on.
_ROUNDS = ((1200, 2, 3.0), (1200, 2, 2.0), (4000, 2, 1.6), (9000, 3, np.inf))
_SAME = 1 + 2 * np.cos(np.radians(4))  # the trace of a turn too small to make another match
# Residuals are far from independent. These two gave the best log score on renders and simulated
# scans of eight objects.
_INDEPENDENT_PATCHES = 20
_ERROR_FACTOR = 12


class AppearanceModel:
    """Renders a unit mesh, so it needs no training beyond its templates."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._templates = Templates(mesh)

    def matches(self, picture: Picture) -> list[Alignment]:
        """The distinct cameras that explain the picture about as well as the best, best first."""
        matches = [Alignment(camera) for camera in self._templates.guesses(picture, _GUESSES)]
        for pixels, steps, ratio in _ROUNDS:
            aligner = Aligner(self._mesh, picture, pixels)
            for _ in range(steps):
                matches = [aligner.improved(match.camera) for match in matches]
            matches = _contenders(matches, ratio)
        return matches


def class_evidence(classes: ViewClasses, matches: list[Alignment]) -> Floats:
    """Prior times likelihood of each class, up to a factor that all objects share for a picture."""
    weights = np.array([match.misfit for match in matches]) ** (-_INDEPENDENT_PATCHES / 2)
    shares = [belief_around(classes, m.camera.viewpoint, _ERROR_FACTOR * m.error) for m in matches]
    evidence: Floats = weights @ np.array(shares)
    return evidence


def _contenders(matches: list[Alignment], ratio: float) -> list[Alignment]:
    kept: list[Alignment] = []
    for match in sorted(matches, key=lambda match: match.misfit):
        if kept and match.misfit > ratio * kept[0].misfit:
            break
        if all(np.vdot(match.camera.rotation, other.camera.rotation) < _SAME for other in kept):
            kept.append(match)
    return kept
