"""Changes what lies on a simulated rig's table."""

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.rig.overhang import SLIGHT_OVERHANG
from beliefscan.compute.simulation import DEMO_OBJECTS, Solid, as_mesh
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.submitted import mesh_of
from beliefscan.drivers.emulators.arranging import Piece, arranged
from beliefscan.protocol import commands


def place(context: WorkerContext, command: commands.Place) -> list[str]:
    """Returns notes for the user."""
    if (emulated := context.emulated) is None:
        raise InputError("This rig is not simulated. Start one with `beliefscan run --simulate`.")
    context.refresh_library()
    pieces = [Piece(_solid(context, one), one.at, one.yaw, one.rest) for one in command.objects]
    part, envelope = arranged(pieces), emulated.settings.envelope
    with emulated.clock.lock:
        emulated.world.part = part
    beyond = float(np.max(envelope.distance(as_mesh(part).vertices))) if part else 0.0
    if beyond > SLIGHT_OVERHANG:
        return [
            f"It reaches {beyond:.1f} mm beyond the envelope, which is {2 * envelope.radius:.0f} "
            f"mm wide and {envelope.height:.0f} mm high. `beliefscan run --simulate FILE` makes "
            "a rig that fits a mesh."
        ]
    return []


def _solid(context: WorkerContext, thing: commands.Thing) -> Solid:
    if thing.triangles is not None:
        return mesh_of(thing.triangles)
    if thing.name in DEMO_OBJECTS:
        return DEMO_OBJECTS[thing.name]
    if thing.name not in context.library.indices:
        raise InputError(
            f"{thing.name!r} is no mesh file, no object of the library, and none of "
            f"{', '.join(DEMO_OBJECTS)} or empty."
        )
    source = context.library_file.source(thing.name)
    return source if isinstance(source, Mesh) else context.library[thing.name].mesh()
