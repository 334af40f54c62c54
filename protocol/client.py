"""The client that planners use."""

from __future__ import annotations

import contextlib
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from beliefscan.protocol import commands
from beliefscan.protocol.channel import CommandChannel
from beliefscan.protocol.endpoint import Endpoint, NoDaemonError
from beliefscan.protocol.events import AnyEvent, Classification, Done, Failed, Status, Verdict
from beliefscan.protocol.replies import RefusedError, Reply
from beliefscan.protocol.state_folders import default_state
from beliefscan.protocol.subscription import Subscription

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

USUAL_TOPICS = ("view", "votes", "verdict", "advice", "status")
_NEEDED_TOPICS = ("view", "votes", "verdict", "status", "done", "failed")
PING_INTERVAL = 0.5


class Client:
    """Commands one daemon and hears it. Use each client from one thread at a time.

        with Client() as rig:
            print(rig.identify().object)

    Args:
        where: A daemon's state folder, a key file from `beliefscan keys add`, or an `Endpoint`.
        topics: What `events` and `follow` yield; "cloud", "done" and "failed" may be added.
        after: The `cursor` of the last event that an earlier client dealt with, to go on from
            there. By default events start now.
        boot: That event's `boot`, by which any other journal than that event's is noticed.
        wait: Seconds to wait for a daemon that is not up yet.
        timeout: Seconds to wait for each reply.

    Raises:
        NoDaemonError: From any method but `events`, when the daemon does not answer.
        RefusedError: When it refuses a command, or the work fails.
    """

    def __init__(
        self,
        where: Path | str | Endpoint | None = None,
        *,
        topics: Iterable[str] = USUAL_TOPICS,
        after: int | None = None,
        boot: str = "",
        wait: float = 0.0,
        timeout: float = 5.0,
    ) -> None:
        self._endpoint = _locate(where)
        self._topics = {topic.rstrip("/") + "/" for topic in topics}
        self._name = secrets.token_hex(16)
        self._timeout = timeout
        self._keeper: threading.Thread | None = None
        self._closed = threading.Event()
        weakref.finalize(self, self._closed.set)
        with contextlib.ExitStack() as stack:
            self._channel = CommandChannel(self._endpoint, self._name, timeout)
            stack.callback(self._channel.close)
            start = self._greet(wait)
            wanted = self._topics | {f"{topic}/" for topic in _NEEDED_TOPICS}
            if after is not None and (after < 0 or (after > start.cursor and not boot)):
                message = f"The daemon's journal ends at cursor {start.cursor}, not at {after}."
                raise RefusedError("expired", message)
            self._subscription = Subscription(self._endpoint, self._channel, wanted, start)
            stack.callback(self._subscription.close)
            if after is not None:
                self._subscription.cursor, self._subscription.boot = after, boot
                self._subscription.expect(start)
            self._sockets = stack.pop_all()

    def events(self, timeout: float | None = None) -> Iterator[AnyEvent]:
        """Yield events, for `timeout` seconds or for ever, through any restart of the daemon.

        Each view, votes and verdict comes once and in order, however slowly they are read. If
        some were pruned first, or the journal was restored, this raises RefusedError("expired");
        call it again to go on.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        while event := self._subscription.next(deadline and max(0, deadline - time.monotonic())):
            if event.topic() in self._topics:
                yield event

    def request(self, command: commands.Command) -> Reply:
        """Send a command and return as soon as it is accepted. The reply's `id` is its id."""
        if not isinstance(command, commands.Work):
            return self._channel.request(command)
        if time.monotonic() - self._heard_at > PING_INTERVAL:
            self.status()
        self._keep_pinging()
        command = replace(command, boot=self._status.boot)
        lifetime, offset = min(self._timeout, commands.MAX_LIFETIME / 2), self._clock_offset()
        try:
            return self._send_expiring(command, lifetime)
        except RefusedError as refusal:
            if refusal.code not in ("expired", "invalid") or self.status().boot != command.boot:
                raise
            if abs(self._clock_offset() - offset) < lifetime / 2:
                raise
        return self._send_expiring(command, lifetime)  # it was not late: the daemon's clock was set

    def call(self, command: commands.Work) -> Done:
        """Send a command and wait for its work to end. Events meanwhile are kept for `events`."""
        id = self.request(command).id
        while not (ended := self._outcome(id, wait=1.0)):
            pass
        return _success(ended)

    def follow(self, command: commands.Work) -> Iterator[AnyEvent]:
        """Send a command and yield events until its work ends. The last is its done event."""
        id = self.request(command).id
        while True:
            event = self._subscription.next(timeout=PING_INTERVAL)
            if isinstance(event, Done | Failed) and event.id == id:
                yield _success(event)
                return
            if event and event.topic() in self._topics:
                yield event
            if (event is None or isinstance(event, Status)) and (ended := self._outcome(id)):
                self._subscription.expect(ended)  # in case its publication passed us by

    def status(self) -> Status:
        status = self._channel.request(commands.Ping()).status
        assert status is not None
        self._status, self._heard_at = status, time.monotonic()
        return status

    def wait_until_started(self, show: Callable[[Status], None] = lambda _: None) -> Status:
        """Wait while the daemon is still warming up, passing each status to `show`."""
        while (status := self.status()).state == "starting":
            show(status)
            time.sleep(0.05)
        return status

    def identify(self, **options: Any) -> Verdict:
        """Have the daemon find out what is on the table. Options are those of `Identify`."""
        self.wait_until_started()
        return self.call(commands.Identify(**options)).verdicts[0]

    def start(self, **options: Any) -> Done:
        """Open a run to drive oneself. Options are those of `Start`."""
        self.wait_until_started()
        return self.call(commands.Start(**options))

    def move(self, **position: float) -> Done:
        """Move any of `turn`, `tilt`, `x` and `y` to a position, in degrees and millimetres."""
        axes: Any = position
        return self.call(commands.Move(position=axes))

    def scan(self, **options: Any) -> Done:
        """Measure a view. The result has its `view`, the `votes` so far and any `advice`."""
        return self.call(commands.Scan(**options))

    def submit(self, points: ArrayLike, *, scene: bool = False, **rays: Any) -> Done:
        """Add a view of one's own: (N, 3) millimetres. See `points.pack_scan` for `rays`."""
        from beliefscan.protocol.points import pack_scan  # NumPy is slow to import

        return self.call(commands.Submit(scan=pack_scan(points, **rays), scene=scene))

    def classify(
        self, name: str, *, image: bytes | None = None, scan: commands.Points | None = None
    ) -> Classification:
        """Which side of that object shows in an image file's bytes, or in a `points.pack_scan`."""
        found = self.call(commands.Classify(name=name, image=image, scan=scan)).classification
        assert found is not None
        return found

    def finish(self) -> Verdict:
        return self.call(commands.Finish()).verdicts[0]

    def stop(self) -> None:
        self.request(commands.Stop())

    def close(self) -> None:
        """Leave. A run that this client still owns ends as interrupted."""
        self._closed.set()
        if self._keeper:
            self._keeper.join()
            self._keeper = None
            with contextlib.suppress(NoDaemonError, RefusedError):
                self._endpoint.check_listening()
                self._channel.request(commands.Cancel())
        self._sockets.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _clock_offset(self) -> float:
        """From our monotonic clock to the daemon's Unix time."""
        return self._status.time - self._heard_at

    def _send_expiring(self, command: commands.Command, lifetime: float) -> Reply:
        expires = time.monotonic() + self._clock_offset() + lifetime
        return self._channel.request(replace(command, expires=expires))

    def _greet(self, wait: float) -> Status:
        deadline = time.monotonic() + wait
        while True:
            try:
                self._endpoint.check_listening()
                return self.status()
            except NoDaemonError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.02)

    def _outcome(self, id: str, wait: float = 0.0) -> Done | Failed | None:
        events = self._channel.request(commands.Outcome(of=id, wait=wait)).events
        return next((event for event in events if isinstance(event, Done | Failed)), None)

    def _keep_pinging(self) -> None:
        if self._keeper is None:
            arguments = (self._endpoint, self._name, self._closed)
            self._keeper = threading.Thread(target=_ping_until, args=arguments, daemon=True)
            self._keeper.start()


def _ping_until(endpoint: Endpoint, name: str, closed: threading.Event) -> None:
    """Tell the daemon that we live, however long the planner thinks between commands."""
    with contextlib.closing(CommandChannel(endpoint, name, PING_INTERVAL)) as channel:
        while not closed.wait(PING_INTERVAL):
            with contextlib.suppress(NoDaemonError, RefusedError):
                channel.request(commands.Ping())


def _locate(where: Path | str | Endpoint | None) -> Endpoint:
    if isinstance(where, Endpoint):
        return where
    return Endpoint.at(default_state() if where is None else Path(where).expanduser())


def _success(ended: Done | Failed) -> Done:
    if isinstance(ended, Failed):
        raise RefusedError(ended.error, ended.message)
    return ended
