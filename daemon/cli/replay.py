"""`beliefscan replay`."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.models.library import UNKNOWN
from beliefscan.compute.planning import cut_short
from beliefscan.compute.recognition import Library
from beliefscan.daemon.cli.files.library import up_to_date
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import note, print_json, print_table, progress_bar
from beliefscan.daemon.operations import messages
from beliefscan.daemon.operations.replay import SOUND_REASONS, recognizer_under, weigh_again
from beliefscan.daemon.operations.upkeep import Renamings
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.journal import Journal, PrunedError
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol.events import Verdict

COLUMNS = ("run", "was", "now", "confidence", "tag")


@click.command("replay")
@click.argument("runs", nargs=-1, type=click.IntRange(1))
@click.option("--last", type=click.IntRange(1, 10**12), help="Only the newest so many runs.")
@click.option(
    "--library",
    "library_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Try this library instead of the state folder's.",
)
@state_option
@json_option
def replay_command(
    runs: tuple[int, ...], last: int | None, library_path: Path | None, state: Path, as_json: bool
) -> None:
    """Weigh recorded RUNS, or all, against today's library, and list the verdicts that change.

    Nothing is stored or published. Runs that were broken off or have lost their scans are left out.
    An object that was renamed since goes by its new name.
    """
    file = LibraryFile(library_path or state / LIBRARY_FILE)
    library, renamings = up_to_date(file), Renamings(file)
    changes, skipped = [], 0
    with closing(Journal(state / JOURNAL_FILE)) as journal, progress_bar("Replaying") as report:
        chosen = [journal.run(run) for run in runs] or journal.runs(limit=last)[::-1]
        for count, old in enumerate(chosen):
            report(count, len(chosen))
            renamed = partial(renamings.today, when=old.started)
            is_sound = old.reason in SOUND_REASONS
            new = _verdict_today(journal, old.run, library, renamed) if is_sound else None
            was = _gist(old.verdict and renamed(old.verdict), old.reason)
            if new is None:
                skipped += 1
            elif was != (now := _gist(new.object, new.reason)):
                changes.append((old.run, was, now, round(new.confidence, 4), old.tag))
    if as_json:
        for change in changes:
            print_json(dict(zip(COLUMNS, change, strict=True)))
    elif changes:
        print_table(COLUMNS, [(*change[:-1], change[-1] or "") for change in changes])
    note(f"{len(changes)} of {len(chosen) - skipped} verdicts change; {skipped} runs left out.")


def _verdict_today(
    journal: Journal, run: int, library: Library, renamed: Callable[[str], str]
) -> Verdict | None:
    conditions = journal.conditions(run)
    stated = {renamed(name): share for name, share in (conditions.priors or {}).items()}
    priors = _priors_today(stated, library)
    recognizer = recognizer_under(replace(conditions, priors=priors), library)
    try:
        evidence = weigh_again(recognizer, journal, run, renamed)
    except PrunedError:
        return None
    if conditions.is_cut_short:
        evidence = cut_short(evidence)
    return messages.verdict_message(evidence, run=run)


def _priors_today(priors: dict[str, float], library: Library) -> dict[str, float] | None:
    """Those of a run's priors that name something in this library, if they still make sense."""
    names = {*library.names, *library.labels, UNKNOWN}
    kept = {name: share for name, share in priors.items() if name in names}
    try:
        library.log_priors(kept)
    except InputError:
        return None
    return kept


def _gist(name: str | None, reason: str | None) -> str:
    return name or ("(undecided)" if reason in ("budget", "indistinguishable") else f"({reason})")
