"""The library on disk: one SQLite file, which can be copied between rigs.

Beside each object's model it keeps the scans or the mesh that the model was learned from, so that
specimens can be added and a later release can learn everything again.
"""

from __future__ import annotations

import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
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
    transaction,
)

if TYPE_CHECKING:
    from beliefscan.compute.recognition import KnownObject, Library, Source

LIBRARY_SCHEMA = Schema(
    kind="library",
    maker="beliefscan learn",
    application_id=0x42534C42,
    journal_mode="DELETE",
    tables="""
        CREATE TABLE library (revision INTEGER NOT NULL);
        INSERT INTO library VALUES (0);
        CREATE TABLE objects (
            name TEXT PRIMARY KEY,
            label TEXT,
            tolerance REAL,
            learned REAL NOT NULL,
            edition TEXT NOT NULL,
            model_version INTEGER NOT NULL,
            checksum INTEGER NOT NULL,
            model BLOB NOT NULL
        );
        CREATE TABLE sources (
            name TEXT NOT NULL REFERENCES objects ON DELETE CASCADE,
            specimen INTEGER,  -- null for a mesh
            checksum INTEGER NOT NULL,
            data BLOB NOT NULL
        );
        CREATE INDEX sources_by_name ON sources (name, specimen)
    """,
)


@dataclass(frozen=True)
class Entry:
    """What the file says of an object, short of its model.

    Attributes:
        learned: Unix time.
        edition: Differs each time that the object is stored.
        scans: How many it was learned from; 0 for a mesh.
    """

    name: str
    label: str | None
    tolerance: float | None
    learned: float
    edition: str
    model_version: int
    scans: int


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
        open_database(path, LIBRARY_SCHEMA, create=create).close()

    def revision(self) -> int:
        """Counts the changes."""
        with self._reading() as database:
            return _revision(database)

    def entries(self) -> dict[str, Entry]:
        with self._reading() as database:
            rows = database.execute(
                """SELECT name, label, tolerance, learned, edition, model_version,
                    (SELECT count(specimen) FROM sources WHERE sources.name = objects.name)
                FROM objects ORDER BY name"""
            )
            return {row[0]: Entry(*row) for row in rows}

    def outdated(self) -> list[Entry]:
        """The objects that an older release learned, and that `load` has yet to learn again."""
        from beliefscan.compute.recognition import MODEL_VERSION

        older = (entry for entry in self.entries().values() if entry.model_version < MODEL_VERSION)
        return [entry for entry in older if entry.edition not in self._models]

    def load(self, progress: Progress | None = None) -> Library:
        return self.load_with_revision(progress)[0]

    def load_with_revision(self, progress: Progress | None = None) -> tuple[Library, int]:
        """One consistent state. Models that have not changed since the last call are reused.

        Outdated models are first learned again, with `progress`. Each is saved as it is made, so
        an interruption costs only the one in hand.
        """
        from beliefscan.compute.recognition import Library

        self._rebuild_outdated(progress or (lambda done, total: None))
        with self._reading() as database:
            revision = _revision(database)
            rows = database.execute("SELECT name, edition FROM objects ORDER BY name").fetchall()
            self._models = models = {
                edition: self._models.get(edition) or self._model(database, name)
                for name, edition in rows
            }
        return Library(list(models.values())), revision

    def source(self, name: str) -> Mesh | list[list[Scan]]:
        """What an object was learned from: its mesh, or the scans of each specimen."""
        with self._reading() as database:
            rows = database.execute(
                "SELECT specimen, checksum, data FROM sources WHERE name = ? ORDER BY rowid", [name]
            ).fetchall()
        if not rows:
            raise self._missing(name)
        specimens: dict[int, list[Scan]] = {}
        for specimen, checksum, data in rows:
            self._verify(name, checksum, data, "Restore a backup, or teach it afresh")
            if specimen is None:
                return Mesh(**unpack_arrays(data))
            specimens.setdefault(specimen, []).append(scan_from_blob(data))
        return list(specimens.values())

    def add(self, known: KnownObject, source: Source, *, replace: bool | Entry = False) -> None:
        """Store an object with all that it was learned from.

        Args:
            replace: Whether one of that name may be overwritten. An `Entry` allows it only if the
                object is still as that entry had it, so that nobody else's change is lost.
        """
        from beliefscan.compute.recognition import MODEL_VERSION

        name, model = known.name, pack_arrays(known.to_arrays())
        facts = name, known.label, known.tolerance, time.time(), secrets.token_hex(8)
        sources = [(name, at, zlib.crc32(data), data) for at, data in _packed(source)]
        with self._writing() as database:
            old = database.execute("DELETE FROM objects WHERE name = ? RETURNING edition", [name])
            editions = [edition for (edition,) in old]
            if editions and replace is False:
                raise InputError(f"{self.path} already holds {name!r}. Replace or rename it.")
            if isinstance(replace, Entry) and editions != [replace.edition]:
                raise InputError(f"{name!r} was changed by someone else meanwhile. Try again.")
            database.execute(
                "INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [*facts, MODEL_VERSION, zlib.crc32(model), model],
            )
            database.executemany("INSERT INTO sources VALUES (?, ?, ?, ?)", sources)

    def remove(self, *names: str) -> None:
        """Remove all of these objects, or none if one is missing."""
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
        with closing(open_database(self.path, LIBRARY_SCHEMA)) as database, explained(self.path):
            database.execute("BEGIN")
            yield database

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with (
            closing(open_database(self.path, LIBRARY_SCHEMA)) as database,
            transaction(database, self.path),
        ):
            yield database
            database.execute("UPDATE library SET revision = revision + 1")

    def _rebuild_outdated(self, progress: Progress) -> None:
        from beliefscan.compute.recognition import learn_object

        self.unsaved, outdated = None, self.outdated()
        for done, entry in enumerate(outdated):
            if entry.edition in self._unlearnable:
                continue
            source, report = self.source(entry.name), part_of(progress, done, len(outdated))
            try:
                known = learn_object(
                    entry.name,
                    source,
                    tolerance=entry.tolerance,
                    label=entry.label,
                    progress=report,
                )
            except InputError as error:
                self._unlearnable[entry.edition] = str(error)
                continue
            self._models[entry.edition] = known
            if self.unsaved is None:
                self._save_model(known, entry.edition)
        # Leaving it out would let a similar object take its parts' name.
        for entry in outdated:
            if cause := self._unlearnable.get(entry.edition):
                raise InputError(
                    f"This release cannot learn {entry.name!r} from what {self.path} holds: "
                    f"{cause} Teach it again with --replace, or remove it."
                )

    def _save_model(self, known: KnownObject, edition: str) -> None:
        from beliefscan.compute.recognition import MODEL_VERSION

        model = pack_arrays(known.to_arrays())
        try:
            with self._writing() as database:
                database.execute(
                    "UPDATE objects SET model_version = ?, checksum = ?, model = ?"
                    " WHERE edition = ?",
                    [MODEL_VERSION, zlib.crc32(model), model, edition],
                )
        except (StorageError, LockedError) as error:
            self.unsaved = str(error)

    def _model(self, database: sqlite3.Connection, name: str) -> KnownObject:
        from beliefscan.compute.recognition import MODEL_VERSION, KnownObject

        version, checksum, model = database.execute(
            "SELECT model_version, checksum, model FROM objects WHERE name = ?", [name]
        ).fetchone()
        rebuild = f"Run `beliefscan library rebuild --library {self.path}`"
        if version != MODEL_VERSION:
            release = "a newer" if version > MODEL_VERSION else "an older"
            raise InputError(
                f"{name!r} in {self.path} was learned by {release} release of beliefscan. "
                f"{rebuild} to learn it again from its stored scans."
            )
        self._verify(name, checksum, model, rebuild)
        return KnownObject.from_arrays(unpack_arrays(model))

    def _verify(self, name: str, checksum: int, data: bytes, remedy: str) -> None:
        # SQLite notices damage to its own structure, but not inside a blob.
        if zlib.crc32(data) != checksum:
            raise DamagedFileError(f"The data of {name!r} in {self.path} is damaged. {remedy}.")

    def _missing(self, name: str) -> InputError:
        return InputError(f"{self.path} holds no {name!r}. `beliefscan library` lists its objects.")


def _revision(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT revision FROM library").fetchone()[0])


def specimens_of(scans: Sequence[Scan] | Sequence[Sequence[Scan]]) -> list[list[Scan]]:
    """Scans grouped by specimen; those given singly are of one."""
    single = [scan for scan in scans if isinstance(scan, Scan)]
    return [single] if single else [list(group) for group in scans if not isinstance(group, Scan)]


def _packed(source: Source) -> list[tuple[int | None, bytes]]:
    if isinstance(source, Mesh):
        return [(None, pack_arrays({"vertices": source.vertices, "faces": source.faces}))]
    specimens = enumerate(specimens_of(source))
    return [(number, scan_to_blob(scan)) for number, scans in specimens for scan in scans]
