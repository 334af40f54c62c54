"""What is known of one object's shape, whether that came from a mesh, a fit or scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import triangles_of
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.models.views import Views
from beliefscan.compute.simd.gaussians import log_densities

PATCHES = 256


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The motions that leave a surface as it is, in the model's frame.

    Attributes:
        center: (3,) through which all their axes pass.
        turns: (S, 3, 3) the identity first. Those about `axes` are left out.
        axes: (A, 3) unit vectors about which any turn does: a can has one, a ball three.
        look_alikes: (L, 12) packed motions that leave most of the surface as it is, but not all.
    """

    center: Floats
    turns: Floats
    axes: Floats
    look_alikes: Floats


@dataclass(frozen=True)
class Misfit:
    """How well what was learned explained the training views that it was not learned from.

    Attributes:
        spread: How far they lay from it, in mm: a standard deviation.
        share: Of their hits that it did not explain at all.
    """

    spread: float = 0.0
    share: float = 0.0


@dataclass(frozen=True, eq=False)
class Shape:
    """Millimetres, in the model's frame: centred, with x along its length and z its thickness.

    Attributes:
        frame: From there to the object's frame: the mesh's, or the first placement's.
        surfaces: One for a whole shape; otherwise also one for each placement that was scanned.
        views: Of each surface.
        bounds: (2, 3) the lowest and the highest corner of its box.
        flat_ends: (2, 3) which sides of that box hold an end face.
        patches: (PATCHES, 6) float32 centres and normals. Each spot belongs to the nearest.
        size_modes: (M, 3, 3) strains by which specimens differ, each of one standard deviation.
    """

    frame: Pose
    surfaces: tuple[Surface, ...]
    views: tuple[Views, ...]
    bounds: Floats
    flat_ends: Flags
    patches: Floats
    features: tuple[Feature, ...]
    symmetry: Symmetry
    misfit: Misfit
    size_modes: Floats

    @cached_property
    def extents(self) -> Floats:
        """(3,) length, width and thickness."""
        extents: Floats = self.bounds[1] - self.bounds[0]
        return np.maximum(extents, 1e-3 * float(extents.max()))

    @cached_property
    def diameter(self) -> float:
        return max(surface.diameter for surface in self.surfaces)

    @cached_property
    def area(self) -> float:
        return max(surface.area for surface in self.surfaces)

    def points(self) -> Floats:
        """(N, 3) spread over all that is known of the surface, in the object's frame."""
        return self.frame.apply(np.vstack([surface.samples[:, :3] for surface in self.surfaces]))

    def mesh(self) -> Mesh:
        """The widest surface as loose triangles, in the object's frame."""
        corners = triangles_of(max(self.surfaces, key=lambda one: one.area).tree).reshape(-1, 3)
        return Mesh(self.frame.apply(corners), np.arange(len(corners)).reshape(-1, 3))


class SurfaceIndex:
    """The surfaces of many shapes side by side. `owners` holds each one's shape's index."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.surfaces = [surface for shape in shapes for surface in shape.surfaces]
        self.views = [views for shape in shapes for views in shape.views]
        counts = [len(shape.surfaces) for shape in shapes]
        self.owners: Ints = np.repeat(np.arange(len(shapes)), counts)
        self.firsts: Ints = np.cumsum([0, *counts])[:-1]
        self.extents = np.array([shape.extents for shape in shapes])
        self.diameters = np.array([surface.diameter for surface in self.surfaces])
        self._first_classes = np.cumsum([0] + [len(views.means) for views in self.views[:-1]])
        self._means = np.concatenate([views.means for views in self.views])
        self._whiteners = np.concatenate([views.whiteners for views in self.views])
        self._log_shares = np.concatenate([views.log_shares for views in self.views])

    def log_densities(self, statistics: Floats) -> Floats:
        """(S,) of a view's statistics under each surface's likeliest class of views."""
        densities = log_densities(statistics[None], self._means, self._whiteners)[0]
        return np.maximum.reduceat(densities + self._log_shares, self._first_classes)
