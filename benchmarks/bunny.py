"""Fusion of four real laser scans (Stanford Computer Graphics Laboratory) from wrong poses."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.scans.registration import align
from beliefscan.compute.scans.scan import Scan
from beliefscan.drivers.files import ReadOptions, read_scan
from benchmarks.report import Options, Row, data_folder, rate, timed

DEGREES_OFF = 3.0
MILLIMETRES_OFF = 3.0
TARGET = 0.5


def run(options: Options) -> list[Row]:
    rng = options.rng()
    folder = data_folder("bunny")
    posed = ReadOptions(poses=folder / "bun.conf")
    truth = [read_scan(path, posed) for path in sorted(folder.glob("*.ply"))]
    starts = [[_disturbed(scan, rng) for scan in truth] for _ in range(options.trials(50))]
    aligned, seconds = timed(align, starts)
    errors = np.array([_worst_error(scans, truth) for scans in aligned])
    before = np.median([_worst_error(scans, truth) for scans in starts])
    return [
        Row("worst view's mean error before", f"{before:.2f} mm"),
        Row(
            "after: median; worst trial",
            f"{np.median(errors):.2f} mm; {errors.max():.2f} mm",
            f"{TARGET} mm",
            bool(errors.max() < TARGET),
        ),
        rate(f"trials within {TARGET} mm", errors < TARGET),
        Row("time for four scans", f"{seconds * 1000:.0f} ms"),
    ]


def _disturbed(scan: Scan, rng: np.random.Generator) -> Scan:
    turn, center = rotation_about(rng.normal(size=3), DEGREES_OFF), scan.points.mean(axis=0)
    shift = MILLIMETRES_OFF * unit(rng.normal(size=3))
    return replace(scan, to_table=scan.to_table @ Pose(turn, center - turn @ center + shift))


def _worst_error(scans: list[Scan], truth: list[Scan]) -> float:
    """The largest mean distance of a view's points from their places, given the first view."""
    anchor = truth[0].to_table @ scans[0].to_table.inverse()
    shifts = (
        (anchor @ scan.to_table).apply(scan.points) - true.to_table.apply(scan.points)
        for scan, true in zip(scans, truth, strict=True)
    )
    return max(float(np.linalg.norm(shift, axis=1).mean()) for shift in shifts)
