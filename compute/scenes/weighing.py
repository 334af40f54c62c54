"""Weighs a scan that was cut out of a scene against every object that might fit it."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.assumptions import RIVALRY
from beliefscan.compute.recognition.belief import Posterior
from beliefscan.compute.recognition.view import View, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import Body
from beliefscan.compute.scenes.rivals import challenge, proposals_from

DOUBT = 0.05  # the most belief in `unknown` of a thing that vouches for another


class UndecidedView(View):
    """Of a thing that is one of the objects that passed. What would tell which is hidden."""

    @property
    def best(self) -> None:
        return None


def close_names(beliefs: Posterior) -> tuple[str, ...]:
    """The likeliest object, and those that are nearly as likely."""
    most = beliefs.probabilities[:-1].max()
    return tuple(name for name, belief in beliefs.belief.items() if RIVALRY * belief > most)


def observe_cut(
    scan: Scan,
    library: Library,
    priors: Mapping[str, float] | None,
    starts: list[Body],
    is_wide: bool,
) -> View:
    """`starts` are posed from the scan's frame. A search that `is_wide` needs none."""
    view = observe(
        scan,
        library,
        priors=priors,
        searches=lambda own: [proposals_from(own, library.surfaces, starts, is_wide)],
        challenge=partial(challenge, library=library),
    )
    if view.passed and len(close := close_names(view)) > 1:
        own = {one.name: getattr(view, one.name) for one in fields(view)}
        return replace(UndecidedView(**own), passed=close)
    return view


def observe_again(
    scan: Scan, library: Library, priors: Mapping[str, float] | None, poses: Mapping[str, Pose]
) -> View:
    """A find's scan with its `poses`, perhaps under other priors or against another library."""
    starts = [
        Body(surface, (pose @ library[name].shape.frame).inverse())
        for name, pose in poses.items()
        if name in library.indices
        for surface in library[name].shape.surfaces
    ]
    return observe_cut(scan, library, priors, starts, is_wide=True)
