"""Uses recorded runs again."""

from collections.abc import Iterator

from beliefscan.compute.errors import InputError
from beliefscan.compute.recognition import Library
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.operations.recognizer import Recognizer
from beliefscan.daemon.storage.arrays import scan_from_blob
from beliefscan.daemon.storage.journal import Conditions, Journal

# Runs that ended otherwise never had their reference rays confirmed.
SOUND_REASONS = ("identified", "unknown", "indistinguishable", "empty", "budget")


def recognizer_under(conditions: Conditions, library: Library) -> Recognizer:
    return Recognizer(library, conditions.method, conditions.priors, conditions.confidence)


def recorded_scans(journal: Journal, run: int) -> Iterator[Scan]:
    return (scan_from_blob(packed) for _, packed in journal.scans(run))


def scans_to_learn(journal: Journal, run: int) -> list[Scan]:
    """The scans of a run that can be trusted."""
    summary = journal.run(run)
    if summary.reason not in SOUND_REASONS or not summary.views:
        how = f"ended as {summary.reason}" if summary.reason else "is still open"
        raise InputError(f"Run {run} {how}, with {summary.views} views. Teach from another.")
    return list(recorded_scans(journal, run))
