"""The objects in a folder that `learn --from` is given."""

from pathlib import Path

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.files.failures import Failures
from beliefscan.daemon.cli.files.paths import files_in, files_under, folders_in, unread_under
from beliefscan.daemon.cli.output import note
from beliefscan.drivers.files import CAD_SUFFIXES, unknown_ending

# Drawings, photographs and notes are often kept with parts. Anything else may be a part.
_NO_PARTS = (
    *(".pdf", ".md", ".rtf", ".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods", ".htm", ".html"),
    *(".jpg", ".jpeg", ".bmp", ".gif", ".svg", ".dxf", ".slddrw", ".idw", ".nc", ".gcode"),
    *(".log", ".bak", ".ini", ".toml", ".yaml", ".yml", ".xml", ".py", ".sh"),
)


def lessons_in(folder: Path, failures: Failures) -> dict[str, list[Path]]:
    """The files of each object, by its name. Whatever is left out is reported."""
    lessons: dict[str, list[Path]] = {}
    sources = [(path.name, _without_copies(files_under(path))) for path in folders_in(folder)]
    sources += [(path.stem, [path]) for path in _without_copies(files_in(folder))]
    for name, files in sources:
        if not files:
            note(f"Skipping {folder / name}, which holds no scans.")
        elif lessons.setdefault(name, files) is not files:
            raise InputError(f"{folder} holds two things named {name!r}. Rename or remove one.")
    exported = {file.with_suffix("") for files in lessons.values() for file in files}
    for path in unread_under(folder):
        if path.suffix.lower() in _NO_PARTS or path.with_suffix("") in exported:
            note(f"Skipping {path}.")
        else:
            with failures.noted():
                raise InputError(f"{path} is skipped: {unknown_ending(path)}")
    if not lessons:
        raise InputError(f"{folder} holds neither folders of scans nor mesh files.")
    return lessons


def _without_copies(files: list[Path]) -> list[Path]:
    """Of one part exported in several formats, the most exact, which also states its units."""
    best = {
        file.with_suffix(""): file
        for suffix in reversed(CAD_SUFFIXES)
        for file in files
        if file.suffix.lower() == suffix
    }
    kept = []
    for file in files:
        if file.suffix.lower() in CAD_SUFFIXES and (other := best[file.with_suffix("")]) != file:
            note(f"Skipping {file}, for {other.name}.")
        else:
            kept.append(file)
    return kept
