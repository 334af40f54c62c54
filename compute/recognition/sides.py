"""Which side of each candidate a view shows."""

from beliefscan.compute.arrays import Floats
from beliefscan.compute.recognition.view import View
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses import belief_from_pose

_MOST_CANDIDATES = 5


def class_beliefs(view: View, scan: Scan) -> dict[str, Floats]:
    """For the likeliest objects that the view votes for, a belief over their view classes."""
    library, beliefs = view.library, {}
    ranked = sorted(view.passed, key=lambda name: -view.probabilities[library.indices[name]])
    for name in ranked[:_MOST_CANDIDATES]:
        classes = library[name].view_classes
        if classes is not None and (found := view.pose_of(name)):
            beliefs[name] = belief_from_pose(
                classes,
                scan,
                found.pose,
                found.covariance,
                turns=found.turns,
                axes=found.axes,
                rivals=found.rivals,
            )
    return beliefs
