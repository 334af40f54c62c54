"""Active recognition and exploration: views and rig time to a verdict, and the time of advice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, training_scans
from beliefscan.daemon.config import Config, ScanSettings
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import Client, commands
from benchmarks.blocks import cube_with_three_cuts
from benchmarks.cast_rig import CastRig, instrument_for, random_turn, run_until_sure
from benchmarks.daemons import scratch_state
from benchmarks.emulated import rig_seconds, served
from benchmarks.one_sided import one_sided
from benchmarks.report import Options, Row, rate

SIX_PITCH = 1.73  # of the `six` workload's views


def run(options: Options) -> list[Row]:
    rng, solids = options.rng(), one_sided()
    sided = Library(learn_object(name, mesh) for name, mesh in solids.items())
    six = Library(learn_object(name, training_scans(s, rng)) for name, s in DEMO_OBJECTS.items())
    return [
        *_views_rows(solids, sided, options.trials(330), rng),
        *_sparse_rows(six, options.trials(2000), rng),
        *_rig_time_rows(options.trials(48), rng),
        *_teaching_rows(options.trials(6), rng),
        _advice_row("six", DEMO_OBJECTS, six, options.trials(120), rng),
        _advice_row("one-sided objects", solids, sided, options.trials(120), rng),
    ]


def _views_rows(solids, library, trials, rng) -> list[Row]:
    instrument, names = instrument_for(solids.values()), list(solids)
    plans = {
        "fixed 40-degree steps": lambda rig, so_far: rig.full_view(so_far, 40 * so_far.views, 0),
        "random": lambda rig, so_far: rig.full_view(so_far, *rng.choice(sides)[:2]),
        "auto": CastRig.advised_view,
    }
    sides, views, right, rows = instrument.viewpoints.stops, {}, {}, []
    truths = [(names[at % len(names)], random_turn(rng)) for at in range(trials)]
    for plan, next_view in plans.items():
        runs = [
            run_until_sure(CastRig(instrument, solids[name], turn, rng), library, next_view)
            for name, turn in truths
        ]
        named = [run.best if run.outcome == "identified" else None for run in runs]
        is_right = [said == name for said, (name, _) in zip(named, truths, strict=True)]
        counts = [run.views for run in runs]
        views[plan], right[plan] = np.mean(counts), np.mean(is_right)
        wrong = sum(map(bool, named)) - sum(is_right)
        result = f"{views[plan]:.2f} +- {2 * np.std(counts) / trials**0.5:.2f} views"
        result += f"; {right[plan]:.1%} right, {wrong} of {trials} wrong"
        rows.append(Row(f"one-sided objects, {plan}", result))
    for plan, target in ("fixed 40-degree steps", "0.5, at equal accuracy"), ("random", ""):
        share = views["auto"] / views[plan]
        met = share <= 0.5 and right["auto"] >= right[plan] - 0.01 if target else None
        # No plan knows the pose before its first view.
        result = f"{share:.2f}; after the first view {(views['auto'] - 1) / (views[plan] - 1):.2f}"
        rows.append(Row(f"views to a verdict, auto over {plan}", result, target, met))
    return rows


def _sparse_rows(library, trials, rng) -> list[Row]:
    """Whether sparse scans keep the verdicts sound."""
    instrument, names = instrument_for(DEMO_OBJECTS.values()), list(DEMO_OBJECTS)
    right, wrong, unknown = [], [], []

    def verdict(solid):
        rig = CastRig(instrument, solid, random_turn(rng), rng)
        run = run_until_sure(rig, library, CastRig.advised_view)
        return run.best if run.outcome == "identified" else run.outcome

    for at in range(trials):
        name = names[at % len(names)]
        said = verdict(solid := DEMO_OBJECTS[name])
        right.append(said == name)
        wrong.append(said not in (name, None))
        shrunk = np.where(np.arange(3) == rng.integers(3), rng.uniform(0.75, 0.9), 1)
        unknown.append(verdict(Superellipsoid(solid.size * shrunk, solid.shape)) == "unknown")
    return [
        rate("six, auto: named", right, 0.95),
        rate("six, auto: wrong verdicts", wrong, under=0.01),
        rate("six with a size 10-25% off, auto: called unknown", unknown, 0.95),
    ]


@contextmanager
def _daemon(rng, *, pitch=None, sweep=True, fits=()) -> Iterator[tuple[EmulatedRig, Client]]:
    """The real daemon and drivers on an emulated rig, with the six learned."""
    config = Config(scan=ScanSettings(pitch=pitch)) if pitch else Config()

    def adjust(settings):
        return replace(settings, sensor=replace(settings.sensor, sweep=sweep))

    with (
        scratch_state() as state,
        EmulatedRig(None, fits=fits, seed=int(rng.integers(2**32)), adjust=adjust) as emulated,
        served(state, emulated, config) as client,
    ):
        yield emulated, client


def _rig_seconds(emulated, client, solid, command, rng):
    emulated.place(solid, random_turn(rng))
    return rig_seconds(emulated, client, command)


def _rig_time_rows(trials, rng) -> list[Row]:
    rows, names = [], list(DEMO_OBJECTS)

    def mean_seconds(plan, count, **rig):
        seconds, right = [], 0
        with _daemon(rng, **rig) as (emulated, client):
            for name in (names[at % len(names)] for at in range(count)):
                command = commands.Identify(plan=plan)
                taken, done = _rig_seconds(emulated, client, DEMO_OBJECTS[name], command, rng)
                seconds, right = [*seconds, taken], right + (done.verdicts[0].object == name)
        return np.mean(seconds), f"{np.mean(seconds):.1f} s, {right} of {count} right"

    for sweep, way in (True, "sweeping"), (False, "stopping"):
        auto, text = mean_seconds("auto", max(trials, 6), sweep=sweep)
        rows.append(Row(f"rig time to a verdict, six, {way}: auto", text))
        for pitch, whose in (SIX_PITCH, "the workload's"), (ScanSettings().pitch, "the default"):
            full, text = mean_seconds("fixed", 6, sweep=sweep, pitch=pitch)
            measure = f"  over full rasters at {whose} {pitch:g} mm"
            rows.append(Row(measure, f"{auto / full:.2f} ({text})", "0.2", auto / full <= 0.2))
    return rows


def _teaching_rows(runs, rng) -> list[Row]:
    cut = cube_with_three_cuts()
    parts = {
        "a 60 mm superellipsoid": Superellipsoid(np.array([30.0, 19, 15]), np.array([0.6, 0.8])),
        "a 50 mm cut cube": cut,
        "a 150 mm cut cube": type(cut)(3 * cut.vertices, cut.faces),
    }
    rows = []
    for sweep, way in (True, "sweeping"), (False, "stopping"):
        for name, solid in parts.items():
            with _daemon(rng, sweep=sweep, fits=[solid]) as (emulated, client):
                seconds, _ = _rig_seconds(emulated, client, solid, commands.Teach(name=name), rng)
                entries = client.request(commands.ListObjects()).objects
                [views] = [entry.scans for entry in entries if entry.name == name]
                ends = [
                    _rig_seconds(emulated, client, solid, commands.Identify(), rng)[1].verdicts[0]
                    for _ in range(runs)
                ]
            result = f"{seconds / 60:.1f} min, {views} views; then named in "
            result += f"{sum(verdict.object == name for verdict in ends)} of {runs} runs"
            rows.append(Row(f"rig time to teach {name}, {way}", result, "10 min", seconds <= 600))
    return rows


def _advice_row(title, solids, library, trials, rng) -> Row:
    """Against the recognition of a full raster's view, after the first view of a run."""
    instrument, names = instrument_for(solids.values()), list(solids)
    seconds = np.zeros(2)
    for at in range(-len(names), trials):
        rig = CastRig(instrument, solids[names[at % len(names)]], random_turn(rng), rng)
        evidence = run_until_sure(rig, library, CastRig.advised_view, most_views=1)
        scan = rig.measure(instrument.raster(0, 0, instrument.pitch))
        began = time.process_time()
        rig.advice(evidence)
        advised = time.process_time()
        observe(scan, library)
        # The first round makes each object's tables, which is done once.
        seconds += (at >= 0) * np.array([advised - began, time.process_time() - advised]) / trials
    advice, view = seconds
    result = f"{advice * 1e3:.2f} ms, {advice / view:.2f} views"
    return Row(f"time of advice, {title}", result, "3 views", advice <= 3 * view)
