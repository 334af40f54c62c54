"""Where each scan of one placement was taken from, for files that came from another rig."""

from pathlib import Path

import msgspec
import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose

FOLDER_POSES = "poses.json"
_LAST_ROW = (0.0, 0.0, 0.0, 1.0)


def read_pose(table: Path, scan: Path, scale: float) -> Pose:
    """A scan's motion into the common frame. `scale` is millimetres per unit of the scan.

    The table is JSON, {file name: matrix by rows}, or a Stanford `.conf` file.
    """
    try:
        text = table.read_text("utf-8-sig")
        matrices = _from_conf(text) if table.suffix.lower() == ".conf" else _from_json(text)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read poses from {table}: {error}") from error
    matrix = matrices.get(scan.name, matrices.get(scan.stem))
    if matrix is None:
        raise InputError(f"{table} has no pose for {scan.name}. Add one, or leave that scan out")
    rotation = matrix[:3, :3]
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.005)
    if not (is_rotation and np.allclose(matrix[3], _LAST_ROW)) or np.linalg.det(rotation) < 0:
        raise InputError(
            f"the pose of {scan.name} in {table} is not a rigid motion. Write its matrix by rows, "
            "with the translation in the last column"
        )
    left, _, right = np.linalg.svd(rotation)  # Typed matrices have few digits.
    return Pose(left @ right, matrix[:3, 3] * scale)


def _from_json(text: str) -> dict[str, Floats]:
    stated = msgspec.json.decode(text, type=dict[str, list[float | list[float]]], strict=False)
    return {name: _matrix(name, numbers) for name, numbers in stated.items()}


def _matrix(name: str, listed: list[float | list[float]]) -> Floats:
    """4 x 4 from four rows or the first three, nested or flat."""
    numbers = np.array(listed, dtype=float)
    if numbers.shape not in ((4, 4), (3, 4), (16,), (12,)) or not np.isfinite(numbers).all():
        raise InputError(f"the pose of {name} must be a 4 x 4 matrix, as four rows or 16 numbers")
    matrix = np.vstack([numbers.reshape(-1, 4), _LAST_ROW])[:4]
    # Graphics libraries list a flat matrix by columns, which shows in where its zeros are.
    is_by_columns = numbers.ndim == 1 and matrix[3, :3].any() and not matrix[:3, 3].any()
    return matrix.T if is_by_columns else matrix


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
