"""How much a file may hold. Packed formats are checked before they are unpacked."""

from pathlib import Path

from beliefscan.compute.errors import InputError

MOST_BYTES = 2**30
MOST_XML_BYTES = 2**28
MOST_RANGE_PIXELS = 20_000_000
MOST_TRIANGLES = 5_000_000  # of an assembly, with every copy of a body counted
MOST_BODIES = 10_000
MOST_MESHING_SECONDS = 120


def check_limit(found: int, most: int, what: str, remedy: str) -> None:
    if found > most:
        raise InputError(f"it holds {found:,} {what}, and the limit is {most:,}. {remedy}")


def check_assembly(bodies: int, triangles: int) -> None:
    check_limit(bodies, MOST_BODIES, "bodies", "Export the one part")
    check_limit(triangles, MOST_TRIANGLES, "triangles", "Export the one part, or a coarser mesh")


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError("it is larger than the limit of 1 GiB. Crop or thin it first")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    if not data:
        raise InputError("it is empty, so it holds no points")
    return data
