"""The secret in the page's address."""

import os
import re
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

from beliefscan.compute.errors import InputError

_BYTES = 24


def new_token() -> str:
    return secrets.token_urlsafe(_BYTES)


def kept_token(path: Path) -> str:
    """The token in a private file, which is made if there is none."""
    with suppress(FileExistsError), open(path, "x", opener=partial(os.open, mode=0o600)) as file:
        file.write(new_token() + "\n")
    token = path.read_bytes().strip()
    if not re.fullmatch(rb"[\w-]{32}", token):
        raise InputError(f"{path} holds no token. Name a new file, and it will be made.")
    if path.stat().st_mode & 0o077:
        raise InputError(f"Others may have read {path}. Remove it, and a new token will be made.")
    return token.decode()
