"""What a page may ask over its websocket, and how each request is answered.

A request is a bus command as JSON, or one of those defined here. The page itself fills
in `boot` and `expires`, so the daemon refuses a click that was held up anywhere on the way.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import asdict

from beliefscan.compute.errors import InputError
from beliefscan.daemon.web.bus import Bus, Pulse
from beliefscan.daemon.web.scene import Scene, scene_of
from beliefscan.daemon.web.uploads import Uploads
from beliefscan.protocol import RefusedError, View, commands
from beliefscan.protocol.events import Cloud, ErrorCode
from beliefscan.protocol.replies import Reply


class NextPulse(commands.Query, frozen=True, kw_only=True, tag="next_pulse"):
    """Wait for the next pulse. A page asks for each, so none can pile up and pass for new."""


class GetScene(commands.Query, frozen=True, kw_only=True, tag="get_scene"):
    """Get the scene of the view that has this `cursor`."""

    cursor: commands.Count


class TeachUpload(commands.Teach, frozen=True, kw_only=True, tag="teach_upload"):
    """Teach from a file that was uploaded."""

    upload: str
    units: str


class PlaceUpload(commands.Command, frozen=True, kw_only=True, tag="place_upload"):
    """Lay a file that was uploaded on a simulated table."""

    upload: str
    units: str
    yaw: commands.Number = 0.0
    rest: commands.Count = 0


Request = (
    NextPulse
    | GetScene
    | TeachUpload
    | PlaceUpload
    | commands.Snapshot
    | commands.Fetch
    | commands.Outcome
    | commands.ListObjects
    | commands.ListRevisions
    | commands.ListRuns
    | commands.GetModel
    | commands.Identify
    | commands.Verify
    | commands.Place
    | commands.Teach
    | commands.Amend
    | commands.RollBack
    | commands.Forget
    | commands.Home
    | commands.Reset
    | commands.Cancel
)


class Answer(Struct, frozen=True, omit_defaults=True):
    """Has a `result`, or an `error` for people to read, with its `code` if it was refused."""

    id: str
    result: Reply | Pulse | Scene | None = None
    error: str | None = None
    code: ErrorCode | None = None


class Bridge:
    """Belongs to the event loop's thread."""

    def __init__(self, bus: Bus) -> None:
        self.uploads = Uploads()
        self._bus = bus
        self._pulse = Pulse()
        self._pulsed = asyncio.Event()

    def pulse(self, pulse: Pulse) -> None:
        self._pulse = pulse
        self._pulsed.set()
        self._pulsed.clear()

    async def answer(self, request: Request) -> Answer:
        try:
            match request:
                case NextPulse():
                    await self._pulsed.wait()
                    return Answer(request.id, self._pulse)
                case GetScene():
                    return Answer(request.id, await asyncio.to_thread(self._scene, request.cursor))
                case TeachUpload() | PlaceUpload():
                    return Answer(request.id, await asyncio.to_thread(self._with_mesh, request))
                case _:
                    return Answer(request.id, await asyncio.to_thread(self._bus.ask, request))
        except RefusedError as refusal:
            return Answer(request.id, error=str(refusal), code=refusal.code)
        except (InputError, OSError) as error:
            return Answer(request.id, error=str(error))

    async def stop(self) -> None:
        """Stop the rig from a new thread, since the shared ones may all be waiting for answers."""
        thread = ThreadPoolExecutor(1)
        stopped = thread.submit(self._bus.ask, commands.Stop())
        thread.shutdown(wait=False)
        await asyncio.wrap_future(stopped)

    def _with_mesh(self, request: TeachUpload | PlaceUpload) -> Reply:
        fields = asdict(request)
        triangles = self.uploads.triangles(fields.pop("upload"), fields.pop("units"))
        if isinstance(request, TeachUpload):
            fields["triangles"] = triangles
            return self._bus.ask(commands.Teach(**fields))
        thing = commands.Thing(triangles=triangles, yaw=fields.pop("yaw"), rest=fields.pop("rest"))
        return self._bus.ask(commands.Place(**fields, objects=[thing]))

    def _scene(self, cursor: int) -> Scene:
        view = next(iter(self._bus.ask(commands.Fetch(after=max(cursor - 1, 0))).events), None)
        if not isinstance(view, View):
            raise RefusedError("invalid", f"The journal has no view at cursor {cursor}.")
        try:
            [cloud] = self._bus.ask(commands.GetCloud(run=view.run, view=view.view)).events
        except RefusedError as refusal:
            if refusal.code != "expired":
                raise
            return scene_of(view, None)
        assert isinstance(cloud, Cloud)
        return scene_of(view, cloud)
