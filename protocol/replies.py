"""The answer that every command gets at once."""

from msgspec import Struct

from beliefscan.protocol.commands import Placement
from beliefscan.protocol.events import AnyEvent, ErrorCode, ObjectPose, Reason, Status


class RefusedError(Exception):
    """A command was refused, or its work failed."""

    def __init__(self, code: ErrorCode, message: str, resume_after: int | None = None) -> None:
        super().__init__(message)
        self.code: ErrorCode = code
        self.resume_after = resume_after


class ObjectSummary(Struct, frozen=True):
    """An entry of the library."""

    name: str
    label: str | None
    tolerance: float | None
    learned: float  # Unix time
    scans: int  # that it was learned from; 0 for a mesh
    number: int = 0
    revision: int = 0
    picks: dict[str, Placement] = {}


class RevisionSummary(Struct, frozen=True):
    """What an object was after one change."""

    revision: int
    saved: float  # Unix time
    change: str  # for people
    label: str | None
    tolerance: float | None
    scans: int
    picks: dict[str, Placement]


class Model(Struct, frozen=True):
    """An object as a viewer draws it, in its own frame.

    Attributes:
        size: Its length, width and thickness.
        triangles: Points: three corners for each of up to 50,000, which may be wound either way.
        patches: Points: the centres of the patches that a verdict's `checked_patches` counts.
        patch_normals: Points: their normals, scaled to a patch's width. A spot belongs to the
            patch that is nearest in all six numbers.
        takes_underside: Whether `Teach` can add its underside.
    """

    size: list[float]
    triangles: bytes
    patches: bytes
    patch_normals: bytes
    takes_underside: bool = False


class RunSummary(Struct, frozen=True):
    """An entry of the journal. `verdict` is the object's name; an open run has no `reason`."""

    run: int
    started: float
    views: int
    verdict: str | None
    reason: Reason | None
    confidence: float | None
    tag: str | None
    library_revision: int
    seconds: float | None = None  # from its start to its verdict
    detail: str | None = None
    pose: ObjectPose | None = None


class CycleTimes(Struct, frozen=True):
    """Seconds from start to verdict, of runs that were not cut short."""

    mean: float
    median: float
    p95: float
    longest: float


class RunTotals(Struct, frozen=True):
    """A summary of runs. Each count lists the commonest first.

    Attributes:
        first: Unix time at which the earliest began; `last` is the latest's.
        reasons: Of all that have ended.
        objects: Those that were identified.
        rejects: The reasons for which something on the table got no name.
        faults: The commonest messages of runs that ended as `fault` or `moved`.
    """

    runs: int
    first: float | None
    last: float | None
    reasons: dict[str, int]
    objects: dict[str, int]
    rejects: dict[str, int]
    faults: dict[str, int]
    seconds: CycleTimes | None


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Says whether command `id` was accepted, and carries the answer to a query."""

    id: str
    ok: bool
    error: ErrorCode | None = None
    message: str | None = None
    status: Status | None = None
    resume_after: int | None = None  # with an expired fetch: the oldest cursor that still works
    events: list[AnyEvent] = []
    objects: list[ObjectSummary] = []
    revisions: list[RevisionSummary] = []
    runs: list[RunSummary] = []
    totals: RunTotals | None = None
    model: Model | None = None
