"""Uses recorded runs again."""

from collections.abc import Callable

from beliefscan.compute.errors import InputError
from beliefscan.compute.recognition import Evidence, Library
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.operations.recognizer import Recognizer
from beliefscan.daemon.storage.arrays import found_in_blob, scan_from_blob
from beliefscan.daemon.storage.journal import Conditions, Journal

# Runs that ended otherwise never had their reference rays confirmed.
SOUND_REASONS = ("identified", "unknown", "indistinguishable", "empty", "budget")


def recognizer_under(conditions: Conditions, library: Library) -> Recognizer:
    return Recognizer(library, conditions.method, conditions.priors, conditions.confidence)


def weigh_again(
    recognizer: Recognizer, journal: Journal, run: int, renamed: Callable[[str], str] = str
) -> Evidence:
    """A run's evidence. What was found in a scene is sought where it lay."""
    evidence = recognizer.no_evidence
    for _, packed in journal.scans(run):
        scan = scan_from_blob(packed)
        poses = {renamed(name): pose for name, pose in found_in_blob(packed).items()}
        seen = recognizer.find_again(scan, poses) if poses else scan
        evidence = recognizer.step(evidence, seen).evidence
    return evidence


def scans_to_learn(journal: Journal, run: int) -> list[Scan]:
    """The scans of a run that can be trusted."""
    summary = journal.run(run)
    if summary.reason not in SOUND_REASONS or not summary.views:
        how = f"ended as {summary.reason}" if summary.reason else "is still open"
        raise InputError(f"Run {run} {how}, with {summary.views} views. Teach from another.")
    return [scan_from_blob(packed) for _, packed in journal.scans(run)]
