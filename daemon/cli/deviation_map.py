"""An inspection's deviation map, as a coloured cloud and as a picture."""

from pathlib import Path

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.daemon.cli.plotting import figure_in
from beliefscan.drivers.files import PALETTE, write_coloured
from beliefscan.protocol import events
from beliefscan.protocol.points import unpack_points

# From twice the tolerance missing, through the model's surface, to as much in excess.
_STOPS = np.array([-2, -1.001, -1, 0, 1, 1.001, 2])
_BLUE, _ORANGE, _GREEN, _, _SKY, _RED, _ = PALETTE
_SCALE = (_BLUE, _SKY, "#b8e0d8", _GREEN, "#d8e8a8", _ORANGE, _RED)
_UNSEEN = "#a0a0a0"
_VIEWS = ((2, 0, 1), (1, 0, 2), (0, 1, 2))  # the axis looked along, and those across and up


def colours_of(depths: Floats, tolerance: float) -> Floats:
    """(N, 3) red, green and blue from 0 to 1. Grey is for NaN."""
    *scale, unseen = (np.array(list(bytes.fromhex(one[1:]))) / 255 for one in (*_SCALE, _UNSEEN))
    channels = [np.interp(depths / tolerance, _STOPS, one) for one in np.transpose(scale)]
    return np.where(np.isnan(depths)[:, None], unseen, np.column_stack(channels))


def write_map(path: Path, depths: events.DeviationMap, tolerance: float) -> None:
    colours = colours_of(np.array(depths.depths, float), tolerance)
    write_coloured(path, unpack_points(depths.points), colours)


def plot_map(path: Path, depths: events.DeviationMap, found: events.Inspection) -> None:
    """The part from both ends of each axis of its frame."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize

    points, limit = unpack_points(depths.points), _STOPS[-1] * found.tolerance
    colours = colours_of(np.array(depths.depths, float), found.tolerance)
    with figure_in(path, 12, 7) as figure:
        grid = figure.subplots(2, 3)
        for row, sense in zip(grid, (1, -1), strict=True):
            for axes, (along, across, up) in zip(row, _VIEWS, strict=True):
                order = np.argsort(sense * points[:, along])
                axes.scatter(*points[order][:, [across, up]].T, 30, colours[order], linewidths=0)
                title = f"from {'+-'[sense < 0]}{'xyz'[along]}"
                axes.set(title=title, xlabel="xyz"[across], ylabel="xyz"[up], aspect="equal")
                axes.xaxis.set_inverted((sense < 0) != (along == 1))
        scale = ListedColormap(colours_of(np.linspace(-limit, limit, 256), found.tolerance))
        label = "mm of excess material; grey was not measured"
        figure.colorbar(ScalarMappable(Normalize(-limit, limit), scale), ax=grid, label=label)
        figure.suptitle(f"{found.object}: {found.result}\n{found.detail}", wrap=True)
