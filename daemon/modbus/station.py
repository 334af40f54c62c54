"""The handshake with a PLC: coils come in, and whole images of the registers go out."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

import structlog

from beliefscan.daemon.modbus import cycle
from beliefscan.daemon.modbus.registers import Bits, Coil, Image, Order, Outcome, Result
from beliefscan.protocol import Client, Endpoint, RefusedError, Status
from beliefscan.protocol.events import ErrorCode

POLL = 0.1  # seconds between questions to the daemon
SILENCE = 1.0  # after which it counts as lost. One that has ended is missed at the next question
PATIENCE = 5.0  # of work in hand, which outlasts a shorter silence
_LATCHED = ("stopped", "fault")

Job = Callable[[cycle.Caller], Outcome | None]

log = structlog.get_logger()


class Station:
    """Safe to use from any thread. Only `working` waits for the daemon.

    One thread asks for the status and delivers stops, so that a stop never waits behind the work,
    which another does.
    """

    def __init__(self, endpoint: Endpoint, exempt: cycle.Regions = ()) -> None:
        self._endpoint, self._exempt = endpoint, exempt
        self._lock = threading.Condition()
        self._coils = dict.fromkeys(Coil, False)
        self._jobs: queue.SimpleQueue[tuple[Job, Order | None, int] | None] = queue.SimpleQueue()
        self._unfinished = 0
        self._is_running = self._is_closing = False
        self._stops = self._stops_delivered = 0
        self._status: Status | None = None
        self._asked_at = 0.0
        self._runs = self._heartbeat = 0
        self._error: ErrorCode | None = None
        self._outcome = Outcome(Order())

    @contextmanager
    def working(self) -> Iterator[None]:
        """On leaving, a run in hand ends as interrupted."""
        threads = [threading.Thread(target=loop) for loop in (self._watch, self._work)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._is_closing = True
                self._lock.notify_all()
            self._jobs.put(None)
            for thread in threads:
                thread.join()

    def write(self, coils: Mapping[Coil, bool], order: Order) -> None:
        """Act on each coil that rises, so that writing the same again does nothing more."""
        with self._lock:
            risen = {coil for coil, is_on in coils.items() if is_on and not self._coils[coil]}
            self._coils |= coils
            if Coil.STOP in risen:
                self._stops += 1
                self._lock.notify_all()
            if Coil.RESET in risen:
                self._queue(cycle.reset)
            if Coil.HOME in risen:
                self._queue(cycle.home)
            if Coil.START in risen and not self._is_running:
                self._start(order)

    def image(self) -> Image:
        with self._lock:
            return Image(self._runs, self._bits(), self._heartbeat, self._error, self._outcome)

    @property
    def _is_stopping(self) -> bool:
        return self._coils[Coil.STOP] or self._stops_delivered < self._stops

    def _bits(self) -> Bits:
        is_fresh = time.monotonic() - self._asked_at < SILENCE
        status = self._status if is_fresh else None
        flags = {
            Bits.BUSY: self._unfinished > 0,
            Bits.DONE: self._outcome.result != Result.NONE,
            Bits.START_SEEN: self._coils[Coil.START],
            Bits.FAULT: status is None or status.state == "fault",
        }
        if status:
            is_idle = status.state == "ready" and not self._unfinished
            is_parked = is_idle and status.at_loading
            flags |= {
                Bits.ONLINE: True,
                Bits.READY: is_idle
                and status.homed
                and status.objects > 0
                and not self._is_stopping,
                Bits.BUSY: bool(self._unfinished) or status.state not in ("ready", *_LATCHED),
                Bits.STOPPED: status.state == "stopped",
                Bits.HOMED: status.homed,
                Bits.AT_LOADING: is_parked,
                Bits.PICK_VALID: is_parked and self._is_pickable(status),
                Bits.SIMULATED: status.simulated,
            }
        return Bits(sum(bit for bit, is_set in flags.items() if is_set))

    def _is_pickable(self, status: Status) -> bool:
        """Not after a later run, as from the page, since the part may then be another."""
        verdict = self._outcome.verdict
        is_latest = verdict and (verdict.boot, verdict.cursor) == (status.boot, status.cursor)
        return bool(is_latest and self._outcome.pick and self._outcome.result == Result.IDENTIFIED)

    def _start(self, order: Order) -> None:
        # A run that waited its turn would move the rig when nobody expects it.
        if self._unfinished:
            self._outcome, self._error = Outcome(order, Result.REFUSED), "busy"
            return
        self._outcome, self._is_running = Outcome(order), True
        self._queue(partial(cycle.run, order=order, exempt=self._exempt), order)

    def _queue(self, job: Job, order: Order | None = None) -> None:
        self._unfinished += 1
        self._error = None
        self._jobs.put((job, order, self._stops))

    def _work(self) -> None:
        while queued := self._jobs.get():
            job, order, stops = queued
            outcome, error, result = None, None, Result.REFUSED
            try:
                outcome = self._do(job, stops)
            except RefusedError as refusal:
                log.warning("not done", error=refusal.code, message=str(refusal))
                error = refusal.code
                if isinstance(refusal, cycle.FailedError) and error not in ("invalid", "not_ready"):
                    result = Result.of(error)
            except OSError as trouble:
                log.warning("not done", message=str(trouble))
                error, result = "interrupted", Result.LOST
            except Exception:
                log.exception("defect")
                error, result = "internal", Result.OTHER
            with self._lock:
                self._unfinished -= 1
                self._error = error or self._error
                if order:
                    self._outcome, self._is_running = outcome or Outcome(order, result), False
                    self._runs += self._outcome.result != Result.REFUSED

    def _do(self, job: Job, stops: int) -> Outcome | None:
        """`stops` is how many the PLC had asked for before it asked for this."""

        def check() -> None:
            if self._is_closing:
                raise RefusedError("interrupted", "The Modbus server is ending.")
            if self._coils[Coil.STOP] or self._stops > stops:
                raise RefusedError("stopped", "The PLC has asked for a stop.")

        try:
            client = Client(self._endpoint, topics=(), timeout=PATIENCE)
        except OSError as error:
            raise RefusedError("not_ready", str(error)) from None
        with client:
            try:
                with self._lock:
                    self._lock.wait_for(lambda: self._stops_delivered >= stops, SILENCE)
                return job(cycle.Caller(client, check))
            finally:
                with suppress(OSError, RefusedError):
                    if self._stops > stops and client.status().state not in _LATCHED:
                        client.stop()  # it is still on its way, or a reset has overtaken it
                    self._hear(client)

    def _watch(self) -> None:
        told = None
        while not self._is_closing:
            try:
                with Client(self._endpoint, topics=(), timeout=SILENCE) as client:
                    log.info("the daemon is there")
                    told = None
                    self._follow(client)
            except (OSError, RefusedError) as trouble:
                with self._lock:
                    self._status, self._asked_at = None, time.monotonic()
                if str(trouble) != told:
                    log.warning("no daemon", cause=(told := str(trouble)))
                time.sleep(POLL)

    def _follow(self, client: Client) -> None:
        """A stop is sent until it arrives, and again whenever it is lifted while its coil is on."""
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._stops_delivered < self._stops, POLL)
                stops, status = self._stops, self._status
                is_lifted = status is None or status.state not in _LATCHED
                is_due = self._stops_delivered < stops or (self._coils[Coil.STOP] and is_lifted)
            if is_due:
                client.stop()
            self._hear(client)
            for _ in client.events(0):  # nothing is wanted, but what is not read piles up
                pass
            with self._lock:
                self._stops_delivered = stops
                self._heartbeat += 1
                self._lock.notify_all()
                if self._is_closing:
                    return

    def _hear(self, client: Client) -> None:
        asked_at = time.monotonic()
        status = client.status()
        with self._lock:
            if asked_at > self._asked_at:
                self._status, self._asked_at = status, asked_at
