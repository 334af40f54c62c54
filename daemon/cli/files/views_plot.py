"""A map of the view sphere coloured by class, over a render of each class."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.viewclasses import ViewClasses
from beliefscan.compute.viewclasses.camera import Camera, lit, look, unit_mesh
from beliefscan.daemon.cli.plotting import figure_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 8
_RENDER_SIZE = 200


def plot_classes(
    path: Path, title: str, mesh: Mesh, classes: ViewClasses, marks: list[Floats]
) -> None:
    """`marks` are viewpoints to show on the map."""
    from matplotlib import colormaps

    pastels = [colormaps["tab20"](np.arange(1, 20, 2)), colormaps["Set3"](np.arange(12))]
    colours = np.vstack([*pastels, colormaps["Set2"](np.arange(8))])
    rows, centred = math.ceil(len(classes) / _COLUMNS), unit_mesh(mesh, classes)
    with figure_in(path, 11, 6 + 1.6 * rows) as figure:
        grid = figure.add_gridspec(1 + rows, _COLUMNS, height_ratios=[3.8] + [1] * rows)
        sphere = figure.add_subplot(grid[0, :], projection="mollweide")
        sphere.set_title(f"{title}: view classes by {classes.basis}, with +z up and +x central")
        _draw_map(sphere, classes, colours, marks)
        for number, prior in enumerate(classes.priors):
            axes = figure.add_subplot(grid[1 + number // _COLUMNS, number % _COLUMNS])
            axes.imshow(_render(centred, classes.characteristic_view(number), colours[number]))
            axes.set_title(f"{number}: {prior:.0%}")
            axes.set_axis_off()


def _draw_map(axes: Axes, classes: ViewClasses, colours: Floats, marks: list[Floats]) -> None:
    east, north = np.meshgrid(np.radians(np.arange(-179.5, 180)), np.radians(np.arange(-89.5, 90)))
    directions = np.dstack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    axes.pcolormesh(east, north, colours[classes.class_of(directions)], rasterized=True)
    axes.set(xticks=[], yticks=[])
    for number in range(len(classes)):
        place = _on_map(classes.characteristic_view(number))
        axes.annotate(str(number), place, ha="center", va="center", size=14, weight="bold")
    for mark in marks:
        axes.plot(*_on_map(mark), "k+", markersize=9)


def _on_map(direction: Floats) -> tuple[float, float]:
    x, y, z = direction
    return math.atan2(y, x), math.atan2(z, math.hypot(x, y))


def _render(mesh: Mesh, viewpoint: Floats, colour: Floats) -> Floats:
    """An RGBA image with +z up."""
    camera = Camera.facing(viewpoint, _RENDER_SIZE)
    camera = camera.rolled(-90 - math.degrees(math.atan2(*camera.rotation[1::-1, 2])))
    surface = look(mesh, camera, (_RENDER_SIZE, _RENDER_SIZE))
    shades = 0.35 + 0.65 * lit(mesh, surface, unit(np.array([-0.3, -0.5, -1]) @ camera.rotation))
    return np.dstack([*surface.painted(colour[:3, None] * shades), surface.mask])
