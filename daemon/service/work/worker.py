"""The thread that does the jobs, one at a time, and says how each ended."""

import time
from collections.abc import Callable

import structlog

from beliefscan.compute.errors import InputError
from beliefscan.daemon.bus.refusals import FAULTS, as_refusal
from beliefscan.daemon.service.jobs import Job, JobQueue
from beliefscan.daemon.service.work.context import ClosingError, WorkerContext
from beliefscan.daemon.service.work.handlers import Handlers
from beliefscan.daemon.storage.database import LockedError, StorageError
from beliefscan.protocol.events import Done, ErrorCode, Failed, Reason

TIDY_INTERVAL = 1.0
_MENDABLE = ("invalid", "not_ready", "expired", "busy")
_REASONS: dict[ErrorCode, Reason] = {"stopped": "stopped", "interrupted": "interrupted"}

log = structlog.get_logger()


class Worker:
    """`prepare` is the start-up, which is done first and on the same thread."""

    def __init__(
        self,
        context: WorkerContext,
        jobs: JobQueue,
        prepare: Callable[[], None],
        beat: Callable[[], None],
    ) -> None:
        self._context = context
        self._machine = context.board.machine
        self._jobs = jobs
        self._prepare = prepare
        self._beat = beat
        self._handlers = Handlers(context)
        self._tidied_at = 0.0
        self._library_trouble = ""

    def step(self, timeout: float) -> None:
        if self._machine.state == "starting":
            self._prepare()
        while job := self._jobs.take(timeout):
            self._end_orphaned_run()
            self._do(job)
            self._beat()
        self._end_orphaned_run()
        if self._machine.state == "ready" and time.monotonic() - self._tidied_at > TIDY_INTERVAL:
            self._watch_library()
            self._shrink_journal()
            self._tidied_at = time.monotonic()

    def _do(self, job: Job) -> None:
        outcome: Done | Failed
        try:
            job.lease.check()
            outcome = self._handlers.handle(job.command, job.lease)
        except Exception as error:
            code, message = self._explain(error, job)
            outcome = Failed(id=job.command.id, error=code, message=message)
            log.info("failed", command=type(job.command).__name__, error=code, message=message)
            # A planner may put a bad step right, but nobody is there to mend a run that we drive.
            is_mendable = code in _MENDABLE and self._handlers.planner_drives
            if not is_mendable:
                self._abandon_run(code, message)
        self._machine.release(job.lease, keeps_run=self._handlers.run is not None)
        self._machine.enter("running" if self._handlers.run else "ready")
        self._jobs.finish(job, self._context.publisher.publish(outcome))

    def _explain(self, error: Exception, job: Job) -> tuple[ErrorCode, str]:
        refusal = as_refusal(error)
        if isinstance(error, FAULTS):
            self._context.board.fault(error)
        if job.lease.ending and refusal.code in ("fault", "stopped"):
            return job.lease.ending  # the first cause, which may be a fault or the daemon's end
        return refusal.code, str(refusal)

    def _end_orphaned_run(self) -> None:
        if (run := self._handlers.run) and run.lease.ending:
            self._abandon_run(*run.lease.ending)
            self._machine.enter("ready")

    def _abandon_run(self, code: ErrorCode, message: str) -> None:
        run, self._handlers.run = self._handlers.run, None
        try:
            if run and run.verdict is None:
                run.abandon(_REASONS.get(code, "fault"), message)
        except FAULTS as error:
            self._context.board.fault(error)  # a reset, or the next start, closes the run

    def _watch_library(self) -> None:
        trouble = ""
        try:
            self._context.refresh_library()
        except ClosingError:
            return
        except (InputError, StorageError, LockedError) as error:  # the next run will be told
            if (trouble := str(error)) != self._library_trouble:
                log.warning("cannot read the library", cause=trouble)
        self._library_trouble = trouble

    def _shrink_journal(self) -> None:
        """A journal far over its limit, as after that was lowered, comes down step by step."""
        try:
            self._context.trim_journal()
        except FAULTS as error:
            self._context.board.fault(error)
