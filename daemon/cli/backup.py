"""`beliefscan backup` and `beliefscan restore`."""

from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.options import state_option
from beliefscan.daemon.cli.output import note, say
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.restoring import back_up_state, files_in, restore_state

FILES = {"library": LIBRARY_FILE, "journal": JOURNAL_FILE}


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@state_option
def backup_command(folder: Path, state: Path) -> None:
    """Copy the library and the journal into FOLDER, even while the daemon works.

    `beliefscan restore FOLDER` brings them back.
    """
    for copy in back_up_state(state, folder):
        say(str(copy))


@click.command("restore")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(FILES)), help="Leave the other file as it is.")
@state_option
def restore_command(folder: Path, only: str | None, state: Path) -> None:
    """Bring back the library and the journal from a backup in FOLDER. End the daemon first.

    The backup is checked before anything changes, and the files that it replaces are kept.
    """
    wanted = [FILES[only]] if only else list(FILES.values())
    if not (names := files_in(folder, wanted)):
        raise InputError(f"{folder} holds no {' or '.join(wanted)}. Name a backup's folder.")
    replaced = restore_state(folder, names, state)
    for name in names:
        say(str(state / name))
    if replaced:
        note(f"The files that were there are now in {replaced}.")
