"""A daemon in a child process, for the demo, benchmarks and tests."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from beliefscan.compute.errors import InputError
from beliefscan.protocol.state_folders import is_served


@contextmanager
def launched(state: Path, *arguments: str, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run `beliefscan run`, and yield as soon as it answers. It may still be `starting`."""
    if is_served(state):  # our caller would take that one, and its rig, for its own
        raise InputError(f"Another daemon is serving {state}. Name another folder.")
    command = [sys.executable, "-m", "beliefscan.daemon", "run", "--state", str(state), *arguments]
    with subprocess.Popen(command, **popen) as process:
        try:
            while not is_served(state):
                if process.poll() is not None:
                    kind = InputError if process.returncode == 2 else ChildProcessError
                    raise kind("The daemon did not start.")
                time.sleep(0.01)
            yield process
        finally:
            process.terminate()
