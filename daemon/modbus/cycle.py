"""What a PLC's coils have the daemon do."""

from collections.abc import Callable

from beliefscan.daemon.modbus.registers import Order, Outcome, Result
from beliefscan.protocol import Client, Done, RefusedError, commands
from beliefscan.protocol.events import Failed

_WAIT = 0.2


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


def run(daemon: Caller, order: Order) -> Outcome:
    """Look at the part, and bring the table back to where it is loaded."""
    if order.expected:
        outcome = verify(daemon, order, _name_of(daemon, order.expected))
    else:
        [verdict] = daemon.call(commands.Identify()).verdicts
        outcome = Outcome(order, Result.of(verdict.reason), verdict)
    if outcome.result != Result.MOVED:  # after which the stages are not to be trusted
        _return_to_loading(daemon)
    return outcome


def verify(daemon: Caller, order: Order, name: str) -> Outcome:
    """Whether the part is the one expected, which has this name."""
    [verdict] = daemon.call(commands.Identify()).verdicts
    is_another = verdict.object is not None and verdict.number != order.expected
    return Outcome(order, Result.WRONG_PART if is_another else Result.of(verdict.reason), verdict)


def reset(daemon: Caller) -> None:
    daemon.call(commands.Reset())


def home(daemon: Caller) -> None:
    daemon.call(commands.Home())
    _return_to_loading(daemon)


def _name_of(daemon: Caller, number: int) -> str:
    for entry in daemon.client.request(commands.ListObjects()).objects:
        if entry.number == number:
            return entry.name
    raise RefusedError("invalid", f"No object has the number {number}. See `beliefscan library`.")


def _return_to_loading(daemon: Caller) -> None:
    try:
        if not daemon.client.status().at_loading:
            daemon.call(commands.Move(loading=True))
    except RefusedError as refusal:
        raise FailedError(refusal.code, str(refusal)) from None
