"""The daemon's one state machine: what it is doing, for whom, and the one route to safety.

The state is the activity of the moment unless a latch is set. A latch (stopped, fault, closing)
is set only by `halt`, gives way only to a graver one, and is lifted only by `clear`.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import structlog

from beliefscan.protocol.events import ErrorCode, RigState
from beliefscan.protocol.replies import RefusedError

Activity = Literal["starting", "ready", "homing", "moving", "ranging", "running", "learning"]
Latch = Literal["stopped", "fault", "closing"]

_GRAVITY: dict[Latch | None, int] = {None: 0, "stopped": 1, "fault": 2, "closing": 3}
_REFUSALS: dict[Latch, tuple[ErrorCode, str]] = {
    "stopped": ("stopped", "The rig was stopped. Run `beliefscan reset` to go on."),
    "fault": ("fault", "{cause} (once that is mended, run `beliefscan reset`)"),
    "closing": ("interrupted", "The daemon is shutting down."),
}

log = structlog.get_logger()


@dataclass(eq=False)
class Lease:
    """One client's hold on the rig: from its first command until it has no work and no run left."""

    client: str
    heard_at: float = field(default_factory=time.monotonic)
    jobs: int = 0
    ending: tuple[ErrorCode, str] | None = None

    def check(self) -> None:
        """Raise if the hold has been cut short. Long work calls this often."""
        if self.ending:
            raise RefusedError(*self.ending)


class StateMachine:
    """Safe to use from any thread.

    Args:
        stop_devices: Turns the laser off and halts the stages, at once.
        save_stop: Told whether a stop awaits its reset, which a graver latch does not change.
        changed: Called after each change of state, with no lock held.
    """

    def __init__(
        self,
        stop_devices: Callable[[], None],
        save_stop: Callable[[bool], None],
        changed: Callable[[], None],
    ) -> None:
        self._stop_devices = stop_devices
        self._save_stop = save_stop
        self._is_stopped = False
        self._saving = threading.Lock()
        self._changed = changed
        self._lock = threading.Lock()
        self._activity: Activity = "starting"
        self._latch: Latch | None = None
        self._lease: Lease | None = None
        self.fault: str | None = None

    @property
    def state(self) -> RigState:
        if self._activity == "starting" and self._latch != "closing":
            return "starting"
        return self._latch or self._activity

    def enter(self, activity: Activity) -> None:
        if activity != self._activity:
            self._activity = activity
            self._changed()

    def halt(self, latch: Latch, cause: str | None = None) -> None:
        """Make the rig safe, end whatever it was doing, and refuse more."""
        with self._lock:
            is_graver = _GRAVITY[latch] > _GRAVITY[self._latch]
            if is_graver:
                self._latch, self.fault = latch, cause or self.fault
            self._is_stopped |= latch == "stopped"
            self._end_lease(*self._refusal(latch, cause))
        self._stop_devices()
        if latch == "stopped":
            self._save()
        if is_graver:
            (log.error if cause else log.info)(latch, **({"cause": cause} if cause else {}))
            self._changed()

    def clear(self, lease: Lease) -> None:
        """Lift the latch, unless the rig was halted again since the reset was asked for."""
        with self._lock:
            lease.check()
            self._latch = self.fault = None
            self._is_stopped = False
        self._save()
        self._changed()

    def claim(self, client: str, *, resetting: bool = False) -> Lease:
        """Admit one job of a client's, or raise RefusedError. `release` must follow."""
        with self._lock:
            if self.state == "starting":
                raise RefusedError("not_ready", "The daemon is still starting. Try again shortly.")
            if self._latch and (self._latch == "closing" or not resetting):
                raise RefusedError(*self._refusal(self._latch, self.fault))
            if self._lease is None:
                self._lease = Lease(client)
            elif self._lease.client != client:
                raise RefusedError("busy", "Another client is using the rig. Wait, or stop it.")
            self._lease.jobs += 1
            return self._lease

    def release(self, lease: Lease, *, keeps_run: bool) -> None:
        with self._lock:
            lease.jobs -= 1
            if lease is self._lease and not lease.jobs and not keeps_run:
                self._lease = None

    def heard_from(self, client: str) -> None:
        if (lease := self._lease) and lease.client == client:
            lease.heard_at = time.monotonic()

    def cancel(self, client: str) -> None:
        with self._lock:
            if self._lease and self._lease.client == client:
                self._end_lease("interrupted", "Its owner gave it up.")

    def drop_silent_owner(self, timeout: float) -> None:
        with self._lock:
            if self._lease and time.monotonic() - self._lease.heard_at > timeout:
                self._end_lease("interrupted", f"Its owner was silent for {timeout:g} s.")

    def _save(self) -> None:
        with self._saving:  # whoever saves last saves what is true by then
            self._save_stop(self._is_stopped)

    def _end_lease(self, code: ErrorCode, message: str) -> None:
        if self._lease:
            self._lease.ending = (code, message)
        self._lease = None

    @staticmethod
    def _refusal(latch: Latch, cause: str | None) -> tuple[ErrorCode, str]:
        code, message = _REFUSALS[latch]
        return code, message.format(cause=cause)
