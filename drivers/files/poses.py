"""Where each scan of one placement was taken from, for files that came from another rig."""

from pathlib import Path

import msgspec
import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose

FOLDER_POSES = "poses.json"

_Row = tuple[float, float, float, float]


def read_pose(table: Path, scan: Path, scale: float) -> Pose:
    """A scan's motion into the common frame. `scale` is millimetres per unit of the scan.

    The table is JSON, {file name: 4 x 4 matrix by rows}, or a Stanford `.conf` file.
    """
    try:
        text = table.read_text("utf-8-sig")
        matrices = _from_conf(text) if table.suffix.lower() == ".conf" else _from_json(text)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read poses from {table}: {error}") from error
    if scan.name not in matrices:
        raise InputError(f"{table} has no pose for {scan.name}. Add one, or leave that scan out")
    matrix = matrices[scan.name]
    rotation = matrix[:3, :3]
    rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.005) and not matrix[3, :3].any()
    if not rigid or np.linalg.det(rotation) < 0:
        raise InputError(
            f"the pose of {scan.name} in {table} is not a rigid motion. Write its matrix by rows, "
            "with the translation in the last column"
        )
    left, _, right = np.linalg.svd(rotation)  # Typed matrices have few digits.
    return Pose(left @ right, matrix[:3, 3] * scale)


def _from_json(text: str) -> dict[str, Floats]:
    stated = msgspec.json.decode(text, type=dict[str, tuple[_Row, _Row, _Row, _Row]], strict=False)
    return {name: np.array(rows) for name, rows in stated.items()}


def _from_conf(text: str) -> dict[str, Floats]:
    from scipy.spatial.transform import Rotation

    matrices: dict[str, Floats] = {}
    for line in text.splitlines():
        match line.split():
            case ["bmesh", name, *words]:
                numbers = np.array(words, dtype=float)
                matrices[name] = matrix = np.eye(4)
                matrix[:3, :3] = Rotation.from_quat(numbers[3:]).as_matrix().T
                matrix[:3, 3] = numbers[:3]
    return matrices
