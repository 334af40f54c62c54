"""The `classify` command."""

from functools import lru_cache

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.recognition import KnownObject
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses import ViewClassifier
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.drivers.files.photo import parse_photo
from beliefscan.protocol.commands import Classify
from beliefscan.protocol.events import Classification

_KEPT = 4  # each holds 20 MB of templates


class Classifiers:
    """Builds an object's classifier on first use, and keeps the latest few."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._classifier_of = lru_cache(_KEPT)(self._build)

    def classify(self, command: Classify) -> Classification:
        seen = _submitted(command)
        self._context.refresh_library()
        if command.name not in self._context.library.indices:
            raise InputError(f"The library has no object {command.name!r}. See `list_objects`.")
        classifier = self._classifier_of(self._context.library[command.name])
        found, classes = classifier.classify(seen), classifier.classes
        return Classification(
            found.belief.tolist(),
            found.best,
            None if found.viewpoint is None else found.viewpoint.tolist(),
            found.misfit,
            classes.priors.tolist(),
            [classes.characteristic_view(number).tolist() for number in range(len(classes))],
        )

    def _build(self, known: KnownObject) -> ViewClassifier:
        if known.view_classes is None:
            raise InputError(
                f"{known.name!r} was learned from single views, so it has no view classes. "
                "Learn it from a mesh, on the rig, or from scans with poses."
            )
        source = self._context.library_file.source(known.name)
        return ViewClassifier(
            source if isinstance(source, Mesh) else known.mesh(), known.view_classes
        )


def _submitted(command: Classify) -> Floats | Scan:
    if command.scan is None and command.image is not None:
        return parse_photo(command.image)
    if command.scan is not None and command.image is None:
        return scan_of(command.scan)
    raise InputError("Give either `image` or `scan`.")
