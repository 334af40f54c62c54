"""Weighs all of a part's readings: its dimensions, its flaws, and what is left unproven."""

import math
from dataclasses import astuple, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.inspection import wording
from beliefscan.compute.inspection.dimensions import (
    Dimension,
    Measurement,
    WallHits,
    dimensions_of,
    estimate,
    measurements,
    wall_hits,
)
from beliefscan.compute.inspection.errors import (
    cells_of,
    error_along_faces,
    error_between_views,
    noise_of,
)
from beliefscan.compute.inspection.exemptions import Exemptions, faces_down
from beliefscan.compute.inspection.posing import ScanGroup
from beliefscan.compute.inspection.readings import Readings, read_group
from beliefscan.compute.inspection.result import Inspection, Result, SpotMap
from beliefscan.compute.inspection.spots import FLAW, RULED_OUT, DepthField, Flaw, Spots, flaws
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.recognition.deviations import Deviation
from beliefscan.compute.recognition.findings import nearest
from beliefscan.compute.scans.sensor_model import SensorModel

_WIDEST_GAP = 2.0  # in the area of a spot's disc: one unproven patch that a pass allows
_ASTRAY = 0.05  # of the rays; with fewer, the shape is not another
_MOST_LISTED = 20
_MOST_TURNS = 48
_LEVEL = math.cos(math.radians(2))
_AROUND = 0.5, 15.0  # mm beside the part, between which the table's height is read

_spots: WeakKeyDictionary[Surface, dict[float, Spots]] = WeakKeyDictionary()


class Judgement:
    """`evidence` is over the one object, and `sensors` are what it made of each scan."""

    def __init__(
        self,
        evidence: Evidence,
        groups: list[ScanGroup],
        sensors: list[SensorModel],
        exemptions: Exemptions,
        up: Floats | None,
    ) -> None:
        known = self.known = evidence.library.objects[0]
        self.evidence, self.exemptions = evidence, exemptions
        self.shape, self.tolerance = known.shape, known.tolerance
        self.surface = self.shape.surfaces[groups[0].surface]
        if self.tolerance not in (by_tolerance := _spots.setdefault(self.surface, {})):
            by_tolerance[self.tolerance] = Spots.on(self.surface, self.tolerance)
        self.spots, self.groups = by_tolerance[self.tolerance], groups
        seen = SensorModel(*np.median([astuple(one) for one in sensors], axis=0).tolist())
        read = [
            read_group(
                at, g.scans, self.shape.surfaces[g.surface], g.to_model, seen, self.tolerance
            )
            for at, g in enumerate(groups)
        ]
        self.to_model, self.readings = read[0][1], Readings.joined([one for one, _ in read])
        self.sensor = self._sensor(seen, len(sensors))
        self.support = self._support()
        self.up = None if up is None else self.to_model.rotate(up)
        self.up = self.up if self.support is None else self.support[:3]
        self.turn = self._kindest_turn()
        self.judged = self.readings[~self._is_exempt(self.readings.points, self.readings.normals)]

    def inspection(self) -> Inspection:
        spots, tolerance, judged = self.spots, self.tolerance, self.judged
        field = located = DepthField(judged, self.sensor, spots.width)
        if not all(group.is_located for group in self.groups):
            is_located = np.array([group.is_located for group in self.groups])[judged.groups]
            located = DepthField(judged[is_located], self.sensor, spots.width)
        depths = located.about(spots.points, spots.normals)
        is_proven, is_off = depths.are_proven(tolerance), depths.are_off(tolerance)
        gaps = self._gaps(is_proven, is_off)
        # A coarse sensor's artifacts look like flaws, and only the likelihood weighs the two.
        found = [] if self._is_too_coarse else flaws(field, judged, spots, tolerance)
        by_dimension = self._measurements(found)
        measured = [one for own in by_dimension.values() for one in own]
        unmeasured = [one for one in measured if one.result == "incomplete"]
        deviations = wording.deviations(self.shape, by_dimension, found, spots.width)
        is_open = bool(gaps or unmeasured)
        is_other = False
        if (is_open or deviations) and self.evidence.outcome == "unknown":
            deviations, is_other = self._with_variants(deviations)
        result: Result = "fail" if deviations or is_other else "incomplete" if is_open else "pass"
        counted = ~self.is_excused
        checked = float((is_proven | is_off)[counted].mean()) if counted.any() else 0.0
        if result == "pass" and not counted.any():
            result = "incomplete"
        unchecked = [self._as_feature(gap) for gap in gaps[:_MOST_LISTED]]
        doubts = wording.Doubts(
            unmeasured=unmeasured,
            gaps=unchecked,
            is_suspect=bool(is_off[counted].any()),
            is_underside=any(faces_down(spots.normals[gap], self.up).mean() > 0.5 for gap in gaps),
            lacks_poses=len(self.groups) > 1,
            coarse_by=self.sensor.smooth_error if self._is_too_coarse else None,
        )
        words = wording.summary(self.known, result, deviations, is_other, doubts)
        is_wanted = self._wanted(gaps, found, by_dimension)
        spot_map = SpotMap(
            self.surface,
            spots,
            self.to_model,
            self.sensor,
            judged,
            depths.medians,
            is_wanted,
            is_proven | is_off,
        )
        listed = deviations[:_MOST_LISTED]
        return Inspection(self.known, result, listed, checked, measured, unchecked, words, spot_map)

    @cached_property
    def is_excused(self) -> Flags:
        """The spots that need not be seen."""
        is_under = faces_down(self.spots.normals, self.up) & self.exemptions.underside
        return is_under | self._is_exempt(self.spots.points, self.spots.normals)

    @property
    def _is_too_coarse(self) -> bool:
        return self.sensor.smooth_error > self._coarsest

    @property
    def _coarsest(self) -> float:
        """The smooth error beyond which no number of rays tells a flaw from a good surface."""
        return (FLAW - 1) * self.tolerance / RULED_OUT

    def _sensor(self, seen: SensorModel, views: int) -> SensorModel:
        """The recogniser's estimate takes in what the part itself is off by, so it comes last."""
        cells = cells_of(self.readings, self.shape.patches, math.sqrt(self.shape.area / PATCHES))
        groups = np.zeros(views, int)
        groups[self.readings.views] = self.readings.groups
        seen = replace(seen, noise=max(seen.noise, noise_of(cells)))
        smooth = error_between_views(cells, groups, seen.noise)
        if all(one.scan.scan.sensor for group in self.groups for one in group.scans):
            smooth = max(smooth or 0.0, seen.smooth_error)
        if smooth is None:
            smooth = error_along_faces(cells, seen.noise)
        if smooth is None or smooth > self._coarsest:
            smooth = max(smooth or 0.0, seen.smooth_error)
        return replace(seen, smooth_error=math.hypot(smooth, self.shape.misfit.spread))

    def _support(self) -> Floats | None:
        for one in self.groups[0].scans:
            if (plane := one.scan.scan.support) is not None:
                return (self.to_model @ one.to_group @ one.scan.frame.inverse()).move_plane(plane)
        return None

    def _is_exempt(self, points: Floats, normals: Floats, turn: Floats | None = None) -> Flags:
        turn, center = self.turn if turn is None else turn, self.shape.symmetry.center
        turned = (points - center) @ turn.T + center
        return self.exemptions.cover(self.shape, turned, normals @ turn.T)

    def _kindest_turn(self) -> Floats:
        """Nothing tells a symmetric part's poses apart, so regions lie where they excuse most."""
        turns = self.shape.symmetry.turns[:_MOST_TURNS]
        if len(turns) == 1 or not (self.exemptions.ends or self.exemptions.boxes):
            return np.eye(3)
        spots, astray = self.spots, self.readings[self.readings.is_astray]
        depths = DepthField(self.readings, self.sensor, spots.width).about(
            spots.points, spots.normals
        )
        is_open = ~depths.are_proven(self.tolerance)
        is_open &= ~(faces_down(spots.normals, self.up) & self.exemptions.underside)
        points = np.vstack([spots.points[is_open], astray.points])
        normals = np.vstack([spots.normals[is_open], astray.normals])
        kindest: Floats = max(turns, key=lambda turn: self._is_exempt(points, normals, turn).sum())
        return kindest

    def _measurements(self, flawed: list[Flaw]) -> dict[Dimension, list[Measurement]]:
        spots, found = self.spots, {}
        excess = np.vstack([np.empty((0, 3)), *(one.points for one in flawed if one.depths[0] > 0)])
        short = self.judged.ends[self.judged.depths > FLAW * self.tolerance]
        by_group = [self.judged[self.judged.groups == at] for at in range(len(self.groups))]
        for dimension in dimensions_of(self.shape, self.surface):
            walls = dimension.walls(spots.points, spots.normals, spots.features)
            is_exempt = any(wall.any() and self.is_excused[wall].all() for wall in walls)
            table, estimates = self._table_under(dimension), []
            is_exempt &= table is None
            for at, readings in enumerate(by_group):
                hits = wall_hits(dimension, readings, self.sensor.noise, self.tolerance)
                if table and not at:
                    hits[bool(table.normals[0] @ dimension.axis > 0)] = table
                estimates.append(estimate(dimension, hits, self.sensor, self.tolerance))
            best = min(filter(None, estimates), key=lambda one: one.sigma, default=None)
            own = measurements(dimension, best, self.tolerance, self.shape.frame, is_exempt)
            if dimension.is_blocked(excess, short):
                own = [replace(own[0], measured=None, uncertainty=None, result="fail")]
            found[dimension] = own
        return found

    def _wanted(
        self, gaps: list[Ints], flawed: list[Flaw], measured: dict[Dimension, list[Measurement]]
    ) -> Flags:
        """The gaps, less what has failed already, and the walls of undecided dimensions."""
        spots = self.spots
        is_wanted, is_undecided = np.zeros((2, len(spots.points)), bool)
        for gap in gaps:
            is_wanted[gap] = True
        is_wanted &= ~spots.near([one.points for one in flawed])
        for dimension, own in measured.items():
            is_on = np.any(dimension.walls(spots.points, spots.normals, spots.features), axis=0)
            if any(one.result == "fail" for one in own):
                is_wanted &= ~is_on
            elif any(one.result == "incomplete" for one in own):
                is_undecided |= is_on & ~self.is_excused
        wanted: Flags = (is_wanted | is_undecided) & (not self._is_too_coarse)
        return wanted

    def _table_under(self, dimension: Dimension) -> WallHits | None:
        """The table around the part stands for the end that it lies on."""
        if self.support is None or dimension.kind != "size" or dimension.is_round:
            return None
        up, ends, views = self.support[:3], [], []
        if abs(slope := float(dimension.axis @ up)) < _LEVEL:
            return None
        for one in self.groups[0].scans:
            if (read := one.scan.scan.on_support) is not None:
                points = (self.to_model @ one.to_group @ one.scan.frame.inverse()).apply(read)
                beside = np.abs(points - dimension.center) - self.shape.extents / 2
                beside = (beside - np.outer(beside @ dimension.axis, dimension.axis)).max(axis=1)
                ends.append(points[(beside > _AROUND[0]) & (beside < _AROUND[1])])
                views.append(np.full(len(ends[-1]), one.number))
        if not sum(map(len, ends)):
            return None
        down = -math.copysign(1, slope) * dimension.axis
        depths = (dimension.center + dimension.nominal / 2 * down - np.vstack(ends)) @ up
        ones = np.ones(len(depths))
        return WallHits(depths, np.outer(ones, down), ones, ones, np.concatenate(views))

    def _gaps(self, is_proven: Flags, is_off: Flags) -> list[Ints]:
        """Unproven patches that are wide, that look off, or that are the whole of a feature."""
        spots, is_open = self.spots, ~is_proven & ~self.is_excused
        kinds = np.array([one.kind for one in self.shape.features] + [""])
        axes = np.array([one.axis for one in self.shape.features] + [np.zeros(3)])
        # Its diameter answers for a hole's wall, of which rays reach only the ends.
        is_bore = np.abs(np.vecdot(spots.normals, axes[spots.features])) < 0.1
        is_open &= is_off | ~(is_bore & (kinds[spots.features] == "hole"))
        reached = np.unique(spots.features[is_proven])
        is_lost = (spots.features >= 0) & ~np.isin(spots.features, reached)
        widest = _WIDEST_GAP * math.pi * spots.width**2 / 4 / spots.area
        return [
            g for g in spots.clusters(is_open) if len(g) > widest or (is_off | is_lost)[g].any()
        ]

    def _with_variants(self, own: list[Deviation]) -> tuple[list[Deviation], bool]:
        """The likelihood also reads outlines, and knows a coarse sensor's ways."""
        if not (near := nearest(self.evidence)):
            return own, False
        back = self.shape.frame.inverse()
        centers = back.apply(np.reshape([one.center for one in near.deviations], (-1, 3)))
        is_exempt = self._is_exempt(centers, np.zeros_like(centers))
        theirs = [
            one
            for one, skip in zip(near.deviations, is_exempt, strict=True)
            if one.depth and not skip
        ]
        is_other = near.is_unrelated and self.judged.is_astray.sum() > _ASTRAY * len(self.judged)
        return own or theirs, bool(is_other)

    def _as_feature(self, gap: Ints) -> Feature:
        spots, frame = self.spots, self.shape.frame
        number = int(np.bincount(spots.features[gap] + 1).argmax()) - 1
        kind = self.shape.features[number].kind if number >= 0 else "face"
        points = spots.points[gap]
        middle = np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()
        width, axis = math.sqrt(len(gap) * spots.area), frame.rotate(spots.normals[gap][middle])
        return Feature(kind, frame.apply(points[middle]), axis, width, width, np.empty((0, 6)))
