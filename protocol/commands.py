"""What a client may ask of a daemon. A field that is not listed here is refused as a slip."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from beliefscan.protocol.events import VERSION, Reason

MAX_COMMAND_BYTES = 32 * 2**20  # 2.7 million points
MAX_VIEWS = 1000  # in one run
MAX_LIFETIME = 60.0  # seconds from now to a command's expiry
MAX_OBJECT_NUMBER = 65_535  # one register of a PLC
MAX_PICKS = 32  # of one object

if TYPE_CHECKING:
    Bulk = bytes | memoryview
else:
    Bulk = memoryview  # decoded without a copy, which would hold up a stop

# Both bounds are needed: NaN passes an unbounded float, and infinity a single bound.
Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
Length = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
UnixTime = Annotated[float, Meta(ge=0, le=1e11)]  # which refuses milliseconds
Triple = tuple[Number, Number, Number]
Priors = Annotated[dict[Name, Annotated[float, Meta(ge=0, le=1e9)]], Meta(max_length=100_000)]
Method = Literal["default", "thesis"]
Plan = Literal["auto", "fixed"]
Side = Literal["underside", "-x", "+x", "-y", "+y", "-z", "+z"]


class Placement(Struct, frozen=True, forbid_unknown_fields=True):
    """A rigid motion: `rotation @ point + translation`."""

    rotation: tuple[Triple, Triple, Triple]
    translation: Triple

    def __post_init__(self) -> None:
        x, y, z = self.rotation
        crossed = [x[i - 2] * y[i - 1] - x[i - 1] * y[i - 2] for i in range(3)]
        slips = [math.hypot(*row) - 1 for row in self.rotation] + [math.dist(crossed, z)]
        slips.append(sum(a * b for a, b in zip(x, y, strict=True)))
        if max(map(abs, slips)) > 1e-3:
            raise ValueError("`rotation` must be a rotation: orthonormal and right-handed")


class Orientation(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a robot's tool is turned, in one of the ways that robots show it.

    Attributes:
        quaternion: w, x, y, z, as ABB's.
        fanuc: W, P, R about the fixed x, y and z; also Yaskawa's.
        kuka: A, B, C about z and the moved y and x.
        staubli: About x and the moved y and z.
        kawasaki: O, A, T about z and the moved y and z.
        ur: A rotation vector, and the only one in radians.
    """

    quaternion: tuple[Number, Number, Number, Number] | None = None
    fanuc: Triple | None = None
    kuka: Triple | None = None
    staubli: Triple | None = None
    kawasaki: Triple | None = None
    ur: Triple | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in self.__struct_fields__) != 1:
            raise ValueError(f"give one of {', '.join(self.__struct_fields__)}")
        if self.quaternion and abs(math.hypot(*self.quaternion) - 1) > 1e-2:
            raise ValueError("`quaternion` must have length 1")

    @property
    def stated(self) -> tuple[str, tuple[float, ...]]:
        """The field that is given, and its numbers."""
        name = next(name for name in self.__struct_fields__ if getattr(self, name))
        return name, getattr(self, name)


class SensorErrors(Struct, frozen=True, forbid_unknown_fields=True):
    """How a sensor errs.

    Attributes:
        noise: The standard deviation, along the ray, of what differs from one ray to the next.
        smooth_error: That of what neighbouring rays share.
        max_slant: Degrees between a ray and the surface's normal, up to which readings are sure.
    """

    noise: Annotated[float, Meta(gt=0, le=1000)]
    smooth_error: Annotated[float, Meta(ge=0, le=1000)]
    max_slant: Annotated[float, Meta(gt=0, le=90)] = 70.0


class Points(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A scan from a sensor that the daemon does not drive. See `protocol.points` for the bytes.

    Attributes:
        points: The hits. Rows with NaN are dropped.
        origin: The sensor's position, or
        direction: the way that its parallel rays run.
        clear: Far ends of rays that met nothing.
        invalid: A point on each ray that shows nothing either way.
        noise: Standard deviation along the ray, if known.
        to_table: From the frame of these points to one in which the object stands still.
        sensor: By default the daemon's stored one; with neither, it is estimated.
    """

    points: Bulk
    origin: Triple | None = None
    direction: Triple | None = None
    clear: Bulk | None = None
    invalid: Bulk | None = None
    noise: Length | None = None
    to_table: Placement | None = None
    sensor: SensorErrors | None = None


class Thing(Struct, frozen=True, forbid_unknown_fields=True):
    """Something to lay on a simulated table: by `name`, or as a mesh.

    Attributes:
        name: A demo object, or one of the library's.
        triangles: Three corners for each, packed as points.
        at: Where its middle goes on the table. Those with none form a row across the middle.
        rest: 0 for the way up that it was drawn; from 1, its resting poses, likeliest first.
    """

    name: Name | None = None
    triangles: Bulk | None = None
    at: tuple[Number, Number] | None = None
    yaw: Number = 0.0
    rest: Count = 0

    def __post_init__(self) -> None:
        if (self.name is None) == (self.triangles is None):
            raise ValueError("give one of `name` and `triangles`")


class Box(Struct, frozen=True, forbid_unknown_fields=True):
    """Two opposite corners, in an object's own frame."""

    low: Triple
    high: Triple


class Command(Struct, frozen=True, kw_only=True, tag_field="type", forbid_unknown_fields=True):
    """The envelope, which `Client` fills in.

    Attributes:
        id: Unique to this command. A retry repeats it, and so is not done twice.
        client: Unique to the sender, and known to it alone; says who owns a run.
        boot: The daemon's present `boot`, so that nothing sent before a restart acts after it.
        expires: Unix time, by the daemon's clock, after which the command is refused.
    """

    v: int = VERSION
    id: Annotated[str, Meta(max_length=64)] = ""
    client: Annotated[str, Meta(max_length=64)] = ""
    boot: Annotated[str, Meta(max_length=64)] = ""
    expires: Annotated[float, Meta(ge=0, le=1e12)] = 0.0


class Query(Command, frozen=True, kw_only=True):
    """Changes nothing, so it needs no `boot` or `expires`, and watch-only keys may send it."""


class Ping(Query, frozen=True, kw_only=True, tag="ping"):
    """Get the status. Like any command, it tells the daemon that a run's owner is still there."""


class Snapshot(Query, frozen=True, kw_only=True, tag="snapshot"):
    """Get the status, and the events of a run: by default the latest."""

    run: Count | None = None


class Fetch(Query, frozen=True, kw_only=True, tag="fetch"):
    """Get the next batch of views, votes and verdicts after a cursor.

    With the `boot` in which that cursor was heard, a restored or replaced journal is noticed.
    """

    after: Count


class Outcome(Query, frozen=True, kw_only=True, tag="outcome"):
    """Get the done or failed event of an earlier command, waiting up to `wait` seconds for it."""

    of: Name
    wait: Annotated[float, Meta(ge=0, le=5)] = 0.0


class ListObjects(Query, frozen=True, kw_only=True, tag="list_objects"):
    """List the library."""


class ListRevisions(Query, frozen=True, kw_only=True, tag="list_revisions"):
    """List what an object has been, oldest first."""

    name: Name


class GetModel(Query, frozen=True, kw_only=True, tag="get_model"):
    """Get an object's size and surface. With `run`, refused if that run knew another surface."""

    name: Name
    run: Count | None = None


class RunFilter(Query, frozen=True, kw_only=True):
    """Chooses the runs that meet all that is given.

    Attributes:
        since: Unix time at or after which they began.
        until: Unix time before which they began.
        reasons: Any of these ended them.
    """

    since: UnixTime | None = None
    until: UnixTime | None = None
    tag: Name | None = None
    tag_prefix: Name | None = None
    object: Name | None = None
    reasons: Annotated[tuple[Reason, ...], Meta(max_length=100)] = ()


class ListRuns(RunFilter, frozen=True, kw_only=True, tag="list_runs"):
    """List past runs, newest first."""

    before: Count | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class SummarizeRuns(RunFilter, frozen=True, kw_only=True, tag="summarize_runs"):
    """Count past runs by how they ended, with their cycle times: a shift's summary."""


class GetCloud(Query, frozen=True, kw_only=True, tag="get_cloud"):
    """Get the thinned points of a past view."""

    run: Count
    view: Count


class Stop(Command, frozen=True, kw_only=True, tag="stop", forbid_unknown_fields=False):
    """Laser off and motion halted, at once, until `Reset`. Honoured however late it comes."""


class Cancel(Command, frozen=True, kw_only=True, tag="cancel"):
    """Give up one's own run or teaching at the next ray. Unlike `Stop`, it needs no `Reset`."""


class Reset(Command, frozen=True, kw_only=True, tag="reset"):
    """Clear a stop or a fault."""


class Home(Command, frozen=True, kw_only=True, tag="home"):
    """Have the stages find their reference positions."""


class Move(Command, frozen=True, kw_only=True, tag="move"):
    """Move the axes named (turn, tilt, x, y), inside one's own run or outside any.

    The other axes stay where they are, or with `loading` go to the loading position.
    """

    position: Annotated[dict[Literal["turn", "tilt", "x", "y"], Number], Meta(max_length=4)] = {}
    loading: bool = False


class Range(Command, frozen=True, kw_only=True, tag="range"):
    """Keep the laser on for a while where the rig stands, to aim it. Gives the last ranges."""

    seconds: Annotated[float, Meta(gt=0, le=60)] = 0.1


class RunOptions(Command, frozen=True, kw_only=True):
    """What holds for a whole run. `confidence` and `orientation` default to the daemon's."""

    priors: Priors | None = None
    method: Method = "default"
    confidence: Annotated[float, Meta(gt=0.5, lt=1)] | None = None
    tag: Name | None = None
    orientation: Orientation | None = None


class Identify(RunOptions, frozen=True, kw_only=True, tag="identify"):
    """A whole run that the daemon drives: until it is sure, or for exactly `views` views."""

    plan: Plan = "auto"
    views: Annotated[int, Meta(ge=1, le=MAX_VIEWS)] | None = None


class Verify(RunOptions, frozen=True, kw_only=True, tag="verify"):
    """A whole run that judges `scans`, or else the part on the rig, as the object `name`.

    Attributes:
        tolerance: By default the object's own.
        exempt: What is not judged: all that faces the table, an end of the object, or a box.
        fail_fast: End at the first proven fault, and leave the rest unmeasured.
        map: Whether the done event is to carry a deviation map.
    """

    name: Name
    scans: Annotated[list[Points], Meta(max_length=100)] = []
    tolerance: Length | None = None
    exempt: Annotated[list[Side | Box], Meta(max_length=100)] = []
    fail_fast: bool = False
    map: bool = False


class Place(Command, frozen=True, kw_only=True, tag="place"):
    """Change what lies on a simulated rig's table. With no `objects` it is cleared."""

    objects: Annotated[list[Thing], Meta(max_length=20)] = []


class Survey(RunOptions, frozen=True, kw_only=True, tag="survey"):
    """Find the things in a whole scene, and make a run of one view for each."""

    scan: Points


class Start(RunOptions, frozen=True, kw_only=True, tag="start"):
    """Open a run that the sender drives with `Move`, `Scan` and `Submit`, and ends by `Finish`."""


class Scan(Command, frozen=True, kw_only=True, tag="scan"):
    """Measure where the rig stands.

    With `more` the view stays open for further rays: its result so far comes back in the done
    event, and it is published, and votes, once: on a scan without `more`, a move or the finish.
    """

    pitch: Length | None = None
    more: bool = False


class Submit(Command, frozen=True, kw_only=True, tag="submit"):
    """Add a view from one's own sensor. A `scene` holds the table too. `more` is as in `Scan`."""

    scan: Points
    scene: bool = False
    more: bool = False


class SetPriors(Command, frozen=True, kw_only=True, tag="set_priors"):
    """Change the priors of the open run, for the views that it has and those to come."""

    priors: Priors | None


class Finish(Command, frozen=True, kw_only=True, tag="finish"):
    """End the open run with a verdict."""


class Teach(Command, frozen=True, kw_only=True, tag="teach"):
    """Learn an object: from `scans`, `triangles` or a recorded `run`, or with none on the rig.

    A name that is known needs `add`, for another specimen of it, or `replace`. With `underside`
    the part that was taught last under that name has been turned over, and the rig adds to it.
    """

    name: Name
    scans: Annotated[list[Points], Meta(max_length=1000)] = []
    triangles: Bulk | None = None  # as a `Thing` has them
    run: Count | None = None
    label: Name | None = None
    tolerance: Length | None = None
    add: bool = False
    replace: bool = False
    underside: bool = False


class Classify(Command, frozen=True, kw_only=True, tag="classify"):
    """Find which side of a known object shows in an `image`, as a file's bytes, or in a `scan`."""

    name: Name
    image: bytes | None = None
    scan: Points | None = None


class Forget(Command, frozen=True, kw_only=True, tag="forget"):
    """Remove an object from the library."""

    name: Name


class Amend(Command, frozen=True, kw_only=True, tag="amend"):
    """Change an object without learning it again. What is left out stays as it is.

    Attributes:
        label: An empty one takes it away.
        picks: From each named pick frame to the object's own frame. None removes that one.
    """

    name: Name
    new_name: Name | None = None
    number: Annotated[int, Meta(ge=1, le=MAX_OBJECT_NUMBER)] | None = None
    label: Annotated[str, Meta(max_length=200)] | None = None
    tolerance: Length | None = None
    picks: Annotated[dict[Name, Placement | None], Meta(max_length=2 * MAX_PICKS)] = {}


class RollBack(Command, frozen=True, kw_only=True, tag="roll_back"):
    """Bring back a revision of an object: by default the last that differs from the present."""

    name: Name
    revision: Count | None = None


ListQuery = ListObjects | ListRevisions | ListRuns
AnyQuery = Ping | Snapshot | Fetch | Outcome | ListQuery | SummarizeRuns | GetCloud | GetModel
RunStep = Scan | Submit | SetPriors | Finish
LibraryChange = Teach | Amend | RollBack | Forget
NewRun = Identify | Verify | Survey | Start
Work = Reset | Home | Move | Range | Place | NewRun | RunStep | LibraryChange | Classify
AnyCommand = AnyQuery | Stop | Cancel | Work
