"""The HTTP routes, all under a secret first path segment.

The token is in the path because a cookie would also be sent to every other port of the host.
"""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler, Middleware

from beliefscan.compute.errors import InputError
from beliefscan.daemon.web import uploads
from beliefscan.daemon.web.bridge import Answer, Bridge, Request
from beliefscan.protocol import RefusedError

STATIC = Path(__file__).with_name("static")
MAX_REQUEST_BYTES = 64 * 1024
MAX_OPEN_REQUESTS = 64  # of one page

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"  # no text can ever be assigned as markup
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Addressed(msgspec.Struct):
    id: str = ""


def make_app(bridge: Bridge, token: str) -> web.Application:
    routes = _Routes(bridge)
    app = web.Application(middlewares=[_guard(token)], client_max_size=uploads.MOST_BYTES)
    app.add_routes(
        [
            web.get("/{token}", routes.add_slash),
            web.get("/{token}/", routes.asset),
            web.get("/{token}/socket", routes.socket),
            web.post("/{token}/stop", routes.stop),
            web.post("/{token}/upload", routes.upload),
            web.get("/{token}/{name}", routes.asset),
        ]
    )
    app.on_response_prepare.append(_add_headers)
    app.on_shutdown.append(routes.close_sockets)
    return app


def _guard(token: str) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.rel_url.raw_path.removeprefix("/").partition("/")[0]
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text="Open the whole address that `beliefscan web` printed.")
        return await handler(request)

    return guard


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


class _Routes:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._assets = {path.name: path for path in STATIC.iterdir()}
        self._sockets: set[web.WebSocketResponse] = set()

    async def add_slash(self, request: web.Request) -> web.StreamResponse:
        raise web.HTTPFound(request.path + "/")

    async def asset(self, request: web.Request) -> web.StreamResponse:
        if path := self._assets.get(request.match_info.get("name", "index.html")):
            return web.FileResponse(path)
        raise web.HTTPNotFound

    async def stop(self, _: web.Request) -> web.StreamResponse:
        """All but uploads go by websocket, so a browser has HTTP connections free for this."""
        try:
            await self._bridge.stop()
        except (RefusedError, OSError) as error:
            raise web.HTTPBadGateway(text=str(error)) from None
        return web.Response(status=204)

    async def upload(self, request: web.Request) -> web.StreamResponse:
        name = request.query.get("name", "")
        try:
            uploads.check_file(name, request.content_length or 0)
            upload = await asyncio.to_thread(self._bridge.uploads.add, name, await request.read())
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(body=msgspec.json.encode(upload), content_type="application/json")

    async def socket(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(heartbeat=20, max_msg_size=MAX_REQUEST_BYTES, compress=False)
        await socket.prepare(request)
        self._sockets.add(socket)
        answering: set[asyncio.Task[None]] = set()
        try:
            async for message in socket:
                if message.type != WSMsgType.TEXT or len(answering) >= MAX_OPEN_REQUESTS:
                    break
                task = asyncio.create_task(self._answer(socket, message.data))
                answering.add(task)
                task.add_done_callback(answering.discard)
        finally:
            self._sockets.discard(socket)
            for task in answering:
                task.cancel()
        return socket

    async def close_sockets(self, _: web.Application) -> None:
        await asyncio.gather(*(socket.close() for socket in self._sockets))

    async def _answer(self, socket: web.WebSocketResponse, text: str) -> None:
        id = ""
        try:
            id = msgspec.json.decode(text, type=_Addressed).id
            request: Request = msgspec.json.decode(text, type=Request)
        except (msgspec.DecodeError, RecursionError) as error:
            answer = Answer(id, error=f"Malformed request: {error}")
        else:
            answer = await self._bridge.answer(request)
        with suppress(ConnectionError):
            await socket.send_frame(msgspec.json.encode(answer), WSMsgType.TEXT)
