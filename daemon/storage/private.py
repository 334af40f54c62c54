"""Files and folders for their owner and group alone: they hold CAD models, scans and tags."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o770, parents=True, exist_ok=True)


def make_private_file(path: Path) -> None:
    """Make it empty if it is missing. SQLite would let everyone read it, and not the group write.

    One that exists is not even opened, since closing it would drop this process's locks on it.
    """
    with suppress(FileExistsError):
        path.resolve().touch(0o660, exist_ok=False)


def shut_out_others(path: Path) -> None:
    """Take away what other users may do with it, if it exists and is ours."""
    with suppress(FileNotFoundError):
        status = path.stat()
        if status.st_mode & stat.S_IRWXO and status.st_uid == os.geteuid():
            with suppress(PermissionError):  # some file systems have no modes
                path.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXO)
