"""`beliefscan backup`."""

from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.options import state_option
from beliefscan.daemon.cli.output import say
from beliefscan.daemon.storage.database import back_up
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.journal import JOURNAL_SCHEMA
from beliefscan.daemon.storage.library import LIBRARY_SCHEMA


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@state_option
def backup_command(folder: Path, state: Path) -> None:
    """Copy the library and the journal into FOLDER, even while the daemon works.

    To restore them, end the daemon and make FOLDER its state folder.
    """
    schemas = {LIBRARY_FILE: LIBRARY_SCHEMA, JOURNAL_FILE: JOURNAL_SCHEMA}
    present = [name for name in schemas if (state / name).exists()]
    if not present:
        raise InputError(f"{state} holds no library or journal. Name the folder with --state.")
    folder.mkdir(mode=0o770, parents=True, exist_ok=True)
    for name in present:
        back_up(state / name, schemas[name], folder / name)
        say(str(folder / name))
