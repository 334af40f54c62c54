"""The verifier for meshes and free-form objects: learns surfaces, and scores scans against them."""

from beliefscan.compute.learning.shapes import learn_surface
from beliefscan.compute.matching.proposals import SurfaceIndex, SurfaceMatches, match_surfaces
from beliefscan.compute.models.shape import DEFAULT_TOLERANCE, SurfaceModel
from beliefscan.compute.surfaces.pose import SurfacePose

__all__ = [
    "DEFAULT_TOLERANCE",
    "SurfaceIndex",
    "SurfaceMatches",
    "SurfaceModel",
    "SurfacePose",
    "learn_surface",
    "match_surfaces",
]
