"""Logging, to stderr, so that stdout holds only results. Nobody who logs waits for the reader."""

import functools
import logging
import os
import queue
import select
import threading
import warnings
from contextlib import suppress
from typing import Literal

import structlog
from msgspec import Struct
from structlog.typing import Processor

Level = Literal["debug", "info", "warning", "error", "critical"]

STDERR = 2
MAX_WAITING_LINES = 1000
MAX_LINE = 20_000
LAST_WORDS_PATIENCE = 1.0  # seconds, at exit


class LogSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The [log] table of the config."""

    level: Level = "info"
    format: Literal["text", "json"] = "text"


class BackgroundHandler(logging.Handler):
    """Writes from a thread of its own, and drops the lines that would have to wait too long."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(MAX_WAITING_LINES)
        self._dropped = 0
        threading.Thread(target=self._write_lines, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._lines.put_nowait(self.format(record)[:MAX_LINE])
        except queue.Full:
            self._dropped += 1

    def flush(self) -> None:
        written = threading.Event()
        with suppress(queue.Full):
            self._lines.put_nowait(written)
            written.wait(LAST_WORDS_PATIENCE)

    def _write_lines(self) -> None:
        reported = 0
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            with suppress(OSError):  # a full disk, or a reader that has gone
                _write(f"{line}\n".encode(errors="backslashreplace"))
            if (dropped := self._dropped) > reported and self._lines.empty():
                structlog.get_logger().warning("the log was not read", lost=dropped - reported)
                reported = dropped


def _write(data: bytes) -> None:
    """Not through `sys.stderr`, whose lock would be held for as long as the reader keeps us."""
    room = select.poll()
    room.register(STDERR, select.POLLOUT)
    while data:
        room.poll()
        data = data[os.write(STDERR, data) :]


_handler = functools.cache(BackgroundHandler)


def set_up_logging(settings: LogSettings) -> None:
    processors: list[Processor] = [structlog.processors.add_log_level]
    if settings.format == "json" or "JOURNAL_STREAM" not in os.environ:  # journald has a clock
        processors.append(structlog.processors.TimeStamper(fmt="iso"))
    if settings.format == "json":
        processors += [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    else:
        processors.append(
            structlog.dev.ConsoleRenderer(
                colors=os.isatty(STDERR),
                repr_native_str=True,  # quotes the control characters in clients' text
                exception_formatter=structlog.dev.plain_traceback,
            )
        )
    logger = logging.Logger("beliefscan")
    logger.addHandler(_handler())
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=lambda *_: logger,
    )
    # Libraries would otherwise write to stderr themselves, from whichever thread called them.
    logging.lastResort = _LibraryHandler(logging.WARNING)
    warnings.showwarning = _log_warning


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning(self.format(record), library=record.name)


def _log_warning(message: object, category: type[Warning], *place: object, **_: object) -> None:
    where = ":".join(map(str, place[:2]))
    structlog.get_logger().warning(str(message), category=category.__name__, at=where)
