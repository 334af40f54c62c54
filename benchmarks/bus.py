"""What it costs to commit and publish a view, and to use a journal of 100,000 of them."""

import dataclasses
import itertools
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.recognition import Evidence, Library, accumulate, learn_object, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view, training_scans
from beliefscan.daemon.bus.numbering import EventNumbering
from beliefscan.daemon.bus.publisher import Publisher
from beliefscan.daemon.bus.settings import BusSettings
from beliefscan.daemon.bus.sockets import bind_sockets
from beliefscan.daemon.operations import messages
from beliefscan.daemon.storage.arrays import scan_to_blob
from beliefscan.daemon.storage.journal import Conditions, Entry, Journal
from beliefscan.protocol import Endpoint, codec, events
from benchmarks.daemons import crowd, scratch_state, subscriber
from benchmarks.report import Options, Row

CONDITIONS = Conditions("bench", "default", 0.99, None, None)
JOURNAL_VIEWS, VIEWS_IN_A_RUN = 100_000, 4

Result = tuple[events.View, events.Votes, bytes]


def run(options: Options) -> list[Row]:
    finished = _publishing(_results(options.rng()), options.trials(2000))
    # The belief over view classes is recognition, but it is worked out as the message is made.
    classified = _publishing(_results(options.rng(), has_classes=True), options.trials(2000))
    return [
        finished,
        Row("  counting the work of the belief over view classes", classified.result),
        *_large_journal(options),
    ]


def _results(
    rng: np.random.Generator, has_classes: bool = False, **scanning: float
) -> Callable[[], Result]:
    """Makes what the daemon stores of a view of the lemon, with a new number each time."""
    known = [learn_object(n, training_scans(s, rng)) for n, s in DEMO_OBJECTS.items()]
    library = Library(
        k if has_classes else dataclasses.replace(k, view_classes=None) for k in known
    )
    scan = scan_view(DEMO_OBJECTS["lemon"], rng, **scanning)
    view = observe(scan, library)
    evidence = accumulate(Evidence.start(library), view)
    numbers = itertools.count(1)

    def result() -> Result:
        message = messages.view_message(view, scan, run=1, number=next(numbers))
        return message, messages.votes_message(evidence, run=1), scan_to_blob(scan)

    return result


def _publishing(result: Callable[[], Result], count: int) -> Row:
    """Ours against one INSERT and one send of the same bytes, made beforehand, turn about."""
    with scratch_state() as state, ExitStack() as stack:
        socket = stack.enter_context(bind_sockets(state, BusSettings())).events
        journal = stack.enter_context(closing(Journal(state / "journal.db", create=True)))
        journal.open_run(CONDITIONS, 1, None)
        publisher = Publisher(socket, EventNumbering("bench", False), journal)
        bare = stack.enter_context(
            closing(sqlite3.connect(state / "bare.db", isolation_level=None))
        )
        bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (b)")
        stack.enter_context(crowd(state))
        probe = stack.enter_context(subscriber(Endpoint.at(state).events, "view/"))
        view, votes, scan = result()
        body = codec.encode(view)
        row = body + codec.encode(votes) + scan

        def ours() -> None:
            view, votes, scan = result()
            publisher.record(view, votes, scan=scan)

        def theirs() -> None:
            bare.execute("INSERT INTO t VALUES (?)", [row])
            socket.send_multipart([b"view/", body])

        def latency(send: Callable[[], None]) -> float:
            time.sleep(0.003)  # the crowd finishes reading the last one
            while probe.poll(0):
                probe.recv_multipart()
            return _milliseconds(lambda: (send(), probe.recv_multipart()))

        while not probe.poll(50):
            theirs()
        pairs = [(latency(ours), latency(theirs)) for _ in range(count)]
    mine, floor = (statistics.median(column) for column in zip(*pairs, strict=True))
    text = f"{mine / floor:.2f}x ({mine:.2f} ms against {floor:.2f} ms)"
    return Row("result to subscriber, commit included", text, "2x bare", mine <= 2 * floor)


def _large_journal(options: Options) -> list[Row]:
    views = options.trials(JOURNAL_VIEWS)
    with scratch_state() as state, closing(Journal(state / "journal.db", create=True)) as journal:
        fill_journal(journal, views, options.rng())
        middle = views // VIEWS_IN_A_RUN // 2 + 1
        uses: dict[str, Callable[[], object]] = {
            "start-up": lambda: (journal.counts(), journal.open_runs()),
            "a page of runs": lambda: journal.runs(before=middle, limit=50),
            "all runs": journal.runs,
            "one run": lambda: journal.events_of(middle),
            "100 missed events": lambda: journal.events_after(views),
            "one pruning": lambda: journal.prune(journal.size() - 1),
        }
        return [
            Row(f"journal of {views} views: {name}", f"{_milliseconds(use):.1f} ms")
            for name, use in uses.items()
        ]


def fill_journal(journal: Journal, views: int, rng: np.random.Generator) -> None:
    view, votes, scan = _results(rng, pitch=7.0)()  # sparse, which spares the disk
    numbering = EventNumbering("bench", False)
    for _ in range(views // VIEWS_IN_A_RUN + 1):
        number, entries = journal.open_run(CONDITIONS, 1, None), []
        ending = messages.no_verdict(number, VIEWS_IN_A_RUN, "budget", "")
        views = [replace(view, run=number, view=at + 1) for at in range(VIEWS_IN_A_RUN)]
        totals = [replace(votes, run=number, views=each.view) for each in views]
        for event in [*itertools.chain(*zip(views, totals, strict=True)), ending]:
            stamped = numbering.stamp(event)
            kept = scan if isinstance(event, events.View) else None
            entries.append(Entry(stamped, codec.encode(stamped), kept))
        journal.commit(entries)


def _milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)
