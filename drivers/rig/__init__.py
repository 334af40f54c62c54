"""The devices as one machine: motion, scanning, sweeps and checks."""

from beliefscan.drivers.rig.rig import Rig, switch_laser_off

__all__ = ["Rig", "switch_laser_off"]
