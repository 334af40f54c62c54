"""The library on disk: one SQLite file, which can be copied between rigs.

Beside each object's model it keeps the scans or the mesh that the model was learned from, so that
specimens can be added, a revision brought back, and everything learned again by a later release.
"""

from __future__ import annotations

import dataclasses
import math
import secrets
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.progress import Progress, part_of
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.storage.arrays import (
    pack_arrays,
    scan_from_blob,
    scan_to_blob,
    unpack_arrays,
)
from beliefscan.daemon.storage.database import (
    DamagedFileError,
    LockedError,
    Schema,
    StorageError,
    back_up,
    explained,
    open_database,
    pragma,
    transaction,
)
from beliefscan.daemon.storage.library_tables import FORMAT_1, to_format_2
from beliefscan.daemon.storage.revisions import (
    COLUMNS,
    Content,
    Picks,
    append_revision,
    give_number,
    keep_source,
    unused_number,
)
from beliefscan.protocol.replies import RevisionSummary

if TYPE_CHECKING:
    from beliefscan.compute.recognition import KnownObject, Library, Source

LIBRARY_SCHEMA = Schema(
    kind="library",
    maker="beliefscan learn",
    application_id=0x42534C42,
    journal_mode="DELETE",
    tables=FORMAT_1,
    migrations=(to_format_2,),
)


@dataclass(frozen=True)
class Entry:
    """What the file says of an object, short of its model.

    Attributes:
        learned: Unix time.
        edition: Differs each time that the object is stored.
        scans: How many it was learned from; 0 for a mesh.
        number: Stands for it in a PLC. No other object ever has it.
        revision: Counts the changes to it.
        picks: From each pick frame to the object's own.
    """

    name: str
    label: str | None
    tolerance: float | None
    learned: float
    edition: str
    model_version: int
    scans: int
    number: int
    revision: int
    picks: Picks


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One consistent state of the file."""

    library: Library
    entries: dict[str, Entry]
    revision: int


class LibraryFile:
    """Any thread or process may use it: each call is one transaction on a fresh connection.

    Attributes:
        unsaved: Why the models that the last `load` rebuilt are in memory only, if they are.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self.unsaved: str | None = None
        self._models: dict[str, KnownObject] = {}  # by edition
        self._unlearnable: dict[str, str] = {}  # causes, by edition
        self._copy: tuple[int, sqlite3.Connection] | None = None
        self._copy_lock = threading.Lock()
        open_database(path, LIBRARY_SCHEMA, create=create).close()

    def revision(self) -> int:
        """Counts the changes."""
        with self._reading() as database:
            return _revision(database)

    def entries(self) -> dict[str, Entry]:
        with self._reading() as database:
            return _entries(database)

    def entry(self, name: str) -> Entry:
        if (entry := self.entries().get(name)) is None:
            raise self._missing(name)
        return entry

    def contents(self, name: str) -> dict[int, Content]:
        """Of each of an object's revisions."""
        with self._reading() as database:
            return _contents(database, self._id(database, name))

    def history(self, name: str) -> list[RevisionSummary]:
        """An object's revisions, oldest first."""
        with self._reading() as database:
            id = self._id(database, name)
            rows = database.execute(
                "SELECT revision, saved, change FROM revisions WHERE object = ? ORDER BY 1", [id]
            )
            return [
                RevisionSummary(
                    revision, saved, change, one.label, one.tolerance, one.scans, one.picks
                )
                for (revision, saved, change), one in zip(
                    rows, _contents(database, id).values(), strict=True
                )
            ]

    def changes(self, beginning: str) -> list[tuple[float, str, str]]:
        """The Unix time, object and words of each revision whose words begin so, oldest first."""
        with self._reading() as database:
            return database.execute(
                "SELECT saved, name, change FROM revisions JOIN objects ON object = id"
                " WHERE instr(change, ?) = 1 ORDER BY saved",
                [beginning],
            ).fetchall()

    def outdated(self) -> list[Entry]:
        """The objects that an older release learned, and that `load` has yet to learn again."""
        from beliefscan.compute.recognition import MODEL_VERSION

        older = (entry for entry in self.entries().values() if entry.model_version < MODEL_VERSION)
        return [entry for entry in older if entry.edition not in self._models]

    def load(self, progress: Progress | None = None) -> Library:
        return self.snapshot(progress).library

    def snapshot(self, progress: Progress | None = None) -> Snapshot:
        """Load it all. Models that have not changed since the last call are reused.

        Outdated models are first learned again, with `progress`. Each is saved as it is made, so
        an interruption costs only the one in hand.
        """
        from beliefscan.compute.recognition import Library

        self.unsaved = None
        while outdated := self.outdated():  # again if one was changed meanwhile
            self._rebuild(outdated, progress or (lambda done, total: None))
        with self._reading() as database:
            revision, entries = _revision(database), _entries(database)
            self._models = models = {
                entry.edition: self._models.get(entry.edition) or self._model(database, entry)
                for entry in entries.values()
            }
        return Snapshot(Library(list(models.values())), entries, revision)

    def model(self, name: str, since: float | None = None) -> KnownObject:
        """One object. Refused if it was learned from something else at the Unix time `since`."""
        with self._reading() as database:
            id = self._id(database, name)
            if since is not None and _sources_at(database, id, since) != _sources_at(database, id):
                raise InputError(f"{name!r} has been taught again since then.")
            entry = _entries(database)[name]
            return self._models.get(entry.edition) or self._model(database, entry)

    def source(self, name: str, revision: int | None = None) -> Mesh | list[list[Scan]]:
        """What an object was learned from: its mesh, or the scans of each specimen."""
        specimens: dict[int, list[Scan]] = {}
        with self._reading() as database:
            contents = _contents(database, self._id(database, name))
            if (content := contents.get(max(contents) if revision is None else revision)) is None:
                raise InputError(f"{name!r} has revisions 1 to {max(contents)}, not {revision}.")
            for specimen, source in content.sources:
                checksum, data = database.execute(
                    "SELECT checksum, data FROM sources WHERE id = ?", [source]
                ).fetchone()
                self._verify(name, checksum, data, "Restore a backup, or teach it afresh")
                if specimen is None:
                    return Mesh(**unpack_arrays(data))
                specimens.setdefault(specimen, []).append(scan_from_blob(data))
        return list(specimens.values())

    def add(
        self,
        known: KnownObject,
        source: Source,
        *,
        replace: bool | Entry = False,
        keep_picks: bool = False,
    ) -> None:
        """Store an object with all that it was learned from.

        Args:
            replace: Whether it may be a new revision of one of that name. An `Entry` allows it only
                if the object is still as that entry had it, so that nobody else's change is lost.
            keep_picks: Whether the object's frame is what it was, though the source has changed.
        """
        name, packed = known.name, _packed(source)
        with self._writing() as database:
            row = database.execute("SELECT id FROM objects WHERE name = ?", [name]).fetchone()
            if row and replace is False:
                raise InputError(f"{self.path} already holds {name!r}. Replace or rename it.")
            if isinstance(replace, Entry):
                _unchanged_id(database, replace)
            id = row[0] if row else _new_object(database, name)
            sources = [(specimen, keep_source(database, id, data)) for specimen, data in packed]
            content = Content(known.label, known.tolerance, {}, time.time(), sources)
            old = _latest(database, id) if row else None
            if old and old.sources == sources:
                content = dataclasses.replace(content, picks=old.picks, learned=old.learned)
            elif old and keep_picks:
                content = dataclasses.replace(content, picks=old.picks)
            if content != old:
                append_revision(database, id, content, "learned again" if old else "learned")
            _store_model(database, id, known)

    def amend(self, entry: Entry, wanted: Entry, change: str) -> None:
        """Give an object the name, number, label, tolerance and picks wanted. Its model stays."""
        with self._writing() as database:
            id = _unchanged_id(database, entry)
            if wanted.name != entry.name and wanted.name in _entries(database):
                raise InputError(f"{self.path} already holds {wanted.name!r}. Choose another name.")
            give_number(database, id, wanted.number)
            database.execute("UPDATE objects SET name = ? WHERE id = ?", [wanted.name, id])
            content = dataclasses.replace(
                _latest(database, id),
                label=wanted.label,
                tolerance=wanted.tolerance,
                picks=wanted.picks,
            )
            append_revision(database, id, content, change)

    def roll_back(self, entry: Entry, revision: int, known: KnownObject | None) -> None:
        """Repeat a revision as the latest. `known` is its model, unless the present one serves."""
        with self._writing() as database:
            id = _unchanged_id(database, entry)
            content = _contents(database, id)[revision]
            append_revision(database, id, content, f"rolled back to revision {revision}")
            if known:
                _store_model(database, id, known)

    def remove(self, *names: str) -> None:
        """Remove all of these objects with their revisions, or none if one is missing."""
        with self._writing() as database:
            for name in dict.fromkeys(names):
                if not database.execute("DELETE FROM objects WHERE name = ?", [name]).rowcount:
                    raise self._missing(name)
        with closing(open_database(self.path, LIBRARY_SCHEMA)) as database, explained(self.path):
            database.executescript("PRAGMA incremental_vacuum")

    def backup(self, target: Path) -> None:
        back_up(self.path, LIBRARY_SCHEMA, target)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A read-only file of an older format is read through a migrated copy, which is kept."""
        with explained(self.path):
            if self._copy is None or self._copy[0] != self.path.stat().st_ctime_ns:
                database = open_database(self.path, LIBRARY_SCHEMA)
                if not pragma(database, "query_only"):
                    with closing(database):
                        database.execute("BEGIN")
                        yield database
                    return
                weakref.finalize(self, database.close)
                self._copy = self.path.stat().st_ctime_ns, database
            with self._copy_lock:
                yield self._copy[1]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with (
            closing(open_database(self.path, LIBRARY_SCHEMA)) as database,
            transaction(database, self.path),
        ):
            yield database
            database.execute("UPDATE library SET revision = revision + 1")

    def _rebuild(self, outdated: list[Entry], progress: Progress) -> None:
        for done, entry in enumerate(outdated):
            if entry.edition in self._unlearnable:
                continue
            source, report = self.source(entry.name), part_of(progress, done, len(outdated))
            try:
                known = _learned_again(entry, source, report)
            except InputError as error:
                self._unlearnable[entry.edition] = str(error)
                continue
            self._models[entry.edition] = known
            if self.unsaved is None:
                self._save_model(known, entry)
        # Leaving it out would let a similar object take its parts' name.
        for entry in outdated:
            if cause := self._unlearnable.get(entry.edition):
                raise InputError(
                    f"This release cannot learn {entry.name!r} from what {self.path} holds: "
                    f"{cause} Teach it again with --replace, or remove it."
                )

    def _save_model(self, known: KnownObject, entry: Entry) -> None:
        try:
            with self._writing() as database:
                if _entries(database).get(entry.name) == entry:
                    _store_model(database, self._id(database, entry.name), known, entry.edition)
        except (StorageError, LockedError) as error:
            self.unsaved = str(error)

    def _model(self, database: sqlite3.Connection, entry: Entry) -> KnownObject:
        from beliefscan.compute.recognition import MODEL_VERSION, KnownObject

        name, rebuild = entry.name, f"Run `beliefscan library rebuild --library {self.path}`"
        if entry.model_version != MODEL_VERSION:
            raise InputError(
                f"{name!r} in {self.path} was learned by a newer release of beliefscan. "
                f"{rebuild} to learn it again from its stored scans."
            )
        checksum, model = database.execute(
            "SELECT checksum, model FROM objects WHERE name = ?", [name]
        ).fetchone()
        self._verify(name, checksum, model, rebuild)
        known = KnownObject.from_arrays(unpack_arrays(model))
        return dataclasses.replace(
            known, name=name, label=entry.label, tolerance=entry.tolerance or known.tolerance
        )

    def _id(self, database: sqlite3.Connection, name: str) -> int:
        row = database.execute("SELECT id FROM objects WHERE name = ?", [name]).fetchone()
        if row is None:
            raise self._missing(name)
        return int(row[0])

    def _verify(self, name: str, checksum: int, data: bytes, remedy: str) -> None:
        # SQLite notices damage to its own structure, but not inside a blob.
        if zlib.crc32(data) != checksum:
            raise DamagedFileError(f"The data of {name!r} in {self.path} is damaged. {remedy}.")

    def _missing(self, name: str) -> InputError:
        return InputError(f"{self.path} holds no {name!r}. `beliefscan library` lists its objects.")


def _revision(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT revision FROM library").fetchone()[0])


def _entries(database: sqlite3.Connection) -> dict[str, Entry]:
    rows = database.execute(
        f"""SELECT name, edition, model_version, number, objects.revision, {COLUMNS}
        FROM objects JOIN revisions ON object = id AND revisions.revision = objects.revision
        ORDER BY name"""
    )
    entries = {}
    for name, edition, model_version, number, revision, *rest in rows:
        content = Content.of_row(*rest)
        entries[name] = Entry(
            name=name,
            label=content.label,
            tolerance=content.tolerance,
            learned=content.learned,
            edition=edition,
            model_version=model_version,
            scans=content.scans,
            number=number,
            revision=revision,
            picks=content.picks,
        )
    return entries


def _contents(database: sqlite3.Connection, id: int) -> dict[int, Content]:
    rows = database.execute(
        f"SELECT revision, {COLUMNS} FROM revisions WHERE object = ? ORDER BY revision", [id]
    )
    return {revision: Content.of_row(*rest) for revision, *rest in rows}


def _latest(database: sqlite3.Connection, id: int) -> Content:
    return _contents(database, id).popitem()[1]


def _sources_at(database: sqlite3.Connection, id: int, moment: float = math.inf) -> object:
    query = "SELECT sources FROM revisions WHERE object = ? AND saved <= ? ORDER BY revision DESC"
    return database.execute(query, [id, moment]).fetchone()


def _unchanged_id(database: sqlite3.Connection, entry: Entry) -> int:
    row = database.execute(
        "SELECT id FROM objects WHERE name = ? AND edition = ?", [entry.name, entry.edition]
    ).fetchone()
    if row is None:
        raise InputError(f"{entry.name!r} was changed by someone else meanwhile. Try again.")
    return int(row[0])


def _new_object(database: sqlite3.Connection, name: str) -> int:
    """Its revision and its model must follow."""
    number = unused_number(database)
    [(id,)] = database.execute(
        "INSERT INTO objects VALUES (NULL, ?, ?, 0, '', 0, 0, x'') RETURNING id", [name, number]
    ).fetchall()
    give_number(database, id, number)
    return int(id)


def _store_model(
    database: sqlite3.Connection, id: int, known: KnownObject, edition: str | None = None
) -> None:
    from beliefscan.compute.recognition import MODEL_VERSION

    model = pack_arrays(known.to_arrays())
    database.execute(
        "UPDATE objects SET edition = ?, model_version = ?, checksum = ?, model = ? WHERE id = ?",
        [edition or secrets.token_hex(8), MODEL_VERSION, zlib.crc32(model), model, id],
    )


def specimens_of(scans: Sequence[Scan] | Sequence[Sequence[Scan]]) -> list[list[Scan]]:
    """Scans grouped by specimen; those given singly are of one."""
    single = [scan for scan in scans if isinstance(scan, Scan)]
    return [single] if single else [list(group) for group in scans if not isinstance(group, Scan)]


def _packed(source: Source) -> list[tuple[int | None, bytes]]:
    if isinstance(source, Mesh):
        return [(None, pack_arrays({"vertices": source.vertices, "faces": source.faces}))]
    specimens = enumerate(specimens_of(source))
    return [(number, scan_to_blob(scan)) for number, scans in specimens for scan in scans]


def _learned_again(
    entry: Entry, source: Mesh | Sequence[Sequence[Scan]], progress: Progress
) -> KnownObject:
    """Scans that were stored with wrong poses still show the object, each by itself."""
    from beliefscan.compute.recognition import learn_object
    from beliefscan.compute.scans.pose_checks import PoseError

    learn = partial(
        learn_object, entry.name, tolerance=entry.tolerance, label=entry.label, progress=progress
    )
    try:
        return learn(source)
    except PoseError:
        assert not isinstance(source, Mesh)
        return learn([[dataclasses.replace(s, to_table=None) for s in scans] for scans in source])
