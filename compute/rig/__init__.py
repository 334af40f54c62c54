"""The rig as mathematics: kinematics, safe routes, rasters and calibration. Needs no Numba."""

from beliefscan.compute.rig.axes import AXES, UNITS, Axis, AxisName, StagePosition
from beliefscan.compute.rig.kinematics import Geometry
from beliefscan.compute.rig.model import RigModel, UnsafeMoveError
from beliefscan.compute.rig.raster import facing, raster
from beliefscan.compute.rig.workspace import Envelope, KeepOut

__all__ = [
    "AXES",
    "UNITS",
    "Axis",
    "AxisName",
    "Envelope",
    "Geometry",
    "KeepOut",
    "RigModel",
    "StagePosition",
    "UnsafeMoveError",
    "facing",
    "raster",
]
