"""The recogniser: `learn_object`, then `observe` for each scan and `accumulate` for each view."""

from beliefscan.compute.learning.objects import Source, check_name, learn_object
from beliefscan.compute.models.library import MODEL_VERSION, KnownObject, Library
from beliefscan.compute.recognition.evidence import Evidence, accumulate
from beliefscan.compute.recognition.object_pose import ObjectPose
from beliefscan.compute.recognition.reviewing import review
from beliefscan.compute.recognition.view import View, observe

__all__ = [
    "MODEL_VERSION",
    "Evidence",
    "KnownObject",
    "Library",
    "ObjectPose",
    "Source",
    "View",
    "accumulate",
    "check_name",
    "learn_object",
    "observe",
    "review",
]
