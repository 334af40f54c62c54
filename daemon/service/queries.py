"""The thread that answers questions from the files, so that the bus never waits on a disk."""

import functools
import queue

import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.daemon.bus.server import Request, refusal
from beliefscan.daemon.operations import messages
from beliefscan.daemon.operations.teaching import takes_underside
from beliefscan.daemon.service.status import StatusBoard
from beliefscan.daemon.storage.arrays import scan_from_blob
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import commands
from beliefscan.protocol.events import View
from beliefscan.protocol.replies import ObjectSummary, RefusedError, Reply

MAX_WAITING = 500
KEPT_MODELS = 8


class Queries:
    def __init__(self, journal: Journal, library_file: LibraryFile, board: StatusBoard) -> None:
        self._journal = journal
        self._library_file = library_file
        self._board = board
        self._requests: queue.Queue[Request] = queue.Queue(MAX_WAITING)
        self._model_message = functools.lru_cache(KEPT_MODELS)(messages.model_message)

    def put(self, request: Request) -> None:
        try:
            self._requests.put_nowait(request)
        except queue.Full:
            raise RefusedError("too_fast", "Too many questions are waiting.") from None

    def step(self, timeout: float) -> None:
        try:
            request = self._requests.get(timeout=timeout)
        except queue.Empty:
            return
        command = request.command
        try:
            reply = self._answer(command)
        except Exception as error:
            reply = refusal(command.id, error)
        request.answer(reply)

    def _answer(self, command: commands.AnyCommand) -> Reply:
        journal, id = self._journal, command.id
        match command:
            case commands.Fetch():
                missed = journal.events_after(command.after, command.boot)
                return Reply(id=id, ok=True, events=missed)
            case commands.Snapshot():
                status = self._board.current()
                if command.run is None:
                    runs = journal.runs(limit=1, poses=True)
                else:
                    runs = [journal.run(command.run)]
                events = [event for run in runs for event in journal.events_of(run.run)]
                events = [event for event in events if event.cursor <= status.cursor]
                return Reply(id=id, ok=True, status=status, runs=runs, events=events)
            case commands.ListRuns():
                runs = journal.runs(command, before=command.before, limit=command.limit, poses=True)
                return Reply(id=id, ok=True, runs=runs)
            case commands.SummarizeRuns():
                return Reply(id=id, ok=True, totals=journal.totals(command))
            case commands.ListObjects():
                entries = list(self._library_file.entries().values())
                objects = msgspec.convert(entries, list[ObjectSummary], from_attributes=True)
                return Reply(id=id, ok=True, objects=objects)
            case commands.ListRevisions():
                return Reply(id=id, ok=True, revisions=self._library_file.history(command.name))
            case commands.GetModel():
                since = None if command.run is None else journal.run(command.run).started
                known = self._library_file.model(command.name, since)
                model = msgspec.structs.replace(
                    self._model_message(known),
                    takes_underside=takes_underside(self._library_file, known.name),
                )
                return Reply(id=id, ok=True, model=model)
            case commands.GetCloud(run=run, view=number):
                for event in journal.events_of(run):
                    if isinstance(event, View) and event.view == number:
                        scan = scan_from_blob(journal.scan(event))
                        cloud = messages.cloud_message(scan, run=run, number=number)
                        return Reply(id=id, ok=True, events=[cloud])
                raise InputError(f"The journal has no view {number} of run {run}.")
        raise AssertionError(f"{type(command).__name__} is no question for the files")
