"""An object's view classes: groups of viewpoints from which it looks much the same."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.viewclasses.edges import straight_edges, visible_edges
from beliefscan.compute.viewclasses.relief import relief_features
from beliefscan.compute.viewclasses.sphere import AREAS, VIEWPOINTS, nearest_viewpoint

USUAL_RANGE = 7.0  # radii from the centre to a sensor, where none is given
MOST_CLASSES = 24
_SMALLEST_CLASS = 6  # viewpoints; fewer make an accidental view
_FEW_EDGES = 4
_EDGE_CUT = 0.2  # one less the cosine between two views' edge vectors
_RELIEF_CUT = (0.05, 0.15)  # radii; within these, a third of the greatest difference


@dataclass(frozen=True, eq=False)
class ViewClasses:
    """A partition of the view sphere, in the object's frame. Class 0 is the largest.

    Attributes:
        labels: (320,) the class of each of `VIEWPOINTS`.
        center: (3,) of the view sphere, which is that of the object's bounding box.
        radius: From there to the farthest point, in millimetres.
        basis: What the viewpoints were compared by.
    """

    labels: Ints
    center: Floats
    radius: float
    basis: Literal["edges", "appearance"]

    def __len__(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def priors(self) -> Floats:
        """Each class's share of the sphere."""
        return np.bincount(self.labels, AREAS).astype(float)

    def viewpoints(self, number: int) -> Floats:
        """The (N, 3) unit vectors of one class."""
        members: Flags = self.labels == number
        return VIEWPOINTS[members]

    def characteristic_view(self, number: int) -> Floats:
        """The (3,) viewpoint of a class that lies deepest inside it."""
        own, others = self.viewpoints(number), VIEWPOINTS[self.labels != number]
        deepest: Floats = own[(own @ others.T).max(axis=1, initial=-1).argmin()]
        return deepest

    def class_of(self, directions: Floats) -> Ints:
        """The classes of (..., 3) directions from the centre towards a sensor."""
        return self.labels[nearest_viewpoint(directions)]

    def random_directions(self, number: int, count: int, rng: np.random.Generator) -> Floats:
        """(count, 3) unit vectors drawn evenly from the part of the sphere that a class covers."""
        found: Floats = np.empty((0, 3))
        while len(found) < count:
            tries = unit(rng.normal(size=(1000, 3)))
            found = np.vstack([found, tries[self.class_of(tries) == number]])
        return found[:count]


def view_classes(mesh: Mesh) -> ViewClasses:
    """Cluster the viewpoints by the edges that they show or, if those are few, by appearance."""
    from scipy.spatial.distance import pdist

    corners = mesh.triangles.reshape(-1, 3)
    center = (corners.min(axis=0) + corners.max(axis=0)) / 2
    radius = float(np.linalg.norm(corners - center, axis=1).max())
    if not radius > 0:
        raise InputError("the mesh has no extent; export it again with its faces")
    eyes = center + USUAL_RANGE * radius * VIEWPOINTS
    seen = visible_edges(mesh, straight_edges(mesh, radius), eyes)
    if np.quantile(seen.sum(axis=1), 0.1) >= _FEW_EDGES:
        # The cosine needs a bit set, so "no edge at all" gets one of its own.
        bits = np.column_stack([seen, ~seen.any(axis=1)]).astype(float)
        return ViewClasses(_clusters(pdist(bits, "cosine"), _EDGE_CUT), center, radius, "edges")
    distances = pdist(relief_features(mesh, center, radius))
    cut = float(np.clip(distances.max() / 3, *_RELIEF_CUT))
    return ViewClasses(_clusters(distances, cut), center, radius, "appearance")


def _clusters(distances: Floats, cut: float) -> Ints:
    """Average-linkage clusters, by falling area. Views in tiny ones join the most alike other."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    found = fcluster(linkage(distances, "average"), cut, "distance")
    sizes = np.bincount(found)
    largest = np.argsort(-sizes, kind="stable")[:MOST_CLASSES]
    kept = largest[sizes[largest] >= min(_SMALLEST_CLASS, sizes.max())]
    members = found[:, None] == kept
    likest = (squareform(distances) @ members / sizes[kept]).argmin(axis=1)
    labels = np.where(members.any(axis=1), members.argmax(axis=1), likest)
    by_area = np.argsort(-np.bincount(labels, AREAS).round(9), kind="stable")
    renumbered: Ints = np.argsort(by_area)[labels]
    return renumbered
