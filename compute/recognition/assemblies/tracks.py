"""Following parts from view to view, and what the views together say of each."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.assemblies.naming import NamedPart

_SAME_SIZE = math.log(1.5)
_SAME_PLACE = 0.8  # of the larger middle half-size
_MISLEADING = 1e-3  # the least likelihood that one view gives a name, relative to the best


@dataclass(frozen=True, eq=False)
class PartSighting:
    """A part in the view with this index, and its centre on the table if the stages tell it."""

    view: int
    part: NamedPart
    place: Floats | None


@dataclass(frozen=True, eq=False)
class Track:
    """One part of the thing on the table, in every view that showed it."""

    sightings: tuple[PartSighting, ...]

    @property
    def votes(self) -> dict[str, int]:
        return dict(Counter(name for one in self.sightings for name in one.part.passed))

    def belief(self, library: Library, log_priors: Floats, weights: Floats) -> dict[str, float]:
        """Over part names, with each view counting for its weight and the priors counting once."""
        names = list({name: None for one in self.sightings for name in one.part.belief})
        kinds = library.parts
        priors = log_priors[[*(kinds.owners[kinds.indices[name]] for name in names), -1]]
        shares = np.array([[s.part.belief.get(n, 0.0) for n in names] for s in self.sightings])
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
        logs = np.log(np.maximum(shares, 1e-300)) - priors
        logs = np.maximum(
            logs, logs.max(axis=1, keepdims=True) + math.log(_MISLEADING / len(priors))
        )
        counts = weights[[one.view for one in self.sightings]]
        counts[counts.argmax()] = 1.0  # a part may first show in a view that repeats another
        total = priors + counts @ logs
        return dict(zip(names, np.exp(total - np.logaddexp.reduce(total)).tolist(), strict=False))


def follow(
    tracks: Sequence[Track], view: int, parts: Sequence[NamedPart], to_table: Pose | None
) -> tuple[Track, ...]:
    """Extend the tracks with a view's parts. Tracks keep their places, and new ones come last."""
    sightings = [
        PartSighting(view, part, to_table.apply(part.center) if to_table else None)
        for part in parts
    ]
    followed, waiting = list(tracks), dict(enumerate(sightings))
    pairs = sorted(
        (_unlikeness(track, sighting, len(tracks) == len(parts) == 1), at, number)
        for at, track in enumerate(tracks)
        for number, sighting in waiting.items()
    )
    for unlikeness, at, number in pairs:
        if unlikeness < 1 and number in waiting and followed[at] is tracks[at]:
            followed[at] = Track((*tracks[at].sightings, waiting.pop(number)))
    return (*followed, *(Track((sighting,)) for sighting in waiting.values()))


def _unlikeness(track: Track, new: PartSighting, is_alone: bool) -> float:
    """Below 1 if they may be one part: by the stages, else the object's pose, else the shape."""
    old = max(track.sightings, key=lambda one: (one.part.instance is not None, len(one.part.hits)))
    if is_alone:
        return 0.0
    sizes = sorted(old.part.size.tolist()), sorted(new.part.size.tolist())
    resized = max(abs(math.log(sizes[0][k] / sizes[1][k])) for k in (1, 2)) / _SAME_SIZE
    was, now = old.part.instance, new.part.instance
    if old.place is not None and new.place is not None:
        reach = _SAME_PLACE * max(sizes[0][1], sizes[1][1])
        by_place = max(math.dist(old.place, new.place) / reach, resized / 2)
        # A rough part's centre wanders, but then no twin of it is near enough to be confused.
        return min(by_place, max(by_place / 3, 0.9)) if was and was == now else by_place
    if was and now and was[0] == now[0]:
        return 0.0 if was == now else math.inf
    return 0.5 + resized / 2
