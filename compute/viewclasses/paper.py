"""Pathak and Camps's classifier: a Gaussian per class over line-segment features (section 4).

Bayes's rule needs the same features under every class. So an image's vector holds its four counts
and its match to each class's model, not only to that of the class being scored.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.gaussians import log_densities, whiten
from beliefscan.compute.viewclasses.picture import Picture
from beliefscan.compute.viewclasses.prediction import Prediction, PredictionModel
from beliefscan.compute.viewclasses.segments import Drawing, line_drawing

_LEAST_VARIANCE = 0.05  # a count may be the same in every render
_POOLING = 0.3  # of the classes' mean covariance in each one's own, which rests on few renders


class PaperModel:
    """Trained on each class's predictions. The classes may be of different objects."""

    def __init__(self, predictions: Sequence[Sequence[Prediction]]) -> None:
        self._models = [PredictionModel.combining(renders) for renders in predictions]
        samples = [np.array([self._features(p.drawing) for p in each]) for each in predictions]
        self._means = np.array([features.mean(axis=0) for features in samples])
        own = np.array([np.cov(features.T) for features in samples])
        floor = _LEAST_VARIANCE * np.eye(self._means.shape[1])
        self._whiteners = whiten((1 - _POOLING) * own + _POOLING * own.mean(axis=0) + floor)

    def log_likelihoods(self, picture: Picture) -> Floats:
        """Equation 4 for each class."""
        features = self._features(line_drawing(picture))
        densities: Floats = log_densities(features[None], self._means, self._whiteners)[0]
        return densities

    def _features(self, drawing: Drawing) -> Floats:
        return np.concatenate([drawing.counts, *(model.compare(drawing) for model in self._models)])
