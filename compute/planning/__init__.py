"""Where to look next, and with which rays: to tell objects apart, or to learn a new one."""

from beliefscan.compute.planning.advice import Suggestion, advise
from beliefscan.compute.planning.characteristic import RankedView, rank_views
from beliefscan.compute.planning.exploration import Outlook, explore, teaching_raster
from beliefscan.compute.planning.first_view import fresh_side
from beliefscan.compute.planning.goals import Goal, OpenFeatures, cut_short, inspection, proof
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.looking import Look
from beliefscan.compute.planning.rays import Density, SparseRaster
from beliefscan.compute.planning.reach import Reach
from beliefscan.compute.planning.turning_over import MergeError, merge_turned_over

__all__ = [
    "Density",
    "Goal",
    "Instrument",
    "Look",
    "MergeError",
    "OpenFeatures",
    "Outlook",
    "RankedView",
    "Reach",
    "SparseRaster",
    "Suggestion",
    "advise",
    "cut_short",
    "explore",
    "fresh_side",
    "inspection",
    "merge_turned_over",
    "proof",
    "rank_views",
    "teaching_raster",
]
