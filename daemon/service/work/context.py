"""Everything that work is done with. It belongs to the worker's thread."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.isolation import Background
from beliefscan.compute.planning import Instrument, SparseRaster
from beliefscan.compute.recognition import Library
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.overhang import overhang, overhang_words
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.bus.publisher import Publisher
from beliefscan.daemon.config import Config
from beliefscan.daemon.operations.library_check import instrument_of
from beliefscan.daemon.service.devices import Devices
from beliefscan.daemon.service.notify import notify
from beliefscan.daemon.service.status import StatusBoard
from beliefscan.daemon.storage.database import is_locked
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import Entry, LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.rig import Rig
from beliefscan.protocol.replies import RefusedError

T = TypeVar("T")
Rays = Floats | SparseRaster  # (N, 4) stage positions, or those that the raster comes to want

WORKER_PATIENCE = 300.0  # seconds that one step of learning may take

HELD_LOG = (
    "Another program holds a read of the journal open, so the journal's log grows past any limit. "
    "End that program, or have it read a backup."
)
_HALTED = (
    "The rig has halted where it stood, so the stages were not confirmed: if the part does lie "
    "inside, an axis may be jammed or have lost steps, so run `beliefscan home` after the reset."
)

log = structlog.get_logger()


class ClosingError(RefusedError):
    def __init__(self) -> None:
        super().__init__("interrupted", "The daemon is shutting down.")


@dataclass
class WorkerContext:
    config: Config
    board: StatusBoard
    publisher: Publisher
    journal: Journal
    library_file: LibraryFile
    hardware: Devices | None
    background: Background | None
    beat: Callable[[], None]  # the worker's pulse
    emulated: EmulatedRig | None = None  # for `place` alone
    library: Library = field(default_factory=lambda: Library([]))
    entries: dict[str, Entry] = field(default_factory=dict)  # of `library`
    _library_mark: tuple[int, ...] = ()

    @property
    def devices(self) -> Devices:
        if self.hardware is None:
            raise RefusedError(
                "not_ready",
                "This daemon drives no rig. Describe one under [hardware] in its config (see "
                "`beliefscan init`), start it with --simulate, or submit scans.",
            )
        return self.hardware

    @cached_property
    def instrument(self) -> Instrument:
        """The rig as planning sees it."""
        return instrument_of(self.devices.rig, self.config.scan.pitch)

    @property
    def position(self) -> StagePosition:
        position = self.homed_rig().position
        assert position is not None
        return position

    def homed_rig(self) -> Rig:
        """The rig, for its model and position. Work it only through `on_rig`."""
        if self.devices.position is None:
            message = "The stages' position is not known. Run `beliefscan home`."
            raise RefusedError("not_ready", message)
        return self.devices.rig

    def on_rig(self, call: Callable[[Rig], T]) -> T:
        return self.devices.do(lambda: call(self.devices.rig))

    def measure(self, rays: Rays, report: Callable[[float, float], None]) -> Scan:
        """Scan, calling `report(done, total)`, which may raise to give the scan up."""
        rig = self.devices.rig
        if not isinstance(rays, SparseRaster):
            return self.devices.do(lambda: rig.measure(rays, report))

        def measure_some(stops: Floats) -> Scan:
            return rig.measure(stops, lambda done, total: report(*rays.progress(done / total)))

        return self.devices.do(lambda: rays.cover(measure_some))

    def halt_if_outside(self, scan: Scan) -> str | None:
        """Latch a fault if a scan in the table frame shows that the part crosses the envelope.

        Every route keeps clear of the envelope alone, so none is then known to be safe.
        Returns the fault's words.
        """
        envelope, link = self.instrument.model.envelope, 2 * self.instrument.pitch
        if (point := overhang(scan, envelope, self.devices.rig.error, link)) is None:
            return None
        cause = f"{overhang_words(point, envelope)} {_HALTED}"
        self.board.fault(cause)
        return cause

    def refresh_library(self) -> None:
        """Take up changes to the library's file, whoever made them. Open runs keep their own."""
        path = self.library_file.path
        if is_locked(path) and self._library_mark[1:] == (path.stat().st_ctime_ns,):
            return  # whoever holds it has changed nothing yet
        # A file that was copied from another rig may have the same revision as ours had.
        mark = (self.library_file.revision(), path.stat().st_ctime_ns)
        if mark != self._library_mark:
            with self.board.progress_of("rebuilding the library", self.keep_going) as report:
                snapshot = self.library_file.snapshot(report)
            self.library, self.entries, revision = (
                snapshot.library,
                snapshot.entries,
                snapshot.revision,
            )
            if cause := self.library_file.unsaved:
                log.warning("the rebuilt models are not saved", cause=cause)
            self._library_mark = mark
            self.board.objects, self.board.library_revision = len(self.library.names), revision
            log.info("library loaded", objects=self.board.objects, revision=revision)
            self.board.publish()

    def keep_going(self) -> None:
        """Call often in long work that no client owns. Raises if the daemon is ending."""
        if self.board.machine.state == "closing":
            raise ClosingError
        self.beat()
        if self.board.machine.state == "starting":
            notify(EXTEND_TIMEOUT_USEC=round(WORKER_PATIENCE * 1e6))

    def trim_journal(self) -> None:
        journal, board = self.journal, self.board
        if held := journal.held_log():  # pruning would free nothing, and add to the log
            if not board.journal_warning:
                log.warning(HELD_LOG, journal=str(journal.path))
            board.journal_bytes, board.journal_warning = journal.size() + held, HELD_LOG
        else:
            board.journal_bytes = journal.prune(self.config.journal.limit)
            board.journal_warning = None
