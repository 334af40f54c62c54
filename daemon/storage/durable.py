"""Changes to plain files that a reader, a crash or a power cut finds either done or not begun."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes, mode: int = 0o660) -> None:
    """By default it is for its owner and group alone."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    rename_durably(draft, path)


def rename_durably(source: Path, target: Path) -> None:
    source.rename(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
