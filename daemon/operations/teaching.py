"""The rules of teaching: from files, on the rig, from submitted scans and from recorded runs."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.progress import Progress
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.storage.library import LibraryFile

if TYPE_CHECKING:  # slow to import
    from beliefscan.compute.recognition import KnownObject
    from beliefscan.compute.rig import Envelope

Specimens = list[list[Scan]]


@dataclass(frozen=True, eq=False)
class Taught:
    """An object as it was stored, all that it was learned from, and what to tell the user."""

    known: KnownObject
    source: Mesh | Specimens
    notes: list[str]


class Lesson:
    """One change to what a library knows of one object.

    Making it raises InputError for all that can be refused before there is data. A tolerance or a
    label that is not given stays as it was, whatever else changes.

    Args:
        add: The scans are another specimen of a known object.
        replace: The data takes the place of all that is known under the name.
        underside: The scans show the part that was taught last, turned over.
        revise: A mesh may take the place of another, as when a CAD file has been revised.
    """

    def __init__(
        self,
        file: LibraryFile,
        name: str,
        *,
        add: bool = False,
        replace: bool = False,
        underside: bool = False,
        revise: bool = False,
        tolerance: float | None = None,
        label: str | None = None,
    ) -> None:
        if replace and (add or underside):
            raise InputError("Choose one: add to what is known, or replace it.")
        entries = file.entries()
        self.name = stored_name(entries, name)
        self._entry = entry = entries.get(self.name)
        if entry is None:
            clean_name(name)
        self._file, self._adds, self._revises = file, add or underside, revise
        self.tolerance = entry.tolerance if entry and tolerance is None else tolerance
        self.label = clean_name(label) if label is not None else entry.label if entry else None
        self._stored = file.source(self.name) if entry and not replace else []
        if underside:
            self._check_has_upper_side()

    def check_takes_scans(self) -> None:
        """Raise InputError if new scans would be refused. Ask before spending minutes on them."""
        if isinstance(self._stored, Mesh):
            raise self._mixing()
        if self._stored and not self._adds:
            raise InputError(
                f"{self.name!r} is known already. Keep its scans and add these (--add), "
                "replace them (--replace), or use another name."
            )

    def learn(self, given: Mesh | Specimens, progress: Progress | None = None) -> Taught | None:
        """Learn and store the object. None if the library has all of this already.

        `progress(done, total)` may raise, which leaves the library as it was.
        """
        source, entry = self._together(given), self._entry
        is_same = entry and (self.tolerance, self.label) == (entry.tolerance, entry.label)
        return None if is_same and source is self._stored else self._store(source, [], progress)

    def learn_again(self, progress: Progress | None = None) -> Taught:
        """Make the model anew from what is stored."""
        return self._store(self._stored or self._file.source(self.name), [], progress)

    def learn_underside(
        self, scans: list[Scan], envelope: Envelope, progress: Progress | None = None
    ) -> Taught:
        """Join the scans to those of the last specimen, or else keep them beside it."""
        from beliefscan.compute.planning import MergeError, merge_turned_over

        assert isinstance(self._stored, list)
        *earlier, upper = self._stored
        try:
            merged = merge_turned_over(upper, scans, envelope)
        except MergeError as reason:
            note = (
                f"The underside was kept as a placement of its own, not merged: {reason}. "
                "Laying the part on its side shows more of both ends."
            )
            return self._store([*earlier, upper, scans], [note], progress)
        return self._store([*earlier, merged], [], progress)

    def _together(self, given: Mesh | Specimens) -> Mesh | Specimens:
        """What is stored with what is new; the stored itself if nothing is."""
        stored = self._stored
        if not stored:
            return given
        if isinstance(stored, Mesh) and isinstance(given, Mesh):
            if np.array_equal(stored.triangles, given.triangles):
                return stored
            if self._revises:
                return given
        if isinstance(stored, Mesh) or isinstance(given, Mesh):
            raise self._mixing()
        known = {scan.fingerprint() for scans in stored for scan in scans}
        fresh = [[scan for scan in scans if scan.fingerprint() not in known] for scans in given]
        if not any(fresh):
            return stored
        self.check_takes_scans()
        return stored + [scans for scans in fresh if scans]

    def _store(
        self, source: Mesh | Specimens, notes: list[str], progress: Progress | None
    ) -> Taught:
        from beliefscan.compute.recognition import learn_object

        try:
            known = learn_object(
                self.name, source, tolerance=self.tolerance, label=self.label, progress=progress
            )
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        if progress:
            progress(1, 1)  # the last chance to give up
        # Scans that are added lie in the frame of the first. New data brings a frame of its own.
        extends = isinstance(self._stored, list) and bool(self._stored)
        self._file.add(known, source, replace=self._entry or False, keep_picks=extends)
        return Taught(known, source, notes + self._lost_picks())

    def _lost_picks(self) -> list[str]:
        before = self._entry
        if not (before and before.picks) or self._file.entry(self.name).picks:
            return []
        return [
            f"{self.name} has no pick frames now, since its own frame may have changed. If they "
            f"still hold, `beliefscan library pick` with --restore {before.revision} brings "
            "them back."
        ]

    def _check_has_upper_side(self) -> None:
        name = self.name
        if isinstance(self._stored, Mesh):
            raise self._mixing()
        if not self._stored:
            raise InputError(
                f"Teach {name!r} on the rig first. Then turn it over for its underside."
            )
        if not all(scan.to_table for scan in self._stored[-1]):
            raise InputError(f"{name!r} was learned from scans with no poses. Add to it instead.")

    def _mixing(self) -> InputError:
        return InputError(
            f"{self.name!r} is known already, and a mesh cannot be combined with other data. "
            "Replace it (--replace), or choose another name; a shared label groups objects."
        )


def takes_underside(file: LibraryFile, name: str) -> bool:
    try:
        Lesson(file, name, underside=True)
    except InputError:
        return False
    return True


def clean_name(text: str) -> str:
    """A name or a label as it is stored. Raises InputError if it cannot be one."""
    from beliefscan.compute.recognition import check_name

    check_name(name := _tidied(text))
    return name


def stored_name(names: Collection[str], text: str) -> str:
    """The one of a library's names that the text means, or else the name that it would get."""
    if text in names:
        return text
    name = _tidied(text)
    return name if name in names else next((one for one in names if _tidied(one) == name), name)


def _tidied(text: str) -> str:
    # File names from macOS spell an accented letter as two characters.
    return unicodedata.normalize("NFC", text).strip()
