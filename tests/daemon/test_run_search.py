import csv
import io
import json
import time
from contextlib import closing
from datetime import datetime

import click
import msgspec
import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.daemon.cli.moments import period
from beliefscan.daemon.storage.journal import Journal
from beliefscan.protocol import RefusedError, commands, events
from tests.daemon.harness import cli, record_run

TURNED = rotation_about(np.array([0, 0, 1]), 90).tolist()
POSE = events.ObjectPose("robot", TURNED, [-1.5, 2, 3], [], events.Symmetry())
SHIFT = [  # hour, seconds, tag, object, reason, detail
    (5, 9, "lot_1", "cup", "identified", None),
    (6, 10, "lot%2", "cup", "identified", None),
    (7, 20, "lot%2", "mug", "identified", None),
    (8, 60, "lot%20", None, "unknown", None),
    (9, 1, "LOT%2", None, "fault", "=The sensor is silent."),
    (10, 2, None, None, "empty", None),
    (14, 9, None, None, "budget", None),
]


def at(hour, day=1):
    return datetime(2026, 3, day, hour).timestamp()


@pytest.fixture
def shift(state, monkeypatch):
    with (
        closing(Journal(state / "journal.db", create=True)) as journal,
        monkeypatch.context() as patch,
    ):
        for hour, seconds, tag, name, reason, detail in SHIFT:
            patch.setattr(time, "time", lambda hour=hour: at(hour))
            patch.setattr(time, "monotonic", iter([0, seconds]).__next__)
            pose = POSE if name else None
            record_run(journal, name=name, tag=tag, reason=reason, detail=detail, pose=pose)
    return "--state", state


MORNING = "--since", "2026-03-01 06:00", "--until", "14:00"
FILTERS = [
    (MORNING, {"since": at(6), "until": at(14)}, [2, 3, 4, 5, 6]),
    (("--tag", "lot%2"), {"tag": "lot%2"}, [2, 3]),
    (("--tag-prefix", "lot%"), {"tag_prefix": "lot%"}, [2, 3, 4]),
    (("--object", "cup", "--tag", "lot_1"), {"object": "cup", "tag": "lot_1"}, [1]),
    (("--object", "' OR 1 --"), {"object": "' OR 1 --"}, []),
    (("--result", "fault", "--result", "empty"), {"reasons": ("fault", "empty")}, [5, 6]),
    (("--tag-prefix", "lot", "--last", 3), {"tag_prefix": "lot", "limit": 3}, [2, 3, 4]),
]


def test_filters_choose_the_same_runs_in_every_form(shift, client, monkeypatch):
    monkeypatch.setattr("beliefscan.daemon.cli.runs.PAGE", 2)
    for options, fields, expected in FILTERS:
        lines = cli("runs", "--json", *options, *shift).stdout.splitlines()
        assert [json.loads(line)["run"] for line in lines] == expected
        table = cli("runs", *options, *shift).stdout.splitlines()[1:]
        assert [int(line.split()[0]) for line in table] == expected
        listed = client.request(commands.ListRuns(**fields)).runs
        assert msgspec.json.Encoder().encode_lines(listed[::-1]).decode().splitlines() == lines
    with pytest.raises(RefusedError, match="since"):
        client.request(commands.ListRuns(since=1000 * at(6)))


def test_a_shift_is_summed_up(shift, client):
    totals = json.loads(cli("runs", "--summary", "--json", *MORNING, *shift).stdout)
    assert totals == {
        "runs": 5,
        "first": at(6),
        "last": at(10),
        "reasons": {"identified": 2, "unknown": 1, "fault": 1, "empty": 1},
        "objects": {"cup": 1, "mug": 1},
        "rejects": {"unknown": 1},
        "faults": {"=The sensor is silent.": 1},
        "seconds": {"mean": 23, "median": 15, "p95": 60, "longest": 60},
    }
    over_the_bus = client.request(commands.SummarizeRuns(since=at(6), until=at(14))).totals
    assert msgspec.to_builtins(over_the_bus) == totals
    text = cli("runs", "--summary", *MORNING, *shift).stdout
    assert all(part in text for part in ("2 (40.0%)", "median 15.00 s", "1  =The sensor"))
    assert cli("runs", "--summary", "--tag", "none", *shift).stdout == "No runs.\n"


def test_the_csv_has_cycle_times_and_poses_as_numbers(shift):
    rows = list(csv.DictReader(io.StringIO(cli("runs", "--csv", *shift).stdout)))
    numbers = [float(rows[0][column]) for column in ("seconds", "x", "y", "z", "qx", "qz", "qw")]
    assert numbers == pytest.approx([9, -1.5, 2, 3, 0, 0.5**0.5, 0.5**0.5], abs=1e-6)
    assert rows[0]["frame"] == "robot"
    assert (rows[4]["x"], rows[4]["detail"]) == ("", "'=The sensor is silent.")


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        ("6:00", "14:00", (at(6, day=2), at(14, day=2))),
        ("22:00", "06:00", (at(22), at(6, day=2))),
        ("2026-03-01", "90m", (at(0), at(10, day=2) - 5400)),
        (None, "11:00", (None, at(11))),
        ("2026-03-01T00:00Z", None, (1772323200, None)),
    ],
)
def test_times_are_read_as_people_mean_them(since, until, expected):
    assert period(since, until, now=at(10, day=2)) == expected


@pytest.mark.parametrize("since", ["", "1/3/2026", "25:00", "6:", "8", "0001-01-01", "2026-03-03"])
def test_an_unclear_time_or_an_empty_period_is_refused(since):
    with pytest.raises(click.UsageError) as refusal:
        period(since, "2026-03-02", now=at(10))
    assert "--since" in refusal.value.format_message()
