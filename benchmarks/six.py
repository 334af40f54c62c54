"""The thesis's six objects, under its method and the default one, with its Tables 1 to 3."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.pose import random_rotation, rotation_about
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.recognition.thesis import LOG_THRESHOLD
from beliefscan.compute.scans.registration import fuse
from beliefscan.compute.simulation import DEMO_OBJECTS, training_scans
from benchmarks.report import Row
from benchmarks.trials import speed_row, unposed_view

_VIEWS, _SAMPLES = 36, 24
_METHODS = ("default", "thesis")


def run(options):
    rng = options.rng()
    library = Library(
        learn_object(name, training_scans(solid, rng)) for name, solid in DEMO_OBJECTS.items()
    )
    singles = {n: [unposed_view(s, rng) for _ in range(_VIEWS)] for n, s in DEMO_OBJECTS.items()}
    fused = {
        name: [
            replace(fuse(views, refine=False), to_table=None) for views in training_scans(s, rng)
        ]
        for name, s in DEMO_OBJECTS.items()
    }
    rows = [row for method in _METHODS for row in _score(library, singles, fused, method)]
    rows.append(speed_row([scan for scans in singles.values() for scan in scans], library, 1 / 20))

    rows.append(Row("", ""))
    rows.append(Row("Columns", ", ".join(library.names)))
    for name in ("lemon", "block"):
        for trial, scan in enumerate(fused[name][:6], 1):
            rows += _beliefs(f"Table 1: {name}, fused sample {trial}", scan, library)
    for name in ("lemon", "block"):
        lying = random_rotation(rng)
        for angle in range(0, 320, 40):
            turn = rotation_about(np.eye(3)[1], angle) @ lying
            scan = unposed_view(DEMO_OBJECTS[name], rng, rotation=turn)
            rows += _beliefs(f"Table 2: {name} at {angle} degrees", scan, library)
    for method in _METHODS:
        for name, scans in singles.items():
            votes = [
                vote for scan in scans for vote in observe(scan, library, method=method).passed
            ]
            counts = "".join(f"{votes.count(other):9}" for other in library.names)
            rows.append(Row(f"Table 3: votes in {_VIEWS} views of {name}, {method}", counts))
    return rows


def _score(library, singles, fused, method):
    def views(scans):
        return [(n, observe(s, library, method=method)) for n, own in scans.items() for s in own]

    single = views(singles)
    right = sum(name in view.passed for name, view in single)
    wrong = sum(len(set(view.passed) - {name}) for name, view in single)
    named = sum(view.best == name for name, view in views(fused))
    rows = [
        Row("single views with the right vote", f"{right} of {len(single)}", "214", right >= 214),
        Row("wrong votes", str(wrong), "at most 1", wrong <= 1),
        Row("fused samples named", f"{named} of {6 * _SAMPLES}", "all", named == 6 * _SAMPLES),
    ]
    return rows if method == "default" else [Row(f"thesis: {r.measure}", r.result) for r in rows]


def _beliefs(title, scan, library):
    """The thesis's unnormalised beliefs, and below them the default method's probabilities."""
    densities = np.exp(observe(scan, library, method="thesis").log_ratios + LOG_THRESHOLD) / 6
    thesis = "".join(f"{value if value > 1e-99 else 0:9.2g}" for value in densities)
    default = "".join(f"{value:9.3f}" for value in observe(scan, library).belief.values())
    return [Row(f"{title}, thesis", thesis), Row("  default", default)]
