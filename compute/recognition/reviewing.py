"""What a user should know before relying on a newly learned object."""

from collections import Counter
from collections.abc import Callable

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.learning.objects import Source, views_of_mesh
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.recognition.view import View, observe
from beliefscan.compute.scans.scan import Scan

_MESH_VIEWS = 6
_MOST_VIEWS = 100
_CONFUSED = 0.75  # share of the views in which another object contends
_CONTENDING = 6.0  # in log likelihood; generous, since a model flatters its own training scans


def review(
    known: KnownObject,
    source: Source,
    library: Library,
    origin_of: Callable[[Scan], object] = lambda _: None,
) -> list[str]:
    """Warnings, as sentences: objects that it cannot be told from, and scans that do not belong.

    A scan is called by its number, unless `origin_of` knows where it came from.
    """
    others = (one for one in library.objects if one.name != known.name)
    together = library if known in library.objects else Library([*others, known])
    if isinstance(source, Mesh):
        scans = views_of_mesh(source, _MESH_VIEWS, noise=known.tolerance)
    else:
        scans = [scan for one in source for scan in ([one] if isinstance(one, Scan) else one)]
    views = [observe(scan, together) for scan in scans[:_MOST_VIEWS]]
    rivals = Counter(name for view in views for name in _contenders(view) if name != known.name)
    confused = [name for name, count in rivals.items() if count >= _CONFUSED * len(views)]
    warnings = [
        f"{known.name} cannot be told from {name}, which also explains {rivals[name]} of its "
        f"{len(views)} views. Give both one label, remove one, or use a tighter tolerance."
        for name in confused
    ]
    for number, view in enumerate([] if isinstance(source, Mesh) else views, 1):
        if known.name in view.passed or view.best in confused:
            continue
        scan = f"Scan {origin_of(scans[number - 1]) or number} of {known.name}"
        if view.best:
            warnings.append(f"{scan} looks like {view.best}. Check it.")
        elif view.cause == "poor_match":
            warnings.append(f"{scan} does not match the others. Check it.")
    return warnings


def _contenders(view: View) -> list[str]:
    least = max(view.log_ratios.max() - _CONTENDING, 1)
    return [name for name, ratio in view.log_likelihood.items() if ratio > least]
