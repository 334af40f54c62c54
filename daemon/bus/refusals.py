"""What a client is told of an exception."""

import structlog

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.database import DamagedFileError, LockedError, StorageError
from beliefscan.daemon.storage.journal import PrunedError
from beliefscan.drivers.faults import DeviceError, StoppedError
from beliefscan.protocol.replies import RefusedError

FAULTS = (DeviceError, StorageError, DamagedFileError)

log = structlog.get_logger()


def as_refusal(error: Exception) -> RefusedError:
    """One that nobody foresaw is logged as a defect. It fails one command, not the daemon."""
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, FAULTS):
        return RefusedError("fault", str(error))
    if isinstance(error, StoppedError):
        return RefusedError("stopped", str(error))
    if isinstance(error, LockedError):
        return RefusedError("busy", str(error))
    if isinstance(error, PrunedError):
        return RefusedError("expired", str(error))
    if isinstance(error, InputError):
        return RefusedError("invalid", str(error))
    log.error("defect", exc_info=error)
    message = f"Unexpected {type(error).__name__}: {error}. The log has the details."
    return RefusedError("internal", message)
