"""Ranks an object's characteristic views by how well they tell it from the rest of a library.

This is the off-line use of beliefs that Arbel proposes in section 6.2: each view is simulated from
the object's own model and put to the recogniser.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import frame_along
from beliefscan.compute.recognition import Library, observe
from beliefscan.compute.simulation import scan_view
from beliefscan.compute.viewclasses import view_classes

_VIEWS_PER_CLASS = 5
RAYS_ACROSS = 40  # an object, in a simulated view
_RANGE = 7.0  # radii
RIVAL_BELIEF = 0.005  # from which another object is worth naming


@dataclass(frozen=True, eq=False)
class RankedView:
    """One view class, judged by its characteristic view and a few others from within it.

    Attributes:
        number: Of the class.
        toward: (3,) from the object to the sensor, in the object's frame.
        share: Of all directions that belong to the class.
        belief: In the object after one view, on average.
        informative: The share of the views that vote for it alone.
        rival: The other object that takes the most belief, if any takes much.
    """

    number: int
    toward: Floats
    share: float
    belief: float
    informative: float
    rival: str | None


def rank_views(
    name: str,
    library: Library,
    *,
    noise: float,
    mesh: Mesh | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[RankedView]:
    """Best first, for a sensor with `noise` mm. `mesh` is the one that it was learned from."""
    known, place, rng = library[name], library.indices[name], np.random.default_rng(0)
    solid = mesh or (known.primitive.shape if known.is_superellipsoid else known.mesh())
    classes = known.view_classes or view_classes(known.mesh())
    distance, pitch = _RANGE * classes.radius, 2 * classes.radius / RAYS_ACROSS
    look = partial(scan_view, solid, rng, distance=distance, pitch=pitch, noise=noise)
    ranked = []
    for number, share in enumerate(classes.priors.tolist()):
        toward = classes.characteristic_view(number)
        ways = [toward, *classes.random_directions(number, _VIEWS_PER_CLASS - 1, rng)]
        views = [observe(look(rotation=frame_along(-way).T), library) for way in ways]
        beliefs = np.mean([view.probabilities[:-1] for view in views], axis=0)
        belief, beliefs[place] = float(beliefs[place]), 0
        informative = float(np.mean([view.passed == (name,) for view in views]))
        rival = library.names[int(beliefs.argmax())] if beliefs.max() > RIVAL_BELIEF else None
        ranked.append(RankedView(number, toward, share, belief, informative, rival))
        if progress:
            progress(number + 1, len(classes))
    return sorted(ranked, key=lambda view: (-round(view.belief, 3), -view.share))
