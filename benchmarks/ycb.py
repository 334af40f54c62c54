"""78 scanned household objects, learned from their meshes; strangers; and harder scans of them."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import ROUGH, scan_view
from beliefscan.drivers.files import read_mesh
from benchmarks.poses import distances_to, surface_samples
from benchmarks.report import Row, data_folder, rate, timed
from benchmarks.trees import trees_row
from benchmarks.trials import (
    accuracy_rows,
    in_turn,
    mixed_calibration_row,
    run_trial,
    speed_row,
    stranger_rows,
    trust_rows,
)

SENSOR = {"distance": 700, "pitch": 2}

# These differ by less than the noise.
_PAIRS = {"072-d": "072-d/e", "072-e": "072-d/e", "073-a": "073-a/c", "073-c": "073-a/c"}
_PAIRS |= {"073-b": "073-b/f", "073-f": "073-b/f"}
_LEFT_OUT = 10
_STRETCH = 0.05
_TREES_VIEWS = 60


def run(options):
    rng = options.rng()
    meshes = {file.stem: read_mesh(file, "m") for file in sorted(data_folder("ycb").glob("*.stl"))}
    objects, seconds = timed(
        lambda name: learn_object(name, meshes[name], label=_PAIRS.get(name[:5])), meshes
    )
    library = Library(objects)
    stored = sum(array.nbytes for one in objects for array in one.to_arrays().values())
    names = [library.names[at % len(library)] for at in range(options.trials(2000))]
    trials = [run_trial(_label(n), meshes[n], library, rng, 5, **SENSOR) for n in names]

    views = [(name, scan_view(meshes[name], rng, **SENSOR)) for name in names]
    scans = [(name, replace(scan, to_table=None)) for name, scan in views]
    training = (
        (_label(name), scan_view(meshes[name], rng, **SENSOR).points)
        for name in library.names * options.trials(_TREES_VIEWS)
    )
    strangers, doubles = left_out_trials(meshes, library, rng, options.trials(200))
    stretched = stretched_trials(meshes, library, rng, options.trials(390))
    some = names[: options.trials(390)]
    rough = [run_trial(_label(n), meshes[n], library, rng, 3, sensor=ROUGH, **SENSOR) for n in some]
    rough += left_out_trials(meshes, library, rng, options.trials(30), sensor=ROUGH)[0]
    rough += stretched_trials(meshes, library, rng, options.trials(195), sensor=ROUGH)
    return [
        *accuracy_rows(trials, 0.99, 0.998),
        trees_row(training, [(_label(name), scan.points) for name, scan in scans]),
        *trust_rows(trials),
        _pose_row(views, meshes, library),
        speed_row([scan for _, scan in scans[:780]], library, 1 / 3),
        Row("learning from a mesh", f"{seconds:.2f} s", "about 1 s", seconds < 1.5),
        Row("size of the models", f"{stored / 1e6:.0f} MB"),
        *stranger_rows(strangers),
        *(
            Row(f"with near doubles: {row.measure}", row.result)
            for row in stranger_rows(strangers + doubles)
        ),
        *stretched_rows(stretched),
        mixed_calibration_row("plain", trials + strangers + stretched),
        mixed_calibration_row("rough", rough),
        *_harder_rows(scans[: options.trials(312)], library, rng),
    ]


def _label(name):
    return _PAIRS.get(name[:5], name)


def _pose_row(views, meshes, library):
    """Whether the posed model lies within 2 mm of the true surface, on average."""
    close = []
    for name, scan in views:
        view = observe(replace(scan, to_table=None), library)
        if view.best and _label(view.best) == _label(name):
            points, _ = surface_samples(meshes[view.best], 300)
            placed = (scan.to_table @ view.pose.pose).apply(points)
            close.append(distances_to(meshes[name], placed).mean() < 2)
    return rate("right answers posed to within 2 mm", close, 0.95)


def left_out_trials(meshes, library, rng, draws, sensor=None):
    """Runs on strangers, 10% off every entry in some principal spread, and on near doubles."""
    spreads = {
        name: np.sqrt(np.linalg.eigvalsh(np.cov(surface_samples(mesh, 5000)[0].T)))
        for name, mesh in meshes.items()
    }
    strangers, doubles = [], []
    for _ in range(draws):
        out = rng.choice(library.names, _LEFT_OUT, replace=False)
        labels = set(map(_label, out))
        rest = Library(one for one in library.objects if _label(one.name) not in labels)
        known = np.array([spreads[name] for name in rest.names])
        for name in out:
            is_strange = (np.abs(spreads[name] / known - 1).max(axis=1) >= 0.1).all()
            trial = run_trial(None, meshes[name], rest, rng, 3, sensor=sensor, **SENSOR)
            (strangers if is_strange else doubles).append(trial)
    return strangers, doubles


def stretched_trials(meshes, library, rng, count, sensor=None):
    """Untaught variants: library objects made 5% longer or shorter along a random direction."""
    trials = []
    for name in in_turn(library.names, count, rng):
        axis = unit(rng.normal(size=3))
        stretch = np.eye(3) + rng.choice([-_STRETCH, _STRETCH]) * np.outer(axis, axis)
        variant = replace(meshes[name], vertices=meshes[name].vertices @ stretch)
        trials.append(run_trial(None, variant, library, rng, 3, sensor=sensor, **SENSOR))
    return trials


def stretched_rows(trials):
    title, outcomes = "stretched by 5%, three views", [t.history[-1].outcome for t in trials]
    at_any_view = [trial.verdict() not in (None, "unknown") for trial in trials]
    return [
        rate(f"{title}: named", [outcome == "identified" for outcome in outcomes], under=0.02),
        rate(f"{title}: called unknown", [outcome == "unknown" for outcome in outcomes]),
        rate(f"{title}: named, stopping at the first verdict", at_any_view),
    ]


def _harder_rows(scans, library, rng):
    def sparse(scan):
        return scan.select(rng.permutation(len(scan.points))[:150])

    def with_strays(scan):
        radius = np.linalg.norm(scan.points - scan.points.mean(axis=0), axis=1).max()
        throws = rng.uniform(-radius, radius, len(scan.points))
        throws[rng.random(len(throws)) > 0.2] = 0
        return replace(scan, points=scan.points + throws[:, None] * unit(scan.points))

    def behind_something(scan):
        across = (scan.points[:, :2] / scan.points[:, 2:]) @ rng.normal(size=2)
        shows = across < np.quantile(across, 2 / 3)
        return replace(scan.select(shows), invalid=scan.points[~shows])

    changes = {
        "150 points": sparse,
        "20% strays": with_strays,
        "unknown rays": lambda scan: Scan(scan.points),
        "a third hidden, and marked invalid": behind_something,
        "a third hidden, unmarked": lambda scan: replace(behind_something(scan), invalid=None),
    }
    rows = []
    for title, change in changes.items():
        said = [(observe(change(scan), library).best, name) for name, scan in scans]
        right = [_label(best) == _label(name) for best, name in said if best]
        result = f"{sum(right)} right, {right.count(False)} wrong, {len(said) - len(right)} unnamed"
        rows.append(Row(f"one view with {title}", result))
    return rows
