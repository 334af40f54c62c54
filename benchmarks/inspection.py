"""`verify` on generated parts as files: six posed views from all round, at 0.05 mm of noise.

A good part has each dimension up to half the tolerance off. A flawed one has one more fault, of
twice the tolerance.
"""

import time

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.inspection import Inspector
from beliefscan.compute.models.library import DEFAULT_TOLERANCE
from beliefscan.compute.recognition import learn_object
from benchmarks.machining import box, rod
from benchmarks.report import Row, coverage, rate
from benchmarks.shop import SENSORS, make_case

FLAW = 2 * DEFAULT_TOLERANCE


def plate(length=60, width=40, height=6, hole=8, slot=7, aside=0, dent=0, bump=0):
    body = box((0, length), (0, width), (0, height)) - rod(hole, (-1, 9), (14 + aside, 12))
    body -= box((40 - slot / 2, 40 + slot / 2), (8, 26), (-1, 9)) + rod(5, (-1, 9), (12, 30))
    body -= rod(4, (height - dent, 9), (26, 30))
    return body + rod(4, (-bump, 1), (27, 14))


def bush(length=24, diameter=30, bore=16, dent=0):
    body = rod(diameter, (0, length)) - rod(bore, (-1, 40))
    return body - rod(4, (length - dent, 40), (11.5, 0))


def angle(length=50, width=36, height=30, hole=7, wall=5, aside=0):
    body = box((0, length), (0, width), (0, 5)) + box((0, wall), (0, width), (0, height))
    return body - rod(hole, (-1, 9), (32, 14 + aside))


# Each part's dimensions, and its other faults with the ways that they can go.
PARTS = {
    plate: (
        {"length": 60, "width": 40, "height": 6, "hole": 8, "slot": 7},
        {"aside": (-1, 1), "dent": (1,), "bump": (1,)},
    ),
    bush: ({"length": 24, "diameter": 30, "bore": 16}, {"dent": (1,)}),
    angle: ({"length": 50, "width": 36, "height": 30, "hole": 7}, {"aside": (-1, 1)}),
}


def mesh_of(solid):
    made = solid.to_mesh()
    return Mesh(np.array(made.vert_properties[:, :3], float), np.array(made.tri_verts, np.int64))


def inspected(known, mesh, rng, sensor):
    inspector = Inspector(known)
    for scan in make_case(known.name, mesh, rng, SENSORS[sensor], is_posed=True).scans:
        inspector.add(scan)
    return inspector.inspect()


def run(options):
    rng, good, flawed, rough, errors, seconds = options.rng(), [], [], [], [], []
    for make, (sizes, faults) in PARTS.items():
        known = learn_object(make.__name__, mesh_of(make()))
        kinds = dict.fromkeys(sizes, (-1, 1)) | faults
        for trial in range(options.trials(100)):
            true = {
                key: size + rng.uniform(-0.5, 0.5) * known.tolerance for key, size in sizes.items()
            }
            began = time.process_time()
            good.append(inspected(known, mesh_of(make(**true)), rng, "fine"))
            seconds.append(time.process_time() - began)
            kind = list(kinds)[trial % len(kinds)]
            faulty = true | {kind: sizes.get(kind, 0) + FLAW * rng.choice(kinds[kind])}
            flawed.append(
                (f"{known.name} {kind}", inspected(known, mesh_of(make(**faulty)), rng, "fine"))
            )
            for truth, inspection in (true, good[-1]), (faulty, flawed[-1][1]):
                errors += _errors(inspection, sizes, truth)
            if not trial % 4:
                rough.append(inspected(known, mesh_of(make(**true)), rng, "rough"))
    missed = sorted({name for name, one in flawed if one.result != "fail"})
    return [
        rate(
            "flaws of twice the tolerance found", [one.result == "fail" for _, one in flawed], 0.99
        ),
        rate("flawed parts passed", [one.result == "pass" for _, one in flawed], under=0.01),
        rate("good parts failed", [one.result == "fail" for one in good], under=0.01),
        rate("good parts passed", [one.result == "pass" for one in good]),
        rate("dimensions within 0.1 mm", [error < 0.1 for error, _ in errors], 0.99),
        coverage("and within their uncertainty", [e <= u for e, u in errors]),
        Row("median uncertainty", f"{np.median([stated for _, stated in errors]):.3f} mm"),
        rate(
            "rough sensor: good parts failed", [one.result == "fail" for one in rough], under=0.01
        ),
        rate("rough sensor: called incomplete", [one.result == "incomplete" for one in rough]),
        Row("six views simulated and judged", f"{np.median(seconds):.2f} s"),
        *([Row("flaws missed at times", ", ".join(missed))] if missed else []),
    ]


def _errors(inspection, nominal, truth):
    """For each measured dimension that was varied: how far off it is, and its uncertainty."""
    true = {round(size, 1): truth[key] for key, size in nominal.items()}
    return [
        (abs(one.measured - true[round(one.nominal, 1)]), one.uncertainty)
        for one in inspection.measurements
        if one.measured is not None and round(one.nominal, 1) in true
    ]
