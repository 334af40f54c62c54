"""Backs up a state folder, and puts a backup in its place."""

import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage import history
from beliefscan.daemon.storage.database import (
    StorageError,
    back_up,
    connect,
    explained,
    is_sound,
)
from beliefscan.daemon.storage.durable import rename_durably
from beliefscan.daemon.storage.folder import (
    JOURNAL_FILE,
    LIBRARY_FILE,
    LOCK_FILE,
    REACHED_FILE,
    lock,
)
from beliefscan.daemon.storage.journal import check_after_crash
from beliefscan.daemon.storage.journal_format import JOURNAL_SCHEMA
from beliefscan.daemon.storage.library import LIBRARY_SCHEMA
from beliefscan.daemon.storage.private import make_private_folder

SCHEMAS = {LIBRARY_FILE: LIBRARY_SCHEMA, JOURNAL_FILE: JOURNAL_SCHEMA}
# SQLite would apply a log that a crash left to whatever file next bears the name.
_COMPANIONS = ("-wal", "-shm", "-journal")


def files_in(folder: Path, names: Iterable[str] = SCHEMAS) -> list[str]:
    return [name for name in names if (folder / name).is_file() and (folder / name).stat().st_size]


def back_up_state(state: Path, folder: Path) -> list[Path]:
    if not (names := files_in(state)):
        raise InputError(f"{state} holds no library or journal. Name the folder with --state.")
    if any((folder / name).exists() for name in names):
        raise InputError(f"{folder} holds a backup already. Choose another place for this one.")
    check_after_crash(state / JOURNAL_FILE)
    make_private_folder(folder)
    for name in names:
        back_up(state / name, SCHEMAS[name], folder / name)
    return [folder / name for name in names]


def restore_state(folder: Path, names: list[str], state: Path) -> Path | None:
    """Replace those files of `state`, once all their copies have proved sound.

    Returns:
        The folder that now holds what was replaced, if anything was.
    """
    if state.exists() and folder.samefile(state):
        raise InputError(f"{folder} is the state folder itself. Name the backup's folder.")
    with lock(state), tempfile.TemporaryDirectory(prefix="restoring-", dir=state) as scratch:
        _hand_over(state / LOCK_FILE, state)
        for name in names:
            back_up(folder / name, SCHEMAS[name], Path(scratch, name))
            if not is_sound(Path(scratch, name), SCHEMAS[name]):
                raise InputError(f"{folder / name} is damaged. Nothing was restored: try another.")
            _hand_over(Path(scratch, name), state)
        if JOURNAL_FILE in names:
            _reserve_numbers(state / JOURNAL_FILE, backup=Path(scratch, JOURNAL_FILE))
        aside = _new_folder_for_replaced(state)
        for name in names:
            for old in (state / f"{name}{ending}" for ending in (*_COMPANIONS, "")):
                with suppress(FileNotFoundError):
                    rename_durably(old, aside / old.name)
            rename_durably(Path(scratch, name), state / name)
    if any(aside.iterdir()):
        return aside
    aside.rmdir()
    return None


def _reserve_numbers(journal: Path, backup: Path) -> None:
    """Keep the restored journal from using any cursor that its original went on to use."""
    given = history.reached_beside(journal) or history.Reached()
    # That note is missing beside a journal of format 1, and may lag after a power cut.
    with suppress(InputError, StorageError):
        given = given.joined(_reached_in(journal))
    if given.cursor < _reached_in(backup).cursor:
        # The original lived elsewhere. No journal takes an event each millisecond for long.
        given = given.joined(history.Reached(cursor=time.time_ns() // 10**6))
    history.note_reached(journal, given)
    _hand_over(journal.with_name(REACHED_FILE), journal.parent)


def _reached_in(journal: Path) -> history.Reached:
    with explained(journal), closing(connect(journal, JOURNAL_SCHEMA, read_only=True)) as sql:
        return history.reached_in(sql)


def _new_folder_for_replaced(state: Path) -> Path:
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=state))
    _hand_over(aside, state)
    return aside


def _hand_over(path: Path, state: Path) -> None:
    """Let the daemon use what root or an operator has made in its folder."""
    owner = state.stat()
    with suppress(PermissionError, FileNotFoundError):
        path.chmod(0o770 if path.is_dir() else 0o660)
        os.chown(path, owner.st_uid, owner.st_gid)
