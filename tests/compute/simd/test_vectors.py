import numba
import numpy as np

from beliefscan.compute.geometry.pose import Pose, random_rotation, unit
from beliefscan.compute.simd import vectors


@numba.njit
def exercise(table, pose):
    a, b = vectors.vector_at(table, 0, 0), vectors.vector_at(table, 1, 1)
    results = (
        vectors.along(a, vectors.minus(b, a), vectors.dot(a, b)),
        vectors.cross(a, b),
        vectors.normalized(a),
        vectors.moved(pose, a),
        vectors.moved_back(pose, a),
    )
    return results, vectors.perpendicular(results[2])


def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    for a in [*rng.normal(size=(50, 3)), *np.eye(3)]:
        b, pose = rng.normal(size=3), Pose(random_rotation(rng), rng.normal(size=3))
        results, across = exercise(np.array([[*a, 0], [0, *b]]), pose.packed())
        moved = pose.apply(a), pose.inverse().apply(a)
        expected = [a + (b - a) * (a @ b), np.cross(a, b), unit(a), *moved]
        np.testing.assert_allclose(results, expected, atol=1e-12)
        np.testing.assert_allclose([a @ across, np.linalg.norm(across)], [0, 1], atol=1e-12)
