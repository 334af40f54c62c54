"""Times as people write them on a command line."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

import click

FORMS = "a date and time (2026-03-01 06:00), a time of day (06:00) or an age (90m, 8h, 7d)"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DAY = timedelta(days=1)


def period(since: str | None, until: str | None, now: float) -> tuple[float | None, float | None]:
    """Both ends in Unix time. Times are local unless they say otherwise.

    A bare time of day is the latest such; or, as an end, the first such after the beginning.
    """
    begins = None if since is None else _moment("--since", since, now, after=None)
    ends = None if until is None else _moment("--until", until, now, after=begins)
    if begins is not None and ends is not None and ends <= begins:
        raise click.UsageError("--until must be later than --since.")
    return begins, ends


def _moment(option: str, text: str, now: float, after: float | None) -> float:
    text = text.strip()
    with suppress(ValueError, OverflowError):
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text):
            return now - float(age[1]) * _UNITS[age[2]]
        if not re.match(r"\d?\d:", text):
            return datetime.fromisoformat(text).timestamp()
        clock = time.fromisoformat(f"0{text}" if text[1] == ":" else text)
        today = datetime.fromtimestamp(now if after is None else after, clock.tzinfo).date()
        near = [datetime.combine(today + days * _DAY, clock).timestamp() for days in (-1, 0, 1)]
        if after is None:
            return max(moment for moment in near if moment <= now)
        return min(moment for moment in near if moment > after)
    raise click.BadParameter(f"{text!r} is not {FORMS}", param_hint=option)
