"""Tests what the searches propose, until some object convinces or nothing is left to try."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.fine_icp import fine_icp
from beliefscan.compute.matching.proposals import Proposal, by_siblings, icp_reach
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.belief import Likelihoods, log_sum, over_poses
from beliefscan.compute.recognition.likelihood import Match, judge
from beliefscan.compute.recognition.object_pose import RIVAL_RANGE, is_same_pose
from beliefscan.compute.recognition.sensor_errors import estimate_sensor
from beliefscan.compute.recognition.turning import better_turn
from beliefscan.compute.recognition.variants import variants_of
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel

_MOST_OBJECTS, _MOST_POSES = 10, 4  # from one search
_COST_RANGE = 0.12  # of ICP's costs, above the least
_CLOSER = 0.8  # a cost, over the least so far
_CONTENDING = 20.0  # in log likelihood below the best
_UNLIKE = 5.0  # the same, below an unrelated shape
_CONVINCING = math.log(2.2)  # how much likelier the library must make the scan than `unknown` does
_DRAGGED, _CORRECTIONS = 2.5, 3  # standard deviations of a pose; how often it is then corrected
_FINE_HITS, _FEW_HITS = 512, 96
_FEW_LOOK_ALIKES = 3
_NOTHING = -1e4  # the log likelihood of an object that was not tested, beside the best


class _Candidate(NamedTuple):
    """An object's index and one of its surfaces, in a packed pose that ICP has settled."""

    at: int
    surface: int
    pose: Floats
    cost: float


class Contenders:
    """One scan's matches, by the indices of their objects."""

    def __init__(self, scan: PreparedScan, library: Library) -> None:
        self.scan, self._whole, self._library = scan, scan, library
        self.matches: dict[int, list[Match]] = {}
        self.sensor = scan.scan.sensor or SensorModel(scan.noise, 0.0)
        self._least_cost = math.inf
        self._waiting: list[_Candidate] = []
        self._costs: dict[Match, float] = {}
        self._compared: set[Match] = set()

    @property
    def best(self) -> Match:
        return max(self._costs, key=lambda one: one.promise)

    def weigh(self, searches: Iterable[list[Proposal]]) -> Likelihoods:
        """Test each search's proposals in turn, and stop once an object convinces."""
        likelihoods = None
        for proposed in searches:
            if not self._queue(proposed):
                continue
            self._test_waiting(most=1)
            # Another search may well do better than what is plainly another shape.
            is_like = self.best.promise > self.best.unrelated - _UNLIKE
            likelihoods = self._completed() if is_like else None
            if likelihoods and self._convinces(likelihoods):
                break
        return likelihoods or (self._completed() if self.matches else Likelihoods({}))

    def weigh_as_posed(self, proposed: Iterable[Proposal]) -> Likelihoods:
        """Test more poses with no ICP, which would settle like surfaces in unlike ways."""
        index, cost = self._library.surfaces, self._costs[self.best]
        for proposal in proposed:
            at = int(index.owners[proposal.surface])
            surface = proposal.surface - int(index.firsts[at])
            self._test(_Candidate(at, surface, proposal.pose, cost))
        return self._likelihoods()

    def match(self, known: KnownObject, surface: int, pose: Floats, passes: int = 2) -> Match:
        """Test a packed pose, once it has settled on the scan."""
        return self._judged(known, surface, self._settled(known, surface, pose, passes)[0])

    def _completed(self) -> Likelihoods:
        """Test all that waits, and all that the best match suggests."""
        self._test_waiting()
        if (best := self.best) not in self._compared and not best.known.is_superellipsoid:
            at = self._library.indices[best.known.name]
            self._queue(by_siblings(self.scan, self._library, at, best.tested))
            self._test_waiting()
        self._try_look_alikes()
        return self._likelihoods()

    def _convinces(self, likelihoods: Likelihoods) -> bool:
        totals = likelihoods.totals(self._library)
        return bool(totals[:-1].max() - math.log(len(self._library)) - totals[-1] > _CONVINCING)

    def _judged(self, known: KnownObject, surface: int, pose: Floats) -> Match:
        """Sharp edges and changed features drag ICP's pose. The likelihood corrects it, but which
        rays agree depends on the pose that they met."""
        match = judge(self.scan, self.sensor, known, surface, pose)
        for _ in range(_CORRECTIONS if len(variants_of(known).machined.face_features) else 0):
            step = match.fit.correction
            is_dragged = step @ np.linalg.solve(match.fit.covariance, step) > _DRAGGED**2
            if not (is_dragged and match.promise > match.unrelated):
                break
            again = judge(self.scan, self.sensor, known, surface, match.pose.inverse().packed())
            gain = again.promise - match.promise
            match = again if gain > 0 else match
            if gain < RIVAL_RANGE:
                break
        return match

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

    def _candidate(self, at: int, surface: int, pose: Floats) -> _Candidate:
        return _Candidate(at, surface, *self._settled(self._library.objects[at], surface, pose, 1))

    def _as_candidate(self, at: int, match: Match) -> _Candidate:
        return _Candidate(at, match.surface, match.tested, self._costs[match])

    def _queue(self, proposed: list[Proposal]) -> bool:
        """Settle the best that are new. Returns whether there were any."""
        index, counts = self._library.surfaces, dict[int, int]()
        for proposal in proposed:
            if proposal.cost > min(proposed[0].cost, self._least_cost) + _COST_RANGE:
                break
            at = int(index.owners[proposal.surface])
            surface = proposal.surface - int(index.firsts[at])
            has_room = counts[at] < _MOST_POSES if at in counts else len(counts) < _MOST_OBJECTS
            if has_room and self._is_new(at, surface, proposal.pose, proposal.cost):
                counts[at] = counts.get(at, 0) + 1
                self._waiting.append(self._candidate(at, surface, proposal.pose))
        if not counts:
            return False
        self._waiting.sort(key=lambda one: one.cost)
        closest = self._waiting[0]
        if closest.cost < _CLOSER * self._least_cost:
            self._estimate_sensor(closest)
        self._least_cost = min(self._least_cost, closest.cost)
        return True

    def _estimate_sensor(self, closest: _Candidate) -> None:
        """A closer fit tells more of the sensor, and all matches must assume the same of it."""
        surface = self._library.objects[closest.at].shape.surfaces[closest.surface]
        self.sensor = estimate_sensor(self._whole, surface, closest.pose)
        self.scan = self._whole.thinned_for(self.sensor)
        self._waiting += [
            self._as_candidate(at, one)
            for at, best in self._bests().items()
            for one in self.matches[at]
            if one.promise > best.promise - RIVAL_RANGE
        ]
        self.matches, self._costs = {}, {}

    def _test_waiting(self, most: int | None = None) -> None:
        """The closest first. One that misses many more hits than the best match cannot win."""
        taken, self._waiting = self._waiting[:most], self._waiting[most:] if most else []
        for one in taken:
            # A variant's changed feature may miss many; and few hits tell little of the share.
            is_plain = not self._library.objects[one.at].shape.features
            margin = _COST_RANGE * (0.5 if is_plain and len(self.scan.hits) > _FINE_HITS else 1)
            if not self.matches or one.cost < self._costs[self.best] + margin:
                self._test(one)

    def _test(self, one: _Candidate) -> None:
        """Of two matches in about the same pose, only the better is kept."""
        match = self._judged(self._library.objects[one.at], one.surface, one.pose)
        own = self.matches.setdefault(one.at, [])
        others = [other for other in own if other.surface == one.surface]
        poses = [other.tested for other in others]
        twins = list(compress(others, is_same_pose(match.known.shape, match.tested, poses)))
        if all(match.promise > twin.promise for twin in twins):
            for twin in twins:
                own.remove(twin)
                del self._costs[twin]
            own.append(match)
            self._costs[match] = one.cost

    def _try_look_alikes(self) -> None:
        """Small features, which a search hardly feels, may show that a part lies another way."""
        highest = self.best.promise
        for at, best in self._bests().items():
            # Turning a part mends only what its features cost it.
            least = (
                highest - 5 * _CONTENDING
                if best.known.shape.features
                else max(highest, best.unrelated) - _CONTENDING
            )
            if best in self._compared or best.promise < least:
                continue
            starts, settled = self._look_alikes_of(best)
            for pose in settled:
                if self._is_new(at, best.surface, pose):
                    self._test(self._candidate(at, best.surface, pose))
            if any(one.has_rays_at_feature for one in best.anomalies):
                # Changed features drag ICP, and in each pose another way.
                for pose in starts[:_FEW_LOOK_ALIKES]:
                    self._test(_Candidate(at, best.surface, pose, self._costs[self.best]))
            if best.known.shape.features:
                self._try_turning(at)
            self._compared.update(self.matches[at])

    def _look_alikes_of(self, match: Match) -> tuple[Floats, Floats]:
        """(L, 12) packed poses that fit a few hits about as well as the closest does, the best
        first: as they are, and settled on those hits."""
        shape, tested = match.known.shape, Pose.unpack(match.tested)
        starts = [(Pose.unpack(motion) @ tested).packed() for motion in shape.symmetry.look_alikes]
        if not starts:
            return np.empty((0, 12)), np.empty((0, 12))
        surface, reach = shape.surfaces[match.surface], icp_reach(self.scan)
        poses, costs = fine_icp(self.scan, surface, np.array(starts), reach, _FEW_HITS, 2)
        near = np.argsort(costs)[: np.count_nonzero(costs < self._least_cost + 2 * _COST_RANGE)]
        chosen = near if shape.features else near[:_FEW_LOOK_ALIKES]
        return np.array(starts)[chosen], poses[chosen]

    def _try_turning(self, at: int) -> None:
        best = max(self.matches[at], key=lambda one: one.promise)
        if best.promise > self.best.promise - _CONTENDING:
            pose = better_turn(self.scan, self.sensor, best)
            if pose is not None:
                self._test(self._candidate(at, best.surface, pose))

    def _is_new(self, at: int, surface: int, pose: Floats, cost: float = math.inf) -> bool:
        """Unlike every pose so far, but for those that it fits far more closely than."""
        tested = [self._as_candidate(at, one) for one in self.matches.get(at, [])]
        others = [
            one.pose
            for one in tested + self._waiting
            if (one.at, one.surface) == (at, surface) and cost > _CLOSER**2 * one.cost
        ]
        shape = self._library.objects[at].shape
        return not is_same_pose(shape, pose, others).any()

    def _likelihoods(self) -> Likelihoods:
        best = max(max(one.promise, one.unrelated) for one in self._costs)
        tested = {
            at: over_poses(own[0].known, np.array([one.log_likelihoods for one in own]))
            for at, own in self.matches.items()
        }
        unrelated = float(log_sum(np.array([one.unrelated for one in self._costs])))
        resolution = assume.RESOLVED_ERRORS * min(self.sensor.smooth_error, 2 * self.sensor.noise)
        return Likelihoods(
            tested,
            best + _NOTHING,
            unrelated - math.log(min(len(self._library), assume.KINDS_OF_SHAPE)),
            resolution,
        )
