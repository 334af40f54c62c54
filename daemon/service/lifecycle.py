"""Puts the daemon together, and takes it apart in the reverse order."""

import contextlib
import queue
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

import structlog
from msgspec.structs import replace

from beliefscan.daemon.bus.numbering import EventNumbering
from beliefscan.daemon.bus.publisher import Publisher
from beliefscan.daemon.bus.revocation import Revocation
from beliefscan.daemon.bus.server import CommandServer, Request
from beliefscan.daemon.bus.sockets import bind_sockets
from beliefscan.daemon.config import Config
from beliefscan.daemon.operations.robot import loading_position
from beliefscan.daemon.operations.scenes import read_background
from beliefscan.daemon.service.devices import Devices, PulsingClock
from beliefscan.daemon.service.jobs import JobQueue
from beliefscan.daemon.service.notify import notify
from beliefscan.daemon.service.queries import Queries
from beliefscan.daemon.service.status import StatusBoard
from beliefscan.daemon.service.stop_file import StopFile
from beliefscan.daemon.service.threads import WAIT, Loop, Pulse
from beliefscan.daemon.service.work.context import WORKER_PATIENCE, WorkerContext
from beliefscan.daemon.service.work.startup import start_up
from beliefscan.daemon.service.work.worker import Worker
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE, hold
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.links.clock import Clock, SystemClock
from beliefscan.drivers.rig import Rig
from beliefscan.protocol import commands
from beliefscan.protocol.replies import Reply

HEARTBEAT = 1.0
# Seconds without progress after which a thread counts as hung.
PATIENCE = 20.0

log = structlog.get_logger()


class Service:
    """A running daemon. It answers at once, and is `starting` until its kernels are warm.

    Args:
        emulated: Stands in for the config's hardware.
    """

    def __init__(self, config: Config, state: Path, emulated: EmulatedRig | None = None) -> None:
        self.loops: list[Loop] = []
        self._config = replace(config, hardware=emulated.settings) if emulated else config
        self._revocation: Revocation | None = None
        self._beat_at = 0.0
        self.stalled: list[str] = []
        with ExitStack() as self._stack:
            self._assemble(state, emulated)
            self._stack = self._stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        notify(STOPPING=1)
        self._stack.close()

    def wait(self, endings: queue.SimpleQueue[int]) -> None:
        """Serve until a signal's number is put in `endings`. Raises whatever kills a thread."""
        while True:
            for loop in self.loops:
                if loop.error:
                    raise loop.error
            with contextlib.suppress(queue.Empty):
                endings.get(timeout=WAIT)
                return

    def _assemble(self, state: Path, emulated: EmulatedRig | None) -> None:
        config, enter, simulated = self._config, self._stack.enter_context, emulated is not None
        background = read_background(config.scene) if config.scene else None
        enter(hold(state))
        journal = self.journal = enter(closing(Journal(state / JOURNAL_FILE, create=True)))
        journal.claim_for(simulated=simulated)
        library_file = LibraryFile(state / LIBRARY_FILE, create=True)
        sockets = enter(bind_sockets(state, config.bus))
        numbering = EventNumbering(config.name, simulated, journal.counts())
        numbering.cursor = journal.begin_boot(numbering.boot)
        reader = enter(closing(Journal(state / JOURNAL_FILE)))
        publisher = Publisher(sockets.events, numbering, journal)
        if sockets.keys and sockets.keyed_events:
            self._revocation = Revocation(sockets.keys, publisher, sockets.keyed_events)

        working, driving = Pulse(WORKER_PATIENCE), Pulse(PATIENCE)
        devices = self._devices(emulated.clock if emulated else SystemClock(), working, driving)
        stop_file = enter(closing(StopFile(state)))
        self.board = StatusBoard(publisher, devices, config.journal.limit, stop_file.save)
        self.board.loading = loading_position(config)
        if stop_file.was_stopped:
            self.board.machine.halt("stopped")
        self._jobs = JobQueue(self.board.machine, numbering.boot, round(config.bus.queue_mb * 1e6))
        self._queries = Queries(reader, library_file, self.board)
        self._server = CommandServer(sockets, config.bus.commands_per_second, self._handle)
        context = WorkerContext(
            config, self.board, publisher, journal, library_file, devices, background, working.beat
        )
        context.emulated = emulated
        worker = Worker(context, self._jobs, partial(start_up, context, simulated), working.beat)

        self._stack.callback(self._server.close)
        self._spawn("latch", stop_file.step, Pulse(WORKER_PATIENCE))
        self._spawn("bus", self._server.step, Pulse(PATIENCE))
        self._spawn("queries", self._queries.step, Pulse(PATIENCE))
        self._spawn("heartbeat", self._tick, Pulse(PATIENCE))
        if devices:
            self._stack.callback(devices.rig.close)
            self._spawn("devices", devices.step, driving)
        self._spawn("worker", worker.step, working)
        self._stack.callback(self.board.machine.halt, "closing")

    def _devices(self, clock: Clock, working: Pulse, driving: Pulse) -> Devices | None:
        if self._config.hardware is None:
            return None
        rig = Rig(self._config.hardware, PulsingClock(clock, driving))
        return Devices(rig, working, on_fault=lambda error: self.board.fault(error))

    def _spawn(self, name: str, step: Callable[[float], None], pulse: Pulse) -> None:
        self.loops.append(self._stack.enter_context(closing(Loop(name, step, pulse))))

    def _handle(self, request: Request) -> None:
        """On the bus's thread, so nothing here may wait."""
        command, machine = request.command, self.board.machine
        machine.heard_from(command.client)
        match command:
            case commands.Stop():
                machine.halt("stopped")
            case commands.Cancel():
                machine.cancel(command.client)
            case commands.Ping():
                return request.answer(Reply(id=command.id, ok=True, status=self.board.current()))
            case commands.Outcome():
                return self._jobs.await_outcome(command, request)
            case commands.Query():
                return self._queries.put(request)
            case _:
                self._jobs.admit(command, request.size)
        return request.answer(Reply(id=command.id, ok=True))

    def _tick(self, timeout: float) -> None:
        time.sleep(timeout)
        if self._revocation:
            self._revocation.enforce()
        self._jobs.answer_waiting()
        self.board.machine.drop_silent_owner(self._config.bus.owner_timeout)
        if time.monotonic() - self._beat_at < HEARTBEAT - timeout / 2:
            return
        self._beat_at = time.monotonic()
        self.board.counters["refused"] = self._server.refused
        self.board.publish()
        stalled = [loop.name for loop in self.loops if loop.error or loop.pulse.is_stalled]
        if not stalled:
            notify(WATCHDOG=1)
        elif stalled != self.stalled:
            log.error("no progress, so the watchdog goes unfed", threads=stalled)
        self.stalled = stalled
