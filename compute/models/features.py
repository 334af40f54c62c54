"""The places where a variant of a machined part is likely to differ."""

from dataclasses import dataclass
from typing import Literal

from beliefscan.compute.arrays import Floats

Kind = Literal["hole", "pocket", "boss", "face"]


@dataclass(frozen=True, eq=False)
class Feature:
    """Millimetres, in the model's frame.

    Attributes:
        kind: A pocket may also be a slot or the gap between two teeth, and a face a tooth's tip.
        center: (3,) of its faces.
        axis: (3,) a hole's or boss's own; otherwise the way that its faces look.
        width: A hole's or boss's diameter; otherwise its middle extent.
        length: Along the axis; otherwise its longest extent.
        mouths: (M, 6) the middles of a hole's open ends, and the ways out of them.
    """

    kind: Kind
    center: Floats
    axis: Floats
    width: float
    length: float
    mouths: Floats
