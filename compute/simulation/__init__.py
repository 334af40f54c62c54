"""Ray casting and sensor models, for emulators, tests, benchmarks and learning from meshes."""

from beliefscan.compute.geometry.solids import Group, Placed, Solid, as_mesh, cast
from beliefscan.compute.simulation.objects import DEMO_OBJECTS
from beliefscan.compute.simulation.sensor import ROUGH, Sensor, measure, scan_view, training_scans

__all__ = [
    "DEMO_OBJECTS",
    "ROUGH",
    "Group",
    "Placed",
    "Sensor",
    "Solid",
    "as_mesh",
    "cast",
    "measure",
    "scan_view",
    "training_scans",
]
