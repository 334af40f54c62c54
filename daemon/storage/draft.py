"""The scans of an unfinished lesson on the rig, kept so that it can go on after a stop."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig.references import References
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.storage.arrays import (
    pack_arrays,
    scan_from_blob,
    scan_to_blob,
    unpack_arrays,
)
from beliefscan.daemon.storage.database import DamagedFileError, StorageError
from beliefscan.daemon.storage.durable import replace_file


@dataclass(frozen=True, eq=False)
class Draft:
    """There is one at a time, as there is one part on the table.

    Attributes:
        sights: (S, 3) of the scans, in the table frame.
        references: Rays that tell whether the part still lies as it did.
        seconds: The rig time that the scans took.
    """

    name: str
    scans: list[Scan]
    sights: Floats
    references: list[References]
    seconds: float

    def save(self, path: Path) -> None:
        arrays = {"name": np.array(self.name), "sights": self.sights}
        arrays["seconds"] = np.array(self.seconds)
        for at, scan in enumerate(self.scans):
            arrays[f"scan {at}"] = np.frombuffer(scan_to_blob(scan), np.uint8)
        for at, rays in enumerate(self.references):
            arrays[f"references {at}"] = np.hstack([rays.stops, rays.ranges])
        try:
            replace_file(path, pack_arrays(arrays))
        except OSError as error:
            raise StorageError(f"Cannot write {path}: {error.strerror}. Check the disk.") from error

    @staticmethod
    def load(path: Path) -> Draft | None:
        """None if there is none, or it was cut short. That costs only scanning again."""
        try:
            arrays = unpack_arrays(path.read_bytes())
            scans = [scan_from_blob(a.tobytes()) for k, a in arrays.items() if k.startswith("scan")]
            rays = [
                References(a[:, :4], a[:, 4:]) for k, a in arrays.items() if k.startswith("ref")
            ]
            return Draft(
                str(arrays["name"]), scans, arrays["sights"], rays, float(arrays["seconds"])
            )
        except (FileNotFoundError, DamagedFileError, KeyError):
            return None
