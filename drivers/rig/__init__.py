"""The devices as one machine: motion, scanning, sweeps and checks."""

from beliefscan.drivers.rig.rig import Rig

__all__ = ["Rig"]
