"""How long work says how far it has come."""

from collections.abc import Callable
from itertools import accumulate

# Called with (done, total). It may raise, to give the work up.
Progress = Callable[[float, float], None]


def part_of(progress: Progress, before: float, whole: float) -> Progress:
    """Reports one step's progress as that of `whole` steps, of which `before` are done."""
    return lambda done, total: progress(before + done / total, whole)


def unheard(done: float, total: float) -> None:
    """The progress of work that nobody follows."""


def stages(progress: Progress, *weights: float) -> list[Progress]:
    """The progress of each stage of some work, given how long they take beside one another."""

    def stage(start: float, weight: float) -> Progress:
        return lambda done, total: progress(start + weight * done / total, sum(weights))

    return list(map(stage, accumulate(weights, initial=0.0), weights))


class Steps:
    """Reports each of so many equal steps as it begins."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def __call__(self) -> None:
        self.linger()
        self._done += 1

    def linger(self) -> None:
        """Report without going on, so that a long step can be given up."""
        self._progress(self._done, self._total)
