"""Changing what a library says of an object, for the command line and the bus alike."""

from dataclasses import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.progress import Progress
from beliefscan.daemon.operations.teaching import clean_name, stored_name
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.daemon.storage.revisions import Picks
from beliefscan.protocol import commands


def amend(file: LibraryFile, command: commands.Amend) -> str:
    """Make all of the changes or none, and learn nothing. Returns what was done, in words."""
    entry = file.entry(stored_name(file.entries(), command.name))
    label = entry.label if command.label is None else command.label.strip() or None
    wanted = replace(
        entry,
        name=clean_name(command.new_name) if command.new_name else entry.name,
        number=command.number or entry.number,
        label=clean_name(label) if label and command.label else label,
        tolerance=command.tolerance or entry.tolerance,
        picks=_amended_picks(entry.name, entry.picks, command.picks),
    )
    changes = [
        f"{field} {_shown(getattr(entry, field))} to {_shown(getattr(wanted, field))}"
        for field in ("name", "number", "label", "tolerance")
        if getattr(entry, field) != getattr(wanted, field)
    ]
    changes += [
        f"pick {pick!r}"
        for pick in entry.picks | wanted.picks
        if entry.picks.get(pick) != wanted.picks.get(pick)
    ]
    if not changes:
        return f"{entry.name} is like that already"
    change = f"changed {', '.join(changes)}"
    file.amend(entry, wanted, change)
    return f"{wanted.name}: {change}"


class Renamings:
    """What a library's objects are called today, as its history tells."""

    _WORDS = "changed name "  # with which `amend` begins its account of one

    def __init__(self, file: LibraryFile) -> None:
        self._changes = file.changes(self._WORDS)

    def today(self, name: str, when: float) -> str:
        """Of the object that had this name at a Unix time."""
        words = f"{self._WORDS}{_shown(name)} to "
        later = (now for at, now, change in self._changes if at > when and change.startswith(words))
        return next(later, name)


def roll_back(
    file: LibraryFile, name: str, revision: int | None = None, progress: Progress | None = None
) -> str:
    """Bring back a revision as a new one: by default the last that differs from the present.

    The object keeps its name and number. Returns what was done, in words.
    """
    from beliefscan.compute.recognition import learn_object

    entry = file.entry(stored_name(file.entries(), name))
    name, contents = entry.name, file.contents(entry.name)
    present = contents[entry.revision]
    if revision is None:
        revision = max((at for at, content in contents.items() if content != present), default=0)
        if not revision:
            raise InputError(f"{name!r} has no earlier revision that differs from this one.")
    source, known = file.source(name, revision), None
    wanted = contents[revision]
    if wanted == present:
        return f"{name} is as it was at revision {revision} already"
    if wanted.sources != present.sources:
        known = learn_object(
            name, source, tolerance=wanted.tolerance, label=wanted.label, progress=progress
        )
    file.roll_back(entry, revision, known)
    return f"{name}: rolled back to revision {revision}"


def _amended_picks(name: str, picks: Picks, changes: dict[str, commands.Placement | None]) -> Picks:
    picks = dict(picks)
    for text, placement in changes.items():
        pick = clean_name(text)
        if placement:
            picks[pick] = placement
        elif not picks.pop(pick, None):
            raise InputError(f"{name!r} has no pick frame {pick!r}.")
    if len(picks) > commands.MAX_PICKS:
        raise InputError(f"An object takes at most {commands.MAX_PICKS} pick frames. Remove one.")
    return picks


def _shown(value: object) -> str:
    return "none" if value is None else repr(value)
