"""`beliefscan runs`."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import get_args

import click

from beliefscan.daemon.cli.display import show
from beliefscan.daemon.cli.moments import FORMS, period
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import print_json, print_table, say
from beliefscan.daemon.cli.spreadsheets import write_csv
from beliefscan.daemon.storage.folder import JOURNAL_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.protocol.commands import RunFilter
from beliefscan.protocol.events import Reason
from beliefscan.protocol.replies import RunSummary, RunTotals

TABLE_COLUMNS = ("run", "started", "views", "verdict", "reason", "confidence", "tag", "seconds")
POSE_COLUMNS = ("frame", "x", "y", "z", "qx", "qy", "qz", "qw")
CSV_COLUMNS = (*TABLE_COLUMNS[:-1], "library_revision", "seconds", *POSE_COLUMNS, "detail")
PAGE = 2000  # runs read at a time, so that neither memory nor a slow pipe's hold on the file grows


def _text(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        (text or "").encode()
    except UnicodeEncodeError:
        raise click.BadParameter("it is not UTF-8 text") from None
    return text


@click.command("runs")
@click.argument("run", type=click.IntRange(1), required=False)
@click.option("--since", metavar="TIME", help=f"Only runs begun then or later: {FORMS}.")
@click.option("--until", metavar="TIME", help="Only runs begun before then.")
@click.option("--tag", callback=_text, help="Only runs with this tag.")
@click.option("--tag-prefix", callback=_text, help="Only runs whose tag begins so.")
@click.option("--object", "name", callback=_text, metavar="NAME", help="Only runs that named it.")
@click.option(
    "--result",
    "reasons",
    type=click.Choice(get_args(Reason)),
    multiple=True,
    help="Only runs that ended for this reason. May be repeated.",
)
@click.option("--last", type=click.IntRange(1, 10**12), help="List only the newest so many.")
@click.option("--summary", is_flag=True, help="Print counts, rejects, cycle times and faults.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that a spreadsheet opens safely.")
@click.option(
    "--ply",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the scans of RUN here, one file a view.",
)
@state_option
@json_option
def runs_command(
    run: int | None,
    since: str | None,
    until: str | None,
    tag: str | None,
    tag_prefix: str | None,
    name: str | None,
    reasons: tuple[Reason, ...],
    last: int | None,
    summary: bool,
    as_csv: bool,
    ply: Path | None,
    state: Path,
    as_json: bool,
) -> None:
    """List the journal's runs, oldest first, or show the events of one RUN. Needs no daemon.

    A shift's summary: beliefscan runs --since 06:00 --until 14:00 --summary
    """
    begins, ends = period(since, until, time.time())
    chosen = RunFilter(
        since=begins, until=ends, tag=tag, tag_prefix=tag_prefix, object=name, reasons=reasons
    )
    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    if ply and run is None:
        raise click.UsageError("--ply needs a RUN.")
    if run and (summary or chosen != RunFilter()):
        raise click.UsageError("Filters and --summary are for the list. Leave out RUN.")
    if summary and (as_csv or last):
        raise click.UsageError("--summary takes neither --csv nor --last. Try --json or --since.")
    with closing(Journal(state / JOURNAL_FILE)) as journal:
        if summary:
            (print_json if as_json else _print_totals)(journal.totals(chosen))
        elif run is None and not (as_csv or as_json):
            runs = reversed(journal.runs(chosen, limit=last))
            print_table(TABLE_COLUMNS, ([*_cells(each), _seconds(each)] for each in runs))
        elif run is None and as_json:
            for page in _pages(journal, chosen, last):
                for each in page:
                    print_json(each)
        elif run is None:
            _print_csv(_pages(journal, chosen, last))
        elif ply:
            _export_scans(journal, run, ply)
        elif as_csv:
            _print_csv(iter([[journal.run(run)]]))
        else:
            journal.run(run)  # refuses one that is not there
            for event in journal.events_of(run):
                show(event, as_json)


def _pages(journal: Journal, chosen: RunFilter, last: int | None) -> Iterator[list[RunSummary]]:
    """The runs with their poses, oldest first."""
    numbers = journal.run_numbers(chosen, limit=last)[::-1]
    for start in range(0, len(numbers), PAGE):
        page = numbers[start : start + PAGE]
        runs = journal.runs(chosen, before=page[-1] + 1, limit=len(page), poses=True)
        yield runs[::-1]


def _cells(run: RunSummary) -> list[object]:
    confidence = "" if run.confidence is None else f"{run.confidence:.4f}"
    outcome = run.verdict or "", run.reason or "", confidence
    return [run.run, _local_time(run.started), run.views, *outcome, run.tag or ""]


def _seconds(run: RunSummary) -> float | str:
    return "" if run.seconds is None else round(run.seconds, 3)


def _local_time(moment: float) -> str:
    return datetime.fromtimestamp(moment).isoformat(" ", "seconds")


def _print_totals(totals: RunTotals) -> None:
    if totals.first is None or totals.last is None:
        return say("No runs.")
    span = f"begun from {_local_time(totals.first)} to {_local_time(totals.last)}"
    others = {
        reason: count
        for reason, count in totals.reasons.items()
        if reason != "identified" and reason not in totals.rejects
    }
    if still_open := totals.runs - sum(totals.reasons.values()):
        others["still open"] = still_open
    say(f"{'runs':<11} {totals.runs:,}, {span}")
    for title, counts in {"identified": totals.objects, "rejected": totals.rejects}.items():
        _print_counts(f"{title:<11} {_share(counts, totals.runs)}", counts)
    _print_counts(f"{'others':<11} {_share(others, totals.runs)}", others)
    if times := totals.seconds:
        say(
            f"{'cycle time':<11} median {times.median:.2f} s, mean {times.mean:.2f} s, "
            f"95% within {times.p95:.2f} s, longest {times.longest:.2f} s"
        )
    if totals.faults:
        _print_counts("faults", totals.faults)
    return None


def _share(counts: Mapping[str, int], runs: int) -> str:
    return f"{sum(counts.values()):,} ({sum(counts.values()) / runs:.1%})"


def _print_counts(heading: str, counts: Mapping[str, int]) -> None:
    say(heading)
    for what, count in counts.items():
        say(f"{count:>10,}  {' '.join(what.splitlines())}")


def _print_csv(pages: Iterator[list[RunSummary]]) -> None:
    rows = (
        [*_cells(run), run.library_revision, _seconds(run), *pose, run.detail or ""]
        for page in pages
        for run, pose in zip(page, _pose_cells(page), strict=True)
    )
    write_csv(sys.stdout, CSV_COLUMNS, rows)


def _pose_cells(runs: list[RunSummary]) -> list[list[object]]:
    """Each run's frame, position and unit quaternion, or blanks."""
    from scipy.spatial.transform import Rotation  # slow to import

    cells: list[list[object]] = [[""] * len(POSE_COLUMNS) for _ in runs]
    if poses := {at: run.pose for at, run in enumerate(runs) if run.pose}:
        turns = Rotation.from_matrix([pose.rotation for pose in poses.values()])
        quaternions = turns.as_quat(canonical=True).round(6).tolist()
        for (at, pose), quaternion in zip(poses.items(), quaternions, strict=True):
            cells[at] = [pose.frame, *(round(value, 3) for value in pose.translation), *quaternion]
    return cells


def _export_scans(journal: Journal, run: int, folder: Path) -> None:
    from beliefscan.daemon.storage.arrays import scan_from_blob
    from beliefscan.drivers.files import write_cloud

    scans = journal.scans(run)
    folder.mkdir(parents=True, exist_ok=True)
    for view, packed in scans:
        scan = scan_from_blob(packed)
        path = folder / f"run{run}-view{view.view}.ply"
        write_cloud(path, [scan.to_table.apply(scan.points) if scan.to_table else scan.points])
        say(str(path))
