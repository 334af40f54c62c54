"""Accepted commands, from their acknowledgement to their done or failed event."""

import queue
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from beliefscan.daemon.bus.server import Request
from beliefscan.daemon.service.state import Lease, StateMachine
from beliefscan.protocol.commands import MAX_LIFETIME, Command, Outcome, Reset, Work
from beliefscan.protocol.events import Done, Failed
from beliefscan.protocol.replies import RefusedError, Reply

MAX_QUEUED = 200
KEPT_OUTCOMES = 2 * MAX_QUEUED
MAX_WAITING = 1000

Key = tuple[str, str]  # client, command id


@dataclass(frozen=True, eq=False)
class Job:
    command: Work
    size: int
    lease: Lease


class JobQueue:
    """Admits work on the bus's thread and hands it to the worker's."""

    def __init__(self, machine: StateMachine, boot: str, byte_limit: int) -> None:
        self._machine = machine
        self._boot = boot
        self._byte_limit = byte_limit
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._unfinished: dict[Key, int] = {}  # sizes
        self._accepted: OrderedDict[Key, float] = OrderedDict()  # expiries
        self._outcomes: OrderedDict[Key, Done | Failed] = OrderedDict()
        self._waiting: list[tuple[float, Key, Request]] = []

    def admit(self, command: Work, size: int) -> None:
        """Queue the command unless it is a retry. Raises RefusedError."""
        key, now = (command.client, command.id), time.time()
        with self._lock:
            while self._accepted and next(iter(self._accepted.values())) < now:
                self._accepted.popitem(last=False)
            if key in self._accepted or key in self._unfinished or key in self._outcomes:
                return
            self._check_envelope(command, now)
            if len(self._unfinished) >= MAX_QUEUED:
                raise RefusedError("busy", f"{MAX_QUEUED} commands are waiting. Let some finish.")
            if sum(self._unfinished.values()) + size > self._byte_limit:
                raise RefusedError("busy", "More data would be waiting than bus.queue_mb allows.")
            lease = self._machine.claim(command.client, resetting=isinstance(command, Reset))
            self._accepted[key] = command.expires
            self._unfinished[key] = size
        self._queue.put(Job(command, size, lease))

    def take(self, timeout: float) -> Job | None:
        try:
            return self._queue.get(timeout=timeout)
        except queue.Empty:
            return None

    def finish(self, job: Job, outcome: Done | Failed) -> None:
        key = (job.command.client, job.command.id)
        with self._lock:
            del self._unfinished[key]
            self._outcomes[key] = outcome
            if len(self._outcomes) > KEPT_OUTCOMES:
                self._outcomes.popitem(last=False)
        self.answer_waiting()

    def await_outcome(self, query: Outcome, request: Request) -> None:
        key = (query.client, query.of)
        with self._lock:
            if key not in self._unfinished and key not in self._outcomes:
                raise RefusedError(
                    "interrupted",
                    "The daemon knows of no such command from this client: it has restarted "
                    "since, or the command ended long ago.",
                )
            if len(self._waiting) >= MAX_WAITING:
                raise RefusedError("too_fast", "Too many clients are waiting for outcomes.")
            self._waiting.append((time.monotonic() + query.wait, key, request))
        self.answer_waiting()

    def answer_waiting(self) -> None:
        """Answer those whose command has ended, or who will wait no longer."""
        with self._lock:
            waiting, self._waiting = self._waiting, []
            for deadline, key, request in waiting:
                outcome = self._outcomes.get(key)
                if outcome is None and time.monotonic() < deadline:
                    self._waiting.append((deadline, key, request))
                else:
                    reply = Reply(
                        id=request.command.id, ok=True, events=[outcome] if outcome else []
                    )
                    request.answer(reply)

    def _check_envelope(self, command: Command, now: float) -> None:
        if not (command.id and command.client and command.boot and command.expires):
            raise RefusedError(
                "invalid", "This command needs `id`, `client`, `boot` and `expires`."
            )
        if command.boot != self._boot:
            raise RefusedError("expired", "The daemon has restarted since this command was made.")
        if command.expires < now:
            raise RefusedError("expired", f"The command expired {now - command.expires:.1f} s ago.")
        if command.expires > now + MAX_LIFETIME:
            raise RefusedError(
                "invalid",
                f"`expires` must be at most {MAX_LIFETIME:g} s after the status's `time`.",
            )
