"""What a PLC's coils have the daemon do."""

from collections.abc import Callable, Sequence

from beliefscan.daemon.modbus.registers import Order, Outcome, Result
from beliefscan.protocol import Client, Done, RefusedError, commands
from beliefscan.protocol.events import Failed

_WAIT = 0.2

Regions = Sequence[commands.Side | commands.Box]


class FailedError(RefusedError):
    """Work that the daemon had accepted ended badly."""


class Caller:
    """Has work done. `check` is called first and then often, and may raise to give the work up."""

    def __init__(self, client: Client, check: Callable[[], None]) -> None:
        self.client = client
        self._check = check

    def call(self, command: commands.Work) -> Done:
        self._check()
        query = commands.Outcome(of=self.client.request(command).id, wait=_WAIT)
        try:
            while not (ended := self.client.request(query).events):
                self._check()
        except RefusedError as refusal:
            raise FailedError(refusal.code, str(refusal)) from None
        if isinstance(ended[0], Failed):
            raise FailedError(ended[0].error, ended[0].message)
        assert isinstance(ended[0], Done)
        return ended[0]


def run(daemon: Caller, order: Order, exempt: Regions) -> Outcome:
    """Look at the part, and bring the table back to where it is loaded."""
    if order.expected:
        outcome = verify(daemon, order, exempt)
    else:
        [verdict] = daemon.call(commands.Identify()).verdicts
        outcome = Outcome(order, Result.of(verdict.reason), verdict, verdict.number or 0)
    # After these the stages, or their routes, are not to be trusted.
    if outcome.result not in (Result.MOVED, Result.OUTSIDE):
        _return_to_loading(daemon)
    return outcome


def verify(daemon: Caller, order: Order, exempt: Regions) -> Outcome:
    """Whether the part is the one expected, and within its tolerance."""
    entries = daemon.client.request(commands.ListObjects()).objects
    numbers = {entry.name: entry.number for entry in entries}
    name = next((name for name, number in numbers.items() if number == order.expected), None)
    if name is None:
        message = f"No object has the number {order.expected}. See `beliefscan library`."
        raise RefusedError("invalid", message)
    [verdict] = daemon.call(
        commands.Verify(name=name, exempt=list(exempt), fail_fast=True)
    ).verdicts
    if verdict.inspection and (other := verdict.inspection.instead):
        return Outcome(order, Result.WRONG_PART, verdict, numbers.get(other, 0))
    return Outcome(order, Result.of(verdict.reason), verdict, verdict.number or 0)


def reset(daemon: Caller) -> None:
    daemon.call(commands.Reset())


def home(daemon: Caller) -> None:
    daemon.call(commands.Home())
    _return_to_loading(daemon)


def _return_to_loading(daemon: Caller) -> None:
    try:
        if not daemon.client.status().at_loading:
            daemon.call(commands.Move(loading=True))
    except RefusedError as refusal:
        raise FailedError(refusal.code, str(refusal)) from None
