"""Pictures of fits, beliefs and evaluations."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.cli.output import note
from beliefscan.daemon.cli.plotting import figure_in
from beliefscan.drivers.files import PALETTE
from beliefscan.protocol import events

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from beliefscan.compute.fitting import Fit
    from beliefscan.compute.scenes import Find
    from beliefscan.daemon.operations.evaluation import Evaluation

PLOTTED = 320_000  # of a scene's points

_MOST_SCENES = 9
_MOST_OBJECTS = 8
_MOST_VIEWS = 200
_MOST_NAMED_ROWS = 100


def plot_fits(path: Path, fitted: Sequence[tuple[str, Scan, Sequence[Fit]]]) -> None:
    """A row per object: its points over its parts, seen along the first part's three axes."""
    from scipy.spatial import ConvexHull

    if len(fitted) > _MOST_OBJECTS:
        note(f"The plot shows the first {_MOST_OBJECTS} of {len(fitted)} objects.")
    shown = fitted[:_MOST_OBJECTS]
    with figure_in(path, 11, 3.6 * len(shown)) as figure:
        rows = figure.subfigures(len(shown), squeeze=False)[:, 0]
        for row, (title, scan, parts) in zip(rows, shown, strict=True):
            own, points = parts[0].pose.inverse(), sample(scan.points, 4000)
            gaps = np.array([part.radial_gap(points) for part in parts])
            gap = gaps[np.abs(gaps).argmin(axis=0), np.arange(len(points))]
            reach = float(np.percentile(np.abs(gap), 95))
            panels = row.subplots(1, 3)
            for panel, axes in zip(panels, ([0, 2], [1, 2], [0, 1]), strict=True):
                for part in parts:
                    shadow = own.apply(part.mesh(32).vertices)[:, axes]
                    panel.fill(*shadow[ConvexHull(shadow).vertices].T, fc="#8883", ec="black")
                dots = panel.scatter(
                    *own.apply(points)[:, axes].T, s=3, c=gap, cmap="coolwarm", clim=(-reach, reach)
                )
                panel.set(xlabel=f"{'xyz'[axes[0]]} (mm)", ylabel=f"{'xyz'[axes[1]]} (mm)")
                panel.set_aspect("equal", "datalim")
            row.colorbar(dots, ax=panels, label="outside the fit (mm)")
            row.suptitle(title[-110:])


def plot_scenes(path: Path, scenes: Sequence[tuple[Path, Scan, Sequence[Find]]]) -> None:
    """Each scene as its sensor saw it, with each find's hits, name and posed axes."""
    if len(scenes) > _MOST_SCENES:
        note(f"The plot shows the first {_MOST_SCENES} of {len(scenes)} scenes.")
    shown = scenes[:_MOST_SCENES]
    columns = math.ceil(math.sqrt(len(shown)))
    rows, width = math.ceil(len(shown) / columns), 11 if columns == 1 else 7
    with figure_in(path, width * columns, 0.78 * width * rows) as figure:
        for at, (file, scene, finds) in enumerate(shown, 1):
            panel = figure.add_subplot(rows, columns, at, aspect="equal", title=str(file)[-70:])
            panel.set_axis_off()
            if len(scene.points):
                _draw_scene(panel, scene, [find for find in finds if len(find.scan.points)])


def _draw_scene(panel: Axes, scene: Scan, finds: Sequence[Find]) -> None:
    ahead = unit(scene.rays_to(scene.points).mean(axis=0)) if scene.has_rays else np.eye(3)[2]
    # Cameras have y down; in other frames z is up, or y is if the sensor looks down.
    down = np.sign(ahead[2]) * np.eye(3)[1] if abs(ahead[2]) > 0.9 else -np.eye(3)[2]
    right = unit(np.cross(down, ahead))
    axes = np.array([right, np.cross(right, ahead), ahead])

    def seen(points: Floats) -> Floats:
        if scene.origin is None:
            return np.asarray(points @ axes.T)
        own: Floats = (points - scene.origin) @ axes.T
        own[:, :2] /= np.maximum(own[:, 2:], 1e-6)
        return own

    x, y, depths = seen(scene.points).T
    near, far = np.percentile(depths, [1, 90])
    dots: dict[str, Any] = {"marker": "s", "linewidths": 0, "rasterized": True}
    shade: dict[str, Any] = {
        "cmap": "gray_r",
        "clim": (1.3 * near - 0.3 * far, 1.3 * far - 0.3 * near),
    }
    panel.scatter(x, y, s=min(6e5 / len(x), 30), c=depths, **dots, **shade)
    panel.set(xlim=np.percentile(x, [0.02, 99.98]), ylim=np.percentile(y, [0.02, 99.98]))
    for at, find in enumerate(finds):
        view, hits = find.view, seen(find.scan.points)[:, :2]
        colour = PALETTE[at % len(PALETTE)] if view.best else "white"
        panel.scatter(hits[:, 0], hits[:, 1], s=4, color=colour, alpha=0.7, **dots)
        text = "no name"
        if view.best and view.pose:
            shape, pose = view.library[view.best].shape, view.pose.pose
            middle = (pose @ shape.frame).translation
            for axis, ink in zip(pose.rotation.T, ("red", "lime", "blue"), strict=True):
                ends = seen(np.array([middle, middle + shape.diameter / 4 * axis]))
                panel.plot(*ends[:, :2].T, color=ink, linewidth=1.5)
            text = f"{view.best[:24]} {min(view.belief[view.best], 0.999):.3f}"
            text += f"\n{find.visible:.0%} shows" if find.visible else ""
        box = {"facecolor": "white", "edgecolor": colour, "alpha": 0.8, "pad": 1.5}
        panel.text(
            float(hits[:, 0].mean()), float(hits[:, 1].max()), text, ha="center", size=7, bbox=box
        )


def plot_beliefs(path: Path, shown: Sequence[events.Journaled]) -> None:
    """Each view's belief, and beside it the belief accumulated so far where there is one."""
    views = [event for event in shown if isinstance(event, events.View)]
    votes = [event for event in shown if isinstance(event, events.Votes)][:_MOST_VIEWS]
    if len(views) > _MOST_VIEWS:
        note(f"The plot shows the first {_MOST_VIEWS} of {len(views)} views.")
    views = views[:_MOST_VIEWS]
    weights: Counter[str] = Counter()
    for view in views:
        weights.update(view.belief)
    ranked = [name for name, _ in weights.most_common()]
    colours = {name: PALETTE[rank % len(PALETTE)] for rank, name in enumerate(ranked)}
    with figure_in(path, 11, 1.2 + 0.3 * len(views)) as figure:
        panels = figure.subplots(1, 1 + bool(votes), sharey=True, squeeze=False)[0]
        columns: dict[str, Sequence[events.View | events.Votes]] = {
            "belief from each view alone": views,
            "belief accumulated over the run": votes,
        }
        for panel, (title, rows) in zip(panels, columns.items(), strict=False):
            for at, row in enumerate(rows):
                _belief_bar(panel, at, row, colours)
            panel.set(title=title, xlim=(0, 1), ylim=(len(views) - 0.5, -0.5))
        names = ["/".join(Path(view.file or "").parts[-2:])[-50:] for view in views]
        panels[0].set_yticks(range(len(views)), names)


def _belief_bar(
    panel: Axes, at: int, row: events.View | events.Votes, colours: dict[str, str]
) -> None:
    shares = [(share, name, colours.get(name, "white")) for name, share in row.belief.items()]
    left = 0.0
    for share, name, colour in sorted([*shares, (row.unknown, "(unknown)", "gray")], reverse=True):
        if share < 0.002:
            break
        panel.barh(at, share, left=left, color=colour, alpha=0.6, edgecolor="white")
        if share > 0.15:
            panel.text(left + 0.01, at, f"{name[:24]} {share:.3f}", va="center", clip_on=True)
        left += share


def plot_evaluation(path: Path, result: Evaluation) -> None:
    """The confusion matrix, and how often beliefs of each strength were right."""
    truths = list(result.confusion)
    extra = sorted({answer for row in result.confusion.values() for answer in row} - {*truths})
    answers = truths + extra
    counts = np.array([[row.get(name, 0) for name in answers] for row in result.confusion.values()])
    side = min(max(4.5, 2 + 0.22 * len(answers)), 24)
    with figure_in(path, side + 5, side) as figure:
        matrix, reliability = figure.subplots(1, 2, width_ratios=[side, 5])
        shares = counts / counts.sum(axis=1, keepdims=True)
        matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        matrix.set(xlabel="answer", ylabel="truth", title=f"{result.accuracy:.1%} right")
        if len(answers) <= _MOST_NAMED_ROWS:
            matrix.set_xticks(range(len(answers)), [name[:30] for name in answers], rotation=90)
            matrix.set_yticks(range(len(truths)), [name[:30] for name in truths])
            for row, column in np.argwhere(counts):
                ink = "white" if shares[row, column] > 0.5 else "black"
                matrix.text(column, row, counts[row, column], ha="center", va="center", color=ink)

        reliability.plot([0, 1], [0, 1], color="gray", linestyle="--", label="calibrated")
        for band in result.calibration:
            place = band.belief, band.accuracy
            reliability.plot(*place, "o", color=PALETTE[0])
            reliability.annotate(
                f"n={band.views}", place, (-6, 5), "data", "offset points", ha="right"
            )
        reliability.set(xlabel="belief in the answer", ylabel="share right", aspect="equal")
        reliability.set(title=f"calibration error {result.calibration_error:.3f}")
        reliability.legend(loc="upper left")
