"""Stand-ins for the devices, on pseudo-terminals and loopback, for the real drivers to run on."""

from beliefscan.drivers.emulators.rig import EmulatedRig

__all__ = ["EmulatedRig"]
