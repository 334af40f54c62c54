"""View classes: which side of an object shows (Pathak and Camps)."""

from beliefscan.compute.viewclasses.belief import belief_from_pose
from beliefscan.compute.viewclasses.classes import ViewClasses, view_classes
from beliefscan.compute.viewclasses.classifier import Classification, ViewClassifier
from beliefscan.compute.viewclasses.sphere import VIEWPOINTS

__all__ = [
    "VIEWPOINTS",
    "Classification",
    "ViewClasses",
    "ViewClassifier",
    "belief_from_pose",
    "view_classes",
]
