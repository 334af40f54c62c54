"""Finds every known object in a cluttered scene."""

from beliefscan.compute.scenes.finding import Find
from beliefscan.compute.scenes.following import group_finds
from beliefscan.compute.scenes.heaps import heap_names
from beliefscan.compute.scenes.scene import find_in_scene
from beliefscan.compute.scenes.weighing import observe_again

__all__ = ["Find", "find_in_scene", "group_finds", "heap_names", "observe_again"]
