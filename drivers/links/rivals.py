"""Finds the other programs that may be using a serial port."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")
_UDEV_FOLDERS = ("usr/lib/udev/rules.d", "lib/udev/rules.d", "etc/udev/rules.d")


def holders_of(port: str) -> list[str]:
    """Other processes that have it open, as far as this user may see. No lock evicts those."""
    device = Path(port).resolve()
    return [f"{name} ({folder.name})" for folder, name in _processes() if _has_open(folder, device)]


def brltty_is_running() -> bool:
    return any(name == "brltty" for _, name in _processes())


def brltty_is_installed() -> bool:
    """Whether udev starts it for USB serial adapters. A rule in /etc masks one of its name."""
    rules = {
        rule.name: rule
        for folder in _UDEV_FOLDERS
        for rule in (ROOT / folder).glob("*brltty*.rules")
    }
    return any(rule.is_file() and rule.stat().st_size for rule in rules.values())


def _processes() -> Iterator[tuple[Path, str]]:
    for folder in (ROOT / "proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            if folder.name != str(os.getpid()):
                yield folder, (folder / "comm").read_text(errors="replace").strip()


def _has_open(process: Path, device: Path) -> bool:
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                if descriptor.readlink() == device:
                    return True
    return False
