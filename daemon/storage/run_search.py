"""Chooses runs from the journal's table, and sums them up."""

import math
import sqlite3
import statistics
from typing import Any

from beliefscan.protocol.commands import RunFilter
from beliefscan.protocol.replies import CycleTimes, RunTotals

MOST_FAULTS = 20  # different messages in a summary
_FAULTED = ("fault", "moved")
_CUT_SHORT = (*_FAULTED, "stopped", "interrupted")
_NO_REJECT = (*_CUT_SHORT, "identified", "empty")


def condition_of(chosen: RunFilter) -> tuple[str, list[object]]:
    """An SQL condition on `runs`, and its parameters."""
    tests = {
        "started >= ?": chosen.since,
        "started < ?": chosen.until,
        "tag = ?": chosen.tag,
        "instr(tag, ?) = 1": chosen.tag_prefix,
        "object = ?": chosen.object,
    }
    asked = {test: value for test, value in tests.items() if value is not None}
    reasons = [f"reason IN ({_marks(chosen.reasons)})"] if chosen.reasons else []
    return " AND ".join(["1", *asked, *reasons]), [*asked.values(), *chosen.reasons]


def totals_of(sql: sqlite3.Connection, chosen: RunFilter) -> RunTotals:
    """Call it within a transaction, so that the counts agree."""
    condition, parameters = condition_of(chosen)

    def select(columns: str, rest: str = "", *more: object) -> list[Any]:
        query = f"SELECT {columns} FROM runs WHERE {condition} {rest}"
        return sql.execute(query, [*parameters, *more]).fetchall()

    def counts(column: str, test: str = "", *more: object, most: int = -1) -> dict[str, int]:
        rest = f"AND {column} NOT NULL {test} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most}"
        return dict(select(f"{column}, count(*)", rest, *more))

    [(runs, first, last)] = select("count(*), min(started), max(started)")
    reasons = counts("reason")
    timed = f"AND seconds NOT NULL AND reason NOT IN ({_marks(_CUT_SHORT)})"
    return RunTotals(
        runs=runs,
        first=first,
        last=last,
        reasons=reasons,
        objects=counts("object"),
        rejects={reason: count for reason, count in reasons.items() if reason not in _NO_REJECT},
        faults=counts("detail", f"AND reason IN ({_marks(_FAULTED)})", *_FAULTED, most=MOST_FAULTS),
        seconds=_cycle_times(sorted(each for (each,) in select("seconds", timed, *_CUT_SHORT))),
    )


def _cycle_times(ascending: list[float]) -> CycleTimes | None:
    if not ascending:
        return None
    return CycleTimes(
        mean=statistics.fmean(ascending),
        median=statistics.median(ascending),
        p95=ascending[math.ceil(0.95 * len(ascending)) - 1],
        longest=ascending[-1],
    )


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))
