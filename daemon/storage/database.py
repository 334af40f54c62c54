"""What the library and the journal share: formats, migrations, durability and clear errors."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.durable import rename_durably
from beliefscan.daemon.storage.private import make_private_file, make_private_folder

Migration = str | Callable[[sqlite3.Connection], None]
LOCK_WAIT = 5.0  # seconds


class StorageError(OSError):
    """The disk or the system would not do it. Nothing already stored is harmed."""


class LockedError(OSError):
    """Another program holds the file. Nothing is wrong, and trying again later will do."""


class DamagedFileError(InputError):
    """The file is not what it should be."""


@dataclass(frozen=True)
class Schema:
    """One kind of SQLite file.

    Attributes:
        kind: Its name in messages.
        maker: The command that makes one.
        application_id: Tells it from other SQLite files.
        tables: The SQL that sets up format 1. It never changes.
        migrations: Each leads to the next format, for old files and new alike: SQL, or a function
            that does not commit (as `executescript` would; see `run_script`). Foreign keys are
            checked only at the end, so that a table can be rebuilt.
    """

    kind: str
    maker: str
    application_id: int
    tables: str
    journal_mode: Literal["DELETE", "WAL"]
    migrations: tuple[Migration, ...] = ()

    @property
    def version(self) -> int:
        """The format that this release writes."""
        return 1 + len(self.migrations)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that name the file and the remedy."""
    try:
        yield
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedFileError(
                f"{path} is damaged or is not a beliefscan file ({error}). It was left as it is: "
                "use `beliefscan restore` with a backup, or move it aside to start afresh."
            ) from error
        if code == sqlite3.SQLITE_BUSY:
            message = f"Another program has locked {path}. Try again when it has finished."
            raise LockedError(message) from error
        remedy = {
            sqlite3.SQLITE_FULL: "Free some disk space",
            sqlite3.SQLITE_IOERR: "Check that the disk is neither full nor failing",
        }.get(code, "Check that its folder exists and that you may write to both")
        raise StorageError(f"Cannot use {path}: {error}. {remedy}.") from error


def open_database(
    path: Path, schema: Schema, *, create: bool = False, upgrade: bool = True
) -> sqlite3.Connection:
    """Open a file of this kind in today's format, leaving any other or newer one untouched.

    An older file is migrated in one transaction, so a kill leaves it as it was. If it is read-only,
    or without `upgrade`, the connection is to a migrated copy in memory, which refuses changes.

    The connection commits each statement by itself; group them with `transaction`. It may pass
    between threads, but serves one at a time.
    """
    if create:
        make_private_folder(path.parent)
        make_private_file(path)
    with explained(path), ExitStack() as stack:
        connection = stack.enter_context(closing(connect(path, schema)))
        if create and not pragma(connection, "schema_version"):
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            _migrate(connection, path, schema)
        if stored_format(connection, path, schema) < schema.version:
            if not (upgrade and _is_writable(path)):
                return _migrated_copy(connection, path, schema)
            _migrate(connection, path, schema)
        if create:
            connection.execute(f"PRAGMA journal_mode = {schema.journal_mode}")
        stack.pop_all()
        return connection


def connect(path: Path, schema: Schema, *, read_only: bool = False) -> sqlite3.Connection:
    """A connection to the file as it is, in whatever format. Call it within `explained`."""
    if not path.is_file():
        raise InputError(
            f"There is no {schema.kind} at {path}. "
            f"Check the path, or make one with `{schema.maker}`."
        )
    options = "mode=ro" if read_only else "mode=rw"
    if schema.journal_mode == "WAL" and not _is_writable(path) and not log_of(path).exists():
        options = "immutable=1"  # nobody has it open, and we could not make its log
    return _connect(f"{path.absolute().as_uri()}?{options}")


def log_of(path: Path) -> Path:
    """Where SQLite keeps a file's write-ahead log."""
    return Path(f"{path.resolve()}-wal")


def log_size(path: Path) -> int:
    try:
        return log_of(path).stat().st_size
    except FileNotFoundError:
        return 0


def stored_format(connection: sqlite3.Connection, path: Path, schema: Schema) -> int:
    """Refuses a file of another kind, or from a newer release."""
    if pragma(connection, "application_id") != schema.application_id:
        raise DamagedFileError(f"{path} is not a beliefscan {schema.kind}. Check the path.")
    if (version := pragma(connection, "user_version")) > schema.version:
        raise InputError(
            f"{path} was written by a newer release of beliefscan (format {version}; this one "
            f"reads {schema.version}). It was left as it is: upgrade beliefscan to use it."
        )
    return version


def is_sound(path: Path, schema: Schema) -> bool:
    """Whether its structure holds, with any log that lies beside it. Reads it all; writes none."""
    try:
        with explained(path), closing(connect(path, schema, read_only=True)) as connection:
            return connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except DamagedFileError:
        return False


def is_locked(path: Path) -> bool:
    """Whether another program keeps readers out just now. Does not wait."""
    try:
        with explained(path):
            _connect(f"{path.absolute().as_uri()}?mode=ro", wait=0).close()
    except (LockedError, StorageError, DamagedFileError) as error:
        return isinstance(error, LockedError)
    return False


@contextmanager
def transaction(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Commit all that is done inside, or none of it."""
    with explained(path), connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def run_script(connection: sqlite3.Connection, script: str) -> None:
    """Execute several statements within the open transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            connection.execute(statement)
            statement = ""
    connection.execute(statement)


def back_up(source: Path, schema: Schema, target: Path) -> None:
    """Copy one consistent state of a file that may be in use, in the format that it has.

    A failure leaves no copy.
    """
    if target.exists():
        raise InputError(f"{target} exists already. Choose another place for the backup.")
    partial = target.with_name(f"{target.name}.partial")
    try:
        with explained(source), closing(connect(source, schema)) as original:
            stored_format(original, source, schema)
            partial.unlink(missing_ok=True)
            make_private_file(partial)
            with explained(target), closing(_connect(partial.absolute().as_uri())) as copy:
                original.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")  # one file, readable anywhere
        rename_durably(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def _connect(uri: str, wait: float | None = None) -> sqlite3.Connection:
    timeout = LOCK_WAIT if wait is None else wait
    connection = sqlite3.connect(
        uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )
    try:
        # With a rollback journal, FULL can lose the last commit in a power cut.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA trusted_schema = OFF")
    except BaseException:
        connection.close()
        raise
    return connection


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _migrate(connection: sqlite3.Connection, path: Path, schema: Schema) -> None:
    connection.execute("PRAGMA foreign_keys = OFF")
    with transaction(connection, path):
        # Asked again under the lock, since another process may have been first.
        is_new = not connection.execute("SELECT 1 FROM sqlite_schema").fetchall()
        done = 0 if is_new else stored_format(connection, path, schema)
        for step in (schema.tables, *schema.migrations)[done:]:
            if isinstance(step, str):
                run_script(connection, step)
            else:
                step(connection)
            assert connection.in_transaction, "a migration must not commit"
        if connection.execute("PRAGMA foreign_key_check").fetchall():
            raise DamagedFileError(f"{path} has records that lack their owner. Restore a backup.")
        connection.execute(f"PRAGMA application_id = {schema.application_id}")
        connection.execute(f"PRAGMA user_version = {schema.version}")
    connection.execute("PRAGMA foreign_keys = ON")


def _migrated_copy(original: sqlite3.Connection, path: Path, schema: Schema) -> sqlite3.Connection:
    with ExitStack() as stack:
        # A nameless database lies in memory, and spills to a private file if it is large.
        copy = stack.enter_context(closing(_connect("")))
        original.backup(copy)
        _migrate(copy, path, schema)
        copy.execute("PRAGMA query_only = ON")
        stack.pop_all()
        return copy
