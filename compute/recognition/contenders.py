"""Tests what the searches propose, until some object convinces or nothing is left to try."""

import math
from collections.abc import Iterable

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.fine_icp import fine_icp
from beliefscan.compute.matching.proposals import Proposal, by_siblings, icp_reach
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.belief import Likelihoods, log_sum
from beliefscan.compute.recognition.likelihood import Match, judge
from beliefscan.compute.recognition.object_pose import is_same_pose
from beliefscan.compute.recognition.sensor_errors import estimate_sensor
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel

_MOST_OBJECTS, _MOST_POSES = 10, 4  # from one search
_COST_RANGE = 0.12
_CONTENDING = 20.0  # in log likelihood below the best
_RIVAL = 7.0  # the same, for another pose of one object
_CONVINCING = math.log(2.2)  # how much likelier the library must make the scan than `unknown` does
_FINE_HITS = 512
_FREE_FORM_LOOK_ALIKES = 3
_NOTHING = -1e4  # the log likelihood of an object that was not tested, beside the best


class Contenders:
    """One scan's matches, by the indices of their objects."""

    def __init__(self, scan: PreparedScan, library: Library) -> None:
        self.scan, self._library = scan, library
        self.matches: dict[int, list[Match]] = {}
        self.sensor = scan.scan.sensor or SensorModel(scan.noise, 0.0)
        self._least_cost = math.inf
        self._compared: set[Match] = set()

    @property
    def best(self) -> Match:
        return max(self._bests().values(), key=lambda one: one.promise)

    def weigh(self, searches: Iterable[list[Proposal]]) -> Likelihoods:
        """Test each search's proposals in turn, and stop once an object convinces."""
        likelihoods = Likelihoods({})
        for proposed in searches:
            if not self._take(proposed):
                continue
            at, best = max(self._bests().items(), key=lambda entry: entry[1].promise)
            if best not in self._compared and not best.known.is_superellipsoid:
                self._take(by_siblings(self.scan, self._library, at, best.tested))
            self._try_look_alikes()
            likelihoods = self._likelihoods()
            totals = likelihoods.totals(self._library)
            if totals[:-1].max() - math.log(len(self._library)) - totals[-1] > _CONVINCING:
                break
        return likelihoods

    def match(self, known: KnownObject, surface: int, pose: Floats, passes: int = 2) -> Match:
        """Test a packed pose, once it has settled on the scan."""
        return self._judged(known, surface, self._settled(known, surface, pose, passes)[0])

    def _judged(self, known: KnownObject, surface: int, pose: Floats) -> Match:
        """A changed feature drags ICP's pose. The likelihood leaves it out, and corrects it."""
        match = judge(self.scan, self.sensor, known, surface, pose)
        step = math.hypot(*match.fit.correction * np.repeat([1, self.scan.radius], 3))
        is_dragged = step > math.hypot(self.sensor.noise, self.sensor.smooth_error) / 2
        is_changed = any(one.depth and one.places[-1] >= PATCHES for one in match.anomalies)
        if not (is_dragged and is_changed and match.promise > match.unrelated):
            return match
        again = judge(self.scan, self.sensor, known, surface, match.pose.inverse().packed())
        return max(match, again, key=lambda one: one.promise)

    def _bests(self) -> dict[int, Match]:
        return {at: max(own, key=lambda one: one.promise) for at, own in self.matches.items()}

    def _settled(
        self, known: KnownObject, surface: int, pose: Floats, passes: int
    ) -> tuple[Floats, float]:
        reach = icp_reach(self.scan)
        poses, costs = fine_icp(
            self.scan, known.shape.surfaces[surface], pose, reach, _FINE_HITS, passes
        )
        return poses[0], float(costs[0])

    def _take(self, proposed: list[Proposal]) -> bool:
        """Test the best that are new. Returns whether there were any."""
        index, chosen = self._library.surfaces, dict[int, list[tuple[int, Floats, float]]]()
        for proposal in proposed:
            if proposal.cost > min(proposed[0].cost, self._least_cost) + _COST_RANGE:
                break
            at = int(index.owners[proposal.surface])
            known, surface = self._library.objects[at], proposal.surface - int(index.firsts[at])
            own = chosen.get(at, [])
            earlier = [(one.surface, one.tested) for one in self.matches.get(at, [])]
            if len(own) == _MOST_POSES or (not own and len(chosen) == _MOST_OBJECTS):
                continue
            if self._is_new(known, surface, proposal.pose, earlier + [entry[:2] for entry in own]):
                chosen[at] = [*own, (surface, *self._settled(known, surface, proposal.pose, 1))]
        if not chosen:
            return False
        cost, at, surface, pose = min(
            (
                (cost, at, surface, pose)
                for at, own in chosen.items()
                for surface, pose, cost in own
            ),
            key=lambda entry: entry[0],
        )
        if cost < 0.8 * self._least_cost:
            # A closer fit tells more of the sensor, and all matches must assume the same of it.
            self.sensor = estimate_sensor(
                self.scan, self._library.objects[at].shape.surfaces[surface], pose
            )
            for at, best in self._bests().items():
                kept = [one for one in self.matches[at] if one.promise > best.promise - _RIVAL]
                chosen.setdefault(at, []).extend((one.surface, one.tested, 0.0) for one in kept)
            self.matches = {}
        self._least_cost = min(self._least_cost, cost)
        for at, own in chosen.items():
            known = self._library.objects[at]
            matches = [
                self._judged(known, surface, pose)
                for surface, pose, cost in own
                if known.shape.features
                or at not in self.matches
                or cost < self._least_cost + _COST_RANGE / 2
            ]
            self.matches.setdefault(at, []).extend(matches)
        return True

    def _try_look_alikes(self) -> None:
        """Small features, which a search hardly feels, may show that a part lies another way."""
        bests = self._bests()
        highest = max(one.promise for one in bests.values())
        for at, best in bests.items():
            known, own = best.known, self.matches[at]
            motions = known.shape.symmetry.look_alikes
            # Turning a part mends only what its features cost it.
            least = (
                highest - 5 * _CONTENDING
                if known.shape.features
                else max(highest, best.unrelated) - _CONTENDING
            )
            if not len(motions) or best in self._compared or best.promise < least:
                continue
            starts = [
                (Pose.unpack(motion) @ Pose.unpack(best.tested)).packed() for motion in motions
            ]
            surface, reach = known.shape.surfaces[best.surface], icp_reach(self.scan)
            poses, costs = fine_icp(self.scan, surface, np.array(starts), reach, 96, 2)
            near = np.argsort(costs)[: np.count_nonzero(costs < self._least_cost + 2 * _COST_RANGE)]
            for pose in poses[near if known.shape.features else near[:_FREE_FORM_LOOK_ALIKES]]:
                if self._is_new(known, best.surface, pose, [(m.surface, m.tested) for m in own]):
                    own.append(self.match(known, best.surface, pose, 1))
            self._compared.update(own)

    def _is_new(
        self, known: KnownObject, surface: int, pose: Floats, earlier: list[tuple[int, Floats]]
    ) -> bool:
        others = [other for number, other in earlier if number == surface]
        return not others or not is_same_pose(known.shape, pose, np.array(others)).any()

    def _likelihoods(self) -> Likelihoods:
        matches = [one for own in self.matches.values() for one in own]
        best = max(max(one.promise, one.unrelated) for one in matches)
        tested = {
            at: log_sum(np.array([one.log_likelihoods for one in own]))
            for at, own in self.matches.items()
        }
        unrelated = float(log_sum(np.array([one.unrelated for one in matches])))
        resolution = assume.RESOLVED_ERRORS * min(self.sensor.smooth_error, 2 * self.sensor.noise)
        return Likelihoods(
            tested,
            best + _NOTHING,
            unrelated - math.log(min(len(self._library), assume.KINDS_OF_SHAPE)),
            resolution,
        )
