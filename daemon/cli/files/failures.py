"""Errors about one file among several."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.output import note


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Begin the message of any `InputError` with what it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


class Failures:
    """Lets a command go on past bad files, and fail once it has dealt with the rest."""

    def __init__(self) -> None:
        self._count = 0

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._count += 1
            note(f"Error: {error}")

    def exit_if_any(self) -> None:
        if self._count:
            raise click.exceptions.Exit(2)
