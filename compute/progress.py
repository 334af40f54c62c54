"""How long work says how far it has come."""

from collections.abc import Callable

# Called with (done, total). It may raise, to give the work up.
Progress = Callable[[float, float], None]


def part_of(progress: Progress, before: float, whole: float) -> Progress:
    """Reports one step's progress as that of `whole` steps, of which `before` are done."""
    return lambda done, total: progress(before + done / total, whole)
