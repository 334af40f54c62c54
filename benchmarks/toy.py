"""A potato head among the six demo objects: its parts, the whole, and toys that are nearly it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.parts import fit_parts
from beliefscan.compute.recognition import Evidence, Library, accumulate, learn_object, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, cast, scan_view, training_scans
from benchmarks.report import Options, Row, rate, timed
from benchmarks.toys import MUDDLED, STRANGERS, USUAL, Toy

VIEWS = 32
LEAST_POINTS = 50


def run(options: Options) -> list[Row]:
    rng = options.rng()
    six = [learn_object(name, training_scans(solid, rng)) for name, solid in DEMO_OBJECTS.items()]
    toy, count = Toy(USUAL), options.trials(63) * VIEWS
    from_mesh = learn_object("toy", toy.mesh)
    from_scans = learn_object("toy", [scan_view(toy.solid, rng) for _ in range(12)])
    from_views = learn_object("toy", [_unposed(scan_view(toy.solid, rng)) for _ in range(24)])
    apart = [learn_object(kind, mesh) for kind, mesh in toy.loose_parts().items()]
    scans = [scan_view(toy.solid, rng) for _ in range(count)]
    some = scans[: max(VIEWS, count // 4)]
    return [
        *_naming_rows("from its mesh", toy, Library([from_mesh, *six]), scans),
        *_naming_rows("from 12 posed scans", toy, Library([from_scans, *six]), some),
        *_naming_rows("from 24 unposed views", toy, Library([from_views, *six]), some, False),
        _loose_parts_row(toy, Library([*apart, *six]), some),
        *_arrangement_rows(Library([from_mesh, *six]), rng, options.trials(200)),
        Row("finding parts with no library", f"{timed(fit_parts, some)[1] * 1e3:.1f} ms"),
    ]


def _unposed(scan):
    return replace(scan, to_table=None)


def _sightings(toy, scan, view):
    """For each true part that shows enough: its number, and the found part that covers it."""
    owners = toy.owners(scan)
    for number in np.flatnonzero(np.bincount(owners) >= LEAST_POINTS):
        shared = [np.count_nonzero(owners[part.hits] == number) for part in view.parts]
        part = view.parts[np.argmax(shared)]
        covers = 2 * max(shared) > max(len(part.hits), np.count_nonzero(owners == number))
        yield number, part if covers else None


def _top_name(part):
    """The likeliest name, unless none of the library's is likelier."""
    if part is None or max(part.belief.values(), default=0) <= 1 - sum(part.belief.values()):
        return None
    return max(part.belief, key=part.belief.get)


def _naming_rows(source, toy, library, scans, has_target=True):
    views, seconds = timed(lambda scan: observe(_unposed(scan), library), scans)
    said = [
        (toy.kinds[number], _top_name(part))
        for scan, view in zip(scans, views, strict=True)
        for number, part in _sightings(toy, scan, view)
    ]
    # Learning numbers the kinds as it likes, so each true kind is paired with one of its names.
    names = {}
    for (kind, name), _ in Counter(said).most_common():
        if name and name.startswith("toy/") and kind not in names and name not in names.values():
            names[kind] = name
    named = [name == names.get(kind, "") for kind, name in said]
    targets = (0.97, 0.97) if has_target else (None, None)
    whole = [view.best == "toy" for view in views]
    return [
        rate(f"learned {source}: parts showing {LEAST_POINTS}+ points named", named, targets[0]),
        rate(f"learned {source}: whole toy named from one view", whole, targets[1]),
        Row(f"learned {source}: points to belief", f"{seconds * 1e3:.1f} ms"),
    ]


def _loose_parts_row(toy, library, scans):
    """As in the thesis: the library holds each part by itself, and nothing of the whole."""
    named = [
        _top_name(part) == toy.kinds[number]
        for scan in scans
        for number, part in _sightings(toy, scan, observe(_unposed(scan), library))
    ]
    return rate("only loose parts known: parts named by shape alone", named)


def _verdict(toy, library, rng, views=5):
    evidence = Evidence.start(library)
    for _ in range(views):
        evidence = accumulate(evidence, observe(_unposed(scan_view(toy.solid, rng)), library))
    return evidence.best if evidence.outcome == "identified" else evidence.outcome


def _arrangement_rows(library, rng, runs):
    toys = {"toy": Toy(USUAL), "muddled": Toy(MUDDLED)}
    both = Library([*library.objects, learn_object("muddled", toys["muddled"].mesh)])
    pairs = [(name, _verdict(toy, both, rng)) for name, toy in [*toys.items()] * (runs // 2 + 1)]
    rows = [
        rate("same parts in other places: told apart in five views", [a == b for a, b in pairs]),
        rate("same parts in other places: confused", [b in toys and a != b for a, b in pairs]),
    ]
    for flaw, places in STRANGERS.items():
        scans = _showing_a_difference(Toy(places), toys["toy"], rng, runs)
        taken = ["toy" in observe(_unposed(scan), library).passed for scan in scans]
        rows.append(rate(f"{flaw}: views that show it, yet vote for the toy", taken))
    return rows


def _showing_a_difference(stranger, toy, rng, count):
    """Views in which enough rays end on the stranger well away from where they would on the toy."""
    while count:
        scan = scan_view(stranger.solid, rng)
        origin = scan.to_table.translation
        sight = scan.to_table.apply(scan.points) - origin
        apart = np.abs(cast(toy.solid, origin, unit(sight))[0] - np.linalg.norm(sight, axis=1))
        if np.count_nonzero(apart > 4) >= LEAST_POINTS:
            count -= 1
            yield scan
