"""Listens for browsers."""

import asyncio
import ipaddress
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiohttp import web

from beliefscan.compute.errors import InputError
from beliefscan.daemon.web.app import make_app
from beliefscan.daemon.web.bridge import Bridge
from beliefscan.daemon.web.bus import Bus
from beliefscan.daemon.web.tokens import kept_token, new_token
from beliefscan.protocol import Endpoint


@contextmanager
def serving(
    endpoint: Endpoint,
    host: str = "127.0.0.1",
    port: int = 0,
    certificate: Path | None = None,
    token_file: Path | None = None,
) -> Iterator[str]:
    """Serve the page from other threads, and yield its address, which holds a secret token.

    Args:
        port: 0 takes any free one.
        certificate: A PEM file with a certificate and its key, for HTTPS.
        token_file: Keeps the token for the next time. Without one, it is new.
    """
    check_exposure(host, is_encrypted=certificate is not None)
    tls = _tls(certificate) if certificate else None
    token, bus = kept_token(token_file) if token_file else new_token(), Bus(endpoint)
    bridge = Bridge(bus)
    app = make_app(bridge, token)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        loop = stack.enter_context(_loop_in_thread())
        stack.enter_context(bus.watched(lambda new: loop.call_soon_threadsafe(bridge.pulse, new)))
        runner = asyncio.run_coroutine_threadsafe(_start(app, listener, tls), loop).result()
        stack.callback(lambda: asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result())
        name = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
        name = f"[{name}]" if ":" in name else name
        yield f"{'https' if tls else 'http'}://{name}:{listener.getsockname()[1]}/{token}/"


def check_exposure(host: str, *, is_encrypted: bool) -> None:
    """Refuse to send the token over a network in the clear."""
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        raise InputError(f"--host takes an IP address of this machine, not {host!r}.") from None
    if not (is_loopback or is_encrypted):
        raise InputError(
            f"On {host}, others on the network could read the token and move the rig. "
            "Give a --certificate, or keep to loopback and use an SSH tunnel."
        )


def _tls(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate)
    except ssl.SSLError:
        raise InputError(f"{certificate} must hold a certificate and its key, as PEM.") from None
    return context


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise OSError(f"Cannot listen: {error.strerror}. Check --port and --host.") from None


@contextmanager
def _loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="web")
    thread.start()
    try:
        yield loop
    finally:
        asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None
) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)  # a log would hold the token
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls).start()
    return runner
