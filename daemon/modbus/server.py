"""The Modbus end: who may connect, and what reads and writes of the four tables do."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

import structlog
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from beliefscan.compute.errors import InputError
from beliefscan.daemon.modbus.registers import INPUT_REGISTERS, Coil, Holding, Order
from beliefscan.daemon.modbus.station import Station

_IDLE_CONNECTION = 600.0  # seconds; a PLC that loses power leaves its connection open
_READ_DISCRETE_INPUTS, _READ_INPUT_REGISTERS = 2, 4
_WRITE_COILS = (5, 15)
_PROTOCOL_ID = slice(2, 4)  # of a frame; zero in Modbus

log = structlog.get_logger()


@dataclass(frozen=True)
class Listening:
    """Modbus has no keys, so beyond loopback the peers must be listed."""

    host: IPv4Address | IPv6Address
    port: int
    peers: Sequence[IPv4Network | IPv6Network] = ()

    def __post_init__(self) -> None:
        if not (self.host.is_loopback or self.peers):
            raise InputError(
                f"Modbus has no keys, so whoever reaches {self.host} could move the rig. "
                "Name the PLC's address with --allow."
            )
        if any(network.prefixlen == 0 for network in self.peers):
            raise InputError("--allow would admit every address. Name the PLC's own.")

    def admits(self, peer: str) -> bool:
        return not self.peers or any(ip_address(peer) in network for network in self.peers)


@asynccontextmanager
async def serving(
    station: Station, listening: Listening, low_word_first: bool = False
) -> AsyncIterator[int]:
    """Yields the port."""
    server = _Server(_device(station, low_word_first), listening)
    if not await server.listen():
        raise OSError(
            f"Cannot listen on {listening.host}, port {listening.port}. Check that the address is "
            "this machine's and that the port is free. One below 1024 needs privileges."
        )
    try:
        assert isinstance(server.transport, asyncio.Server)
        yield server.transport.sockets[0].getsockname()[1]
    finally:
        await server.shutdown()


def _device(station: Station, low_word_first: bool) -> SimDevice:
    """Answers under any unit id. Each request is served whole, on the event loop's one thread."""
    holding = dict.fromkeys(Holding, 0)

    async def on_request(
        function: int,
        _first: int,
        address: int,
        _count: int,
        registers: list[int],
        written: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        values = dict(enumerate(written or [], address))
        if function == _READ_INPUT_REGISTERS:
            registers[:INPUT_REGISTERS] = station.image().registers(low_word_first)
        elif function == _READ_DISCRETE_INPUTS:
            registers[0] = int(station.image().bits)
        elif function in _WRITE_COILS:
            order = Order(holding[Holding.EXPECTED], holding[Holding.PICK])
            station.write({coil: bool(values[coil]) for coil in Coil if coil in values}, order)
        else:
            holding.update({at: values[at] for at in Holding if at in values})
        return None

    def bits() -> list[SimData]:
        return [SimData(0, count=16, values=False, datatype=DataType.BITS)]

    def words(count: int) -> list[SimData]:
        return [SimData(0, count=count, values=0, datatype=DataType.REGISTERS)]

    tables = bits(), bits(), words(len(Holding)), words(INPUT_REGISTERS)
    return SimDevice(0, tables, action=on_request)


class _Server(ModbusTcpServer):
    def __init__(self, device: SimDevice, listening: Listening) -> None:
        address = str(listening.host), listening.port
        super().__init__(device, address=address, max_silence=_IDLE_CONNECTION)
        self.listening = listening
        self.last_refused = ""

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    server: _Server

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        peer = transport.get_extra_info("peername")
        if peer and self.server.listening.admits(peer[0]):
            super().connection_made(transport)
            return
        transport.close()
        if peer and peer[0] != self.server.last_refused:
            self.server.last_refused = peer[0]
            log.warning("refused a peer that --allow does not name", peer=peer[0])

    def callback_data(self, data: bytes, addr: tuple[Any, ...] | None = None) -> int:
        # pymodbus would skip the stray bytes and obey what follows, such as a browser's POST.
        if any(data[_PROTOCOL_ID]):
            self.close()
            return len(data)
        return super().callback_data(data, addr)
