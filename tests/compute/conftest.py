import numpy as np
import pytest

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.recognition import Library, learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS, training_scans

_BOX_FACES = [
    *([0, 1, 3], [0, 3, 2], [4, 6, 7], [4, 7, 5], [0, 4, 5], [0, 5, 1]),
    *([2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 5, 7], [1, 7, 3]),
]


def _box(size, at=(0, 0, 0)):
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * size + np.array(at)
    return Mesh(corners, np.array(_BOX_FACES))


@pytest.fixture(scope="session")
def box():
    return _box


@pytest.fixture(scope="session")
def meshes():
    """A bracket and a snowman, which have no symmetry, and a brick and a plate."""
    ball = DEMO_OBJECTS["big_sphere"].mesh()
    nose = DEMO_OBJECTS["lemon"].mesh().moved(Pose(translation=np.array([28.0, 14, 22])))
    arms = [_box((70, 30, 10)), _box((10, 30, 40), (30, 0, 25)), _box((16, 12, 14), (-20, 9, 12))]
    return {
        "bracket": Mesh.joined(arms),
        "snowman": Mesh.joined([ball, nose]),
        "brick": _box((64, 44, 28)),
        "plate": _box((150, 100, 5)),
    }


@pytest.fixture(scope="session")
def free_forms(meshes):
    return Library(learn_object(name, mesh) for name, mesh in meshes.items())


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def six():
    rng = np.random.default_rng(0)
    return Library(
        learn_object(
            name, training_scans(solid, rng, 3), label="ball" if "sphere" in name else None
        )
        for name, solid in DEMO_OBJECTS.items()
    )
