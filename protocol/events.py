"""What a daemon publishes. Lengths are millimetres, angles degrees and times seconds.

Within one `VERSION` fields are only added, so readers ignore those that they do not know.
"""

from typing import Literal

from msgspec import Struct

VERSION = 1

Vector = list[float]
Matrix = list[list[float]]
Belief = dict[str, float]
Position = dict[str, float]

Result = Literal["pass", "fail", "incomplete"]
ViewState = Literal["informative", "ambiguous", "undetermined"]
Reason = Literal[
    "identified",
    "unknown",
    "indistinguishable",
    "empty",
    "budget",
    "moved",
    "stopped",
    "fault",
    "interrupted",
    "several",
    "outside",
    "failed",
    "incomplete",
]
RigState = Literal[
    "starting",
    "ready",
    "homing",
    "moving",
    "ranging",
    "running",
    "learning",
    "stopped",
    "fault",
    "closing",
]
ErrorCode = Literal[
    "invalid",  # mend the command or its data
    "expired",  # too late, from before a restart, or asking for what has been pruned
    "busy",  # try again later
    "too_fast",  # past the rate limit; send it again in a moment
    "forbidden",  # this key may only watch
    "not_ready",  # starting, not homed, or no rig
    "stopped",  # send reset
    "interrupted",  # cancelled, or the owner or the daemon went away
    "fault",  # mend the cause, then send reset
    "internal",  # a defect of ours; the log has the details
]


class Motion(Struct, frozen=True):
    """A rigid motion: `rotation @ point + translation`."""

    rotation: Matrix
    translation: Vector


class Symmetry(Struct, frozen=True):
    """The turns, in an object's own frame, that leave it looking the same."""

    rotations: list[Matrix] = []
    axes: list[Vector] = []  # any turn about one of these
    center: Vector = []  # through which all their axes pass


class Rival(Struct, frozen=True):
    """Another pose that the rays allow, though it is no symmetry."""

    rotation: Matrix
    translation: Vector
    probability: float


class ObjectPose(Struct, frozen=True):
    """How an object lies: from its own frame to the one named."""

    frame: Literal["scan", "table", "robot"]
    rotation: Matrix
    translation: Vector
    covariance: Matrix  # translation, then rotation vector
    symmetry: Symmetry
    rivals: list[Rival] = []  # likeliest first


class Feature(Struct, frozen=True):
    """A place where a variant is likely to differ, in the object's frame."""

    kind: Literal["hole", "pocket", "boss", "face"]
    center: Vector
    width: float


class Deviation(Struct, frozen=True):
    """Where a thing differs from an object, in the object's frame."""

    center: Vector
    depth: float  # positive for excess material, negative for missing
    area: float
    detail: str = ""  # for people


class Nearest(Struct, frozen=True):
    """The object that comes closest to a thing which got no name."""

    object: str
    pose: ObjectPose | None
    deviations: list[Deviation]  # worst first


class Measurement(Struct, frozen=True):
    """One dimension of an object, in its own frame.

    Attributes:
        kind: A `position` is how far a hole or a boss lies from where it should.
        measured: None if too few rays reached it.
        uncertainty: Of that, either way, with 95% confidence.
    """

    kind: Literal["size", "hole", "boss", "slot", "position"]
    name: str  # for people
    center: Vector
    axis: Vector  # of a round feature; otherwise the way that it is measured
    nominal: float
    measured: float | None
    uncertainty: float | None
    result: Literal["pass", "fail", "incomplete", "exempt"]


class Inspection(Struct, frozen=True):
    """How a part compares with an object at a tolerance."""

    object: str
    result: Result
    tolerance: float
    deviations: list[Deviation]  # worst first
    checked: float  # the share of the surface that was measured finely enough
    features: list[Measurement]
    unchecked: list[Feature] = []  # where it was not, largest first
    detail: str = ""  # why it did not pass, and what would help
    instead: str | None = None  # another object of the library, which the part is


class DeviationMap(Struct, frozen=True):
    """Spots of a part's surface in the object's frame. See `protocol.points` for the bytes."""

    points: bytes
    depths: list[float | None]  # as a deviation's; None where nothing was measured


class Pick(Struct, frozen=True):
    """Where a robot's tool goes: from a named pick frame to the frame of the verdict's pose."""

    name: str
    rotation: Matrix
    translation: Vector
    quaternion: Vector  # w, x, y, z
    angles: dict[str, Vector]  # by maker, as in `commands.Orientation`
    sigma: float  # the root mean square error of `translation`
    slant: float  # of its z from that of the orientation asked for


class Part(Struct, frozen=True):
    """One fitted superellipsoid, in its scan's frame."""

    size: Vector
    shape: Vector
    rotation: Matrix
    center: Vector
    taper: Vector
    covariance: Matrix
    noise: float
    inliers: float
    points: int = 0
    belief: Belief = {}  # over the parts of the library's objects
    passed: list[str] = []
    track: int | None = None  # the same for one part in every view of a run


class PartVotes(Struct, frozen=True):
    """The evidence so far about one part that was followed from view to view."""

    track: int
    votes: dict[str, int]
    belief: Belief


class Suggestion(Struct, frozen=True):
    """A stage position worth looking from."""

    position: Position
    gain: float  # expected, in bits
    seconds: float  # to get there
    toward: Vector  # from the object to the sensor, in the table's frame


class Classification(Struct, frozen=True):
    """Which side of an object shows. Directions lead from it to the sensor, in its own frame."""

    belief: Vector  # over its view classes
    best: int | None  # None after a poor match
    viewpoint: Vector | None
    misfit: float | None
    priors: Vector
    characteristic_views: Matrix


class Progress(Struct, frozen=True):
    """How far the work in hand has come."""

    task: str
    done: float
    total: float
    seconds_left: float | None = None


class Event(Struct, frozen=True, kw_only=True, tag_field="type"):
    """The envelope, which is filled in on publication.

    Attributes:
        time: Unix time.
        boot: Differs each time that the daemon starts.
        seq: Counts from 1 within each topic.
        cursor: How many views, votes and verdicts the journal has taken, this one included.
    """

    v: int = VERSION
    rig: str = ""
    simulated: bool = False
    time: float = 0.0
    boot: str = ""
    seq: int = 0
    cursor: int = 0

    @classmethod
    def topic(cls) -> str:
        return f"{cls.__struct_config__.tag}/"


class View(Event, frozen=True, kw_only=True, tag="view"):
    """What one scan shows by itself."""

    run: int
    view: int
    belief: Belief
    unknown: float
    best: str | None
    state: ViewState
    cause: str | None = None
    omitted: float = 0.0  # the sum of the negligible beliefs that are left out
    log_likelihood: dict[str, float] = {}
    labels: Belief = {}
    passed: list[str] = []
    parts: list[Part] = []
    pose: ObjectPose | None = None
    view_classes: dict[str, list[float]] = {}
    points: int = 0
    position: Position | None = None
    to_table: Motion | None = None
    toward: Vector | None = None  # from the object to the sensor, in the scan's frame
    timings: dict[str, float] = {}
    file: str | None = None
    visible: float | None = None  # in a scene, the share of the object that nothing hides
    # In a scene, what stands behind `best` with the run's views so far; as in a verdict.
    checked: float | None = None
    resolution: float | None = None
    unchecked: list[Feature] = []
    checked_patches: str = ""


class Votes(Event, frozen=True, kw_only=True, tag="votes"):
    """Totals over a run's views so far."""

    run: int
    views: int
    votes: dict[str, int]
    belief: Belief
    unknown: float
    best: str | None
    omitted: float = 0.0
    decided: bool = False  # sure enough to finish
    labels: Belief = {}
    parts: list[PartVotes] = []


class Verdict(Event, frozen=True, kw_only=True, tag="verdict"):
    """The end of a run. `object` is set only when the reason is `identified`."""

    run: int
    object: str | None
    confidence: float
    views: int
    pose: ObjectPose | None
    reason: Reason
    label: str | None = None
    candidates: list[str] = []
    detail: str | None = None
    tag: str | None = None
    number: int | None = None  # the object's
    picks: list[Pick] = []  # least slant first
    doubtful_picks: list[str] = []  # left out, since the scans leave their place in doubt
    to_robot: Motion | None = None  # from the table's frame, if `pose` is in the robot's
    checked: float | None = None  # the share of the named object's surface that rays tested
    resolution: float | None = None  # the least change of an overall size that would have shown
    unchecked: list[Feature] = []  # that no ray reached
    nearest: Nearest | None = None  # if there is no name
    visible: float | None = None  # as in the last view
    checked_patches: str = ""  # of the named or nearest object: a digit for each, in ninths
    scene_runs: tuple[int, int] | None = None  # the first and the last of its `survey`
    inspection: Inspection | None = None  # of a `verify`


class Advice(Event, frozen=True, kw_only=True, tag="advice"):
    """Where to look next, best first."""

    run: int
    view: int
    positions: list[Suggestion]


class Cloud(Event, frozen=True, kw_only=True, tag="cloud"):
    """A view's points, thinned, in the frame of its parts. See `protocol.points`."""

    run: int
    view: int
    points: bytes


class Status(Event, frozen=True, kw_only=True, tag="status"):
    """Published on each change, and every second as the heartbeat."""

    state: RigState
    fault: str | None = None
    run: int | None = None
    progress: Progress | None = None
    has_rig: bool = False
    homed: bool = False
    position: Position | None = None
    at_loading: bool = False  # and idle
    objects: int = 0
    library_revision: int = 0
    journal_bytes: int = 0
    journal_limit: int = 0
    journal_warning: str | None = None
    counters: dict[str, int] = {}
    version: str = ""


class Done(Event, frozen=True, kw_only=True, tag="done"):
    """The long work that command `id` began has ended well."""

    id: str
    run: int | None = None
    view: View | None = None
    votes: Votes | None = None
    advice: Advice | None = None
    verdicts: list[Verdict] = []
    position: Position | None = None
    ranges: list[float | None] = []
    classification: Classification | None = None
    map: DeviationMap | None = None
    notes: list[str] = []


class Failed(Event, frozen=True, kw_only=True, tag="failed"):
    """The long work that command `id` began has ended badly."""

    id: str
    error: ErrorCode
    message: str


AnyEvent = View | Votes | Verdict | Advice | Cloud | Status | Done | Failed
Journaled = View | Votes | Verdict
