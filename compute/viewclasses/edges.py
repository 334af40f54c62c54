"""A mesh's straight sharp edges, which are the paper's model segments, and who can see them."""

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.geometry.solids import cast

_CREASE = np.cos(np.radians(30))
_IN_LINE = np.cos(np.radians(1))
_WELD = 1e-5  # radii; STL files repeat each corner
_SHORTEST = 0.15  # radii
_MOST_EDGES = 128
_STATIONS = np.array([1, 3, 5]) / 6  # where along an edge its visibility is tried
_SIGHT_SLACK = 3e-4  # of the range


def straight_edges(mesh: Mesh, radius: float) -> Floats:
    """The (E, 2, 3) ends of the longest creases, in a mesh with that bounding radius."""
    vertices, faces = _welded(mesh, _WELD * radius)
    pieces = _creases(vertices, faces)
    if not len(pieces):
        return np.empty((0, 2, 3))
    ends = vertices[pieces]
    line = _lines(pieces, unit(ends[:, 1] - ends[:, 0]))
    lengths = np.bincount(line, np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1))
    longest = np.argsort(-lengths, kind="stable")[:_MOST_EDGES]
    chosen = longest[lengths[longest] > _SHORTEST * radius]
    edges = np.array([_span(ends[line == each]) for each in chosen]).reshape(-1, 2, 3)
    # A finely cut arc passes for a line from each piece to the next.
    straight: Flags = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1) > 0.99 * lengths[chosen]
    return edges[straight]


def visible_edges(mesh: Mesh, edges: Floats, eyes: Floats) -> Flags:
    """(V, E): whether most of each edge shows from each of the (V, 3) positions."""
    stations = edges[:, :1] + _STATIONS[:, None] * (edges[:, 1:] - edges[:, :1])
    sight = (stations.reshape(1, -1, 3) - eyes[:, None]).reshape(-1, 3)
    ranges, _ = cast(mesh, np.repeat(eyes, len(edges) * len(_STATIONS), axis=0), unit(sight))
    shows = ranges > (1 - _SIGHT_SLACK) * np.linalg.norm(sight, axis=1)
    mostly: Flags = shows.reshape(len(eyes), len(edges), len(_STATIONS)).mean(axis=2) > 0.5
    return mostly


def _welded(mesh: Mesh, step: float) -> tuple[Floats, Ints]:
    """One vertex per place, and the faces that still have three corners."""
    cells = np.rint((mesh.vertices - mesh.vertices.min(axis=0)) / step).astype(np.int64)
    keys = cells @ np.array([1, 2**20, 2**40])
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    faces = merged[mesh.faces]
    return mesh.vertices[first], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _creases(vertices: Floats, faces: Ints) -> Ints:
    """(C, 2) vertex pairs where two faces meet at an angle, whichever way each is wound."""
    pairs = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    opposite = np.roll(faces, 1, axis=1).ravel()
    start = vertices[pairs[:, 0]]
    normals = np.cross(vertices[pairs[:, 1]] - start, vertices[opposite] - start)
    keys = pairs[:, 0] * len(vertices) + pairs[:, 1]
    order = np.argsort(keys, kind="stable")
    shared = keys[order[1:]] == keys[order[:-1]]
    one, other = order[:-1][shared], order[1:][shared]
    # These normals point apart where the two faces lie flat.
    flatness = -np.einsum("ij,ij->i", normals[one], normals[other])
    sizes = np.linalg.norm(normals, axis=1)
    sharp = one[flatness < _CREASE * sizes[one] * sizes[other]]
    creases: Ints = pairs[sharp[np.unique(keys[sharp], return_index=True)[1]]]
    return creases


def _lines(pieces: Ints, directions: Floats) -> Ints:
    """For each piece, the number of the run of pieces in line that it belongs to."""
    from scipy.sparse import coo_array, csgraph

    owners = np.arange(len(pieces)).repeat(2)
    corners = coo_array((np.ones(len(owners)), (owners, pieces.ravel()))).tocsr()
    one, other = (corners @ corners.T).nonzero()
    in_line = np.abs(np.einsum("ij,ij->i", directions[one], directions[other])) > _IN_LINE
    joints = coo_array((np.ones(in_line.sum()), (one[in_line], other[in_line])))
    return csgraph.connected_components(joints, directed=False)[1]


def _span(ends: Floats) -> Floats:
    points = ends.reshape(-1, 3)
    along = points @ (points[1] - points[0])
    span: Floats = points[[along.argmin(), along.argmax()]]
    return span
