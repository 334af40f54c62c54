"""Machine parts as files: taught ones and untaught variants, in six views from all round."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import (
    Pose,
    frame_along,
    random_rotation,
    rotation_about,
    spread_directions,
)
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import ROUGH, Sensor, scan_view
from beliefscan.drivers.files import read_mesh
from benchmarks.poses import region_holds, worst_gap
from benchmarks.report import Row, coverage, data_folder, rate
from benchmarks.trials import calibration_row, in_turn, learn_from_meshes

SENSORS = {"fine": Sensor(noise=0.05), "rough": ROUGH}
VIEWS = 6

# Taught parts named, variants called unknown, and the most variants given a name.
_TARGETS = {"fine": (0.99, 0.95, 0.01), "rough": (0.98, 0.9, 0.02)}
_RAYS_ACROSS = 70
_POSE_RIGHT = 0.5  # mm


@dataclass(frozen=True, eq=False)
class Case:
    """The scans of one run, and the truth that the recogniser is not shown.

    `pose` leads from the mesh to the table, or to the last scan if the scans have no poses.
    """

    part: str
    mesh: Mesh
    scans: list[Scan]
    pose: Pose


@dataclass(frozen=True)
class Result:
    """How a run ended.

    Attributes:
        truth: The part's name if it was taught, else None.
        said: After the last view: a name, "unknown" or "undecided".
        first_said: The same for a run that stops at its first verdict.
        answers: After each view, the top label (None for unknown) and the belief in it.
        pose_error: The worst gap in mm, if the part was named rightly and given a pose.
        is_covered: Whether that pose's 95% region holds the truth.
    """

    part: str
    truth: str | None
    said: str
    first_said: str
    answers: list[tuple[str | None, float]]
    pose_error: float | None = None
    is_covered: bool | None = None

    @property
    def is_right(self):
        return self.said == (self.truth or "unknown")

    @property
    def is_posed_right(self):
        return self.pose_error is not None and self.pose_error < _POSE_RIGHT


def run(options):
    return workload(shop_meshes("taught"), shop_meshes("untaught"), options)


def shop_meshes(folder):
    files = sorted((data_folder("shop") / folder).glob("*.stl"))
    return {file.stem: read_mesh(file, "mm") for file in files}


def workload(taught, variants, options, repeats=20):
    """All rows for two sets of meshes by name: each sensor, with and without the views' poses."""
    rng, library, meshes = options.rng(), learn_from_meshes(taught), taught | variants
    count, rows, failures = options.trials(repeats * len(meshes)), [], []
    for title, sensor, is_posed in conditions():
        cases = make_cases(meshes, count, rng, SENSORS[sensor], is_posed)
        results = [run_case(case, library) for case in cases]
        rows += titled(title, naming_rows(results, *_TARGETS[sensor]) + pose_rows(results))
        failures += titled(title, failure_rows(results))
    return rows + failures


def conditions():
    for sensor in SENSORS:
        yield f"{sensor}, posed", sensor, True
        yield f"{sensor}, unposed", sensor, False


def titled(title, rows):
    return [replace(row, measure=f"{title}: {row.measure}") for row in rows]


def make_cases(meshes, count, rng, sensor, is_posed):
    for name in in_turn(list(meshes), count, rng):
        yield make_case(name, meshes[name], rng, sensor, is_posed)


def make_case(part, mesh, rng, sensor, is_posed):
    """Hits and the sensor's position, as files give them. The table's frame is a random one."""
    size = float(np.linalg.norm(np.ptp(mesh.vertices, axis=0)))
    optics = {"distance": max(400, 3 * size), "pitch": size / _RAYS_ACROSS, "sensor": sensor}
    views = []
    for sight in rng.permutation(spread_directions(VIEWS)) @ random_rotation(rng):
        turn = rotation_about(np.eye(3)[2], rng.uniform(0, 360)) @ frame_along(sight).T
        views.append(scan_view(mesh, rng, rotation=turn, **optics))
    if not is_posed:
        scans = [replace(view, to_table=None) for view in views]
        return Case(part, mesh, scans, views[-1].to_table.inverse())
    lying = Pose(random_rotation(rng), rng.uniform(-50, 50, 3))
    return Case(part, mesh, [replace(one, to_table=lying @ one.to_table) for one in views], lying)


def run_case(case, library):
    evidence, said, answers = Evidence.start(library), [], []
    for scan in case.scans:
        evidence = accumulate(evidence, observe(scan, library, hints=evidence.hints))
        outcome = evidence.outcome
        said.append(evidence.best if outcome == "identified" else outcome or "undecided")
        beliefs = evidence.belief | {None: 1 - sum(evidence.belief.values())}
        answers.append(max(beliefs.items(), key=lambda entry: entry[1]))
    first = next((word for word in said if word != "undecided"), "undecided")
    truth = case.part if case.part in library.names else None
    result = Result(case.part, truth, said[-1], first, answers)
    if said[-1] != truth or evidence.pose is None:
        return result
    return replace(
        result,
        pose_error=worst_gap(case.mesh, evidence.pose.pose, case.pose),
        is_covered=region_holds(case.mesh, evidence.pose, case.pose),
    )


def is_name(said):
    return said not in ("unknown", "undecided", "empty")


def taught_rows(results, named):
    wrong = [is_name(result.said) and not result.is_right for result in results]
    return [
        rate("taught parts named", [result.is_right for result in results], named),
        rate("taught parts named wrongly", wrong, under=0.001),
        rate("taught parts called unknown", [r.said == "unknown" for r in results], under=0.02),
    ]


def naming_rows(results, named, refused, misnamed):
    variants = [result for result in results if not result.truth]
    answers = [(*answer, result.truth) for result in results for answer in result.answers]
    return [
        *taught_rows([result for result in results if result.truth], named),
        rate("variants called unknown", [result.is_right for result in variants], refused),
        rate("variants given a name", [is_name(r.said) for r in variants], under=misnamed),
        rate("variants named at the first verdict", [is_name(r.first_said) for r in variants]),
        calibration_row("ECE, after each view", answers),
    ]


def pose_rows(results):
    """Of the taught parts that were named rightly."""
    named = [result for result in results if result.truth and result.is_right]
    stated = [result.is_covered for result in named if result.is_covered is not None]
    return [
        rate(f"posed within {_POSE_RIGHT} mm everywhere", [r.is_posed_right for r in named]),
        coverage("95% region holds the true pose", stated),
    ]


def failure_rows(results):
    """For each part that ever failed, how it did."""
    runs, faults = Counter(result.part for result in results), defaultdict(Counter)
    for result in results:
        if not result.is_right:
            faults[result.part][result.said] += 1
        elif result.truth and not result.is_posed_right:
            faults[result.part]["no pose" if result.pose_error is None else "wrong pose"] += 1
    return [
        Row(part, ", ".join(f"{fault} {n}/{runs[part]}" for fault, n in faults[part].most_common()))
        for part in sorted(faults)
    ]
