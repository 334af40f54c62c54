"""Uses recorded runs again."""

from collections.abc import Iterable

from beliefscan.compute.errors import InputError
from beliefscan.compute.recognition import Evidence, Library, accumulate, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.storage.arrays import scan_from_blob
from beliefscan.daemon.storage.journal import Conditions, Journal

# Runs that ended otherwise never had their reference rays confirmed.
SOUND_REASONS = ("identified", "unknown", "indistinguishable", "empty", "budget")


def replayed(packed_scans: Iterable[bytes], library: Library, conditions: Conditions) -> Evidence:
    """The evidence that a run's scans give under these conditions."""
    priors, method = conditions.priors, conditions.method
    evidence = Evidence.start(library, priors=priors, confidence=conditions.confidence)
    for packed in packed_scans:
        view = observe(scan_from_blob(packed), library, priors=priors, method=method)
        evidence = accumulate(evidence, view)
    return evidence


def scans_to_learn(journal: Journal, run: int) -> list[Scan]:
    """The scans of a run that can be trusted."""
    summary = journal.run(run)
    if summary.reason not in SOUND_REASONS or not summary.views:
        how = f"ended as {summary.reason}" if summary.reason else "is still open"
        raise InputError(f"Run {run} {how}, with {summary.views} views. Teach from another.")
    return [scan_from_blob(packed) for _, packed in journal.scans(run)]
