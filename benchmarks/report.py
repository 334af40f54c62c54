"""What every workload takes and gives."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


class MissingDataError(Exception):
    """A workload cannot run here; the message says what it needs."""


@dataclass(frozen=True)
class Options:
    """`effort` scales the number of trials; published figures use 1."""

    seed: int
    effort: float = 1.0

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def trials(self, full: int) -> int:
        return max(1, round(full * self.effort))


@dataclass(frozen=True)
class Row:
    """One line of a table. `met` is None where there is no target."""

    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def data_folder(name: str) -> Path:
    root = os.environ.get("BELIEFSCAN_DATA")
    if not root or not Path(root, name).is_dir():
        raise MissingDataError(f"set BELIEFSCAN_DATA to a folder that holds {name}/")
    return Path(root, name)


def rate(
    measure: str, outcomes: Sequence[Any], at_least: float | None = None, under: float | None = None
) -> Row:
    """The share of true outcomes with its 95% Wilson interval, against a target."""
    count, z = max(len(outcomes), 1), 1.96
    hits = sum(map(bool, outcomes))
    share = hits / count
    middle = (hits + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(count * share * (1 - share) + z**2 / 4) / (count + z**2)
    result = f"{share:.1%} ({middle - half:.1%} to {middle + half:.1%}, n={len(outcomes)})"
    if at_least is not None:
        return Row(measure, result, f"{at_least:.1%}", share >= at_least)
    if under is not None:
        return Row(measure, result, f"under {100 * under:g}%", share < under)
    return Row(measure, result)


def coverage(measure: str, outcomes: Sequence[Any]) -> Row:
    """How often a stated 95% region holds the truth. Too wide a region is a fault as well."""
    share = sum(map(bool, outcomes)) / max(len(outcomes), 1)
    return Row(measure, rate("", outcomes).result, "90% to 99%", 0.9 <= share <= 0.99)


def timed(work: Callable[[Any], Any], inputs: Iterable[Any]) -> tuple[list[Any], float]:
    """Results for each input, and the mean processor seconds of a call after one to warm up."""
    inputs = list(inputs)
    work(inputs[0])
    start = time.process_time()
    results = [work(item) for item in inputs]
    return results, (time.process_time() - start) / len(inputs)
