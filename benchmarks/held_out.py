"""As `families`, on other parts. It runs only when named, so that nothing is tuned to it."""

from benchmarks.machining import box, make_families, ring_of, rod, union
from benchmarks.shop import workload

HELD_OUT = True


def clamp_collar(bore=16, width=13, slit=True, screw=5):
    body = rod(38, (0, width)) - rod(bore, (-1, 30))
    if slit:
        body -= box((0, 30), (-1.6, 1.6), (-1, 30))
    return body - rod(screw, (-30, 30), (13, width / 2), "y")


def manifold(length=56, ports=3, outlet=10, pocket=3.0):
    body = box((0, length), (0, 24), (0, 20)) - rod(outlet, (-1, 30), (12, 10), "x")
    body -= union(rod(7, (12, 21), (12 + 15 * step, 12)) for step in range(ports))
    return body - box((18, 40), (-1, pocket), (5, 15))


def sprocket(teeth=12, hub=15, key=True, plate=5):
    body = rod(50, (0, plate)) + rod(22, (0, hub)) - rod(10, (-1, 30))
    body -= ring_of(rod(8, (-1, 12), (25, 0)), teeth)
    return body - box((0, 8.5), (-2, 2), (-1, 30)) if key else body


def gusset_bracket(leg=40, rib=True, slot=14, wall=5):
    body = box((0, leg), (0, 32), (0, wall)) + box((0, 5), (0, 32), (0, 34))
    if rib:
        body += (box((0, 22), (14, 18), (0, 1)) + box((0, 1), (14, 18), (0, 22))).hull()
    body -= (rod(6, (-1, 9), (leg - 8, 7)) + rod(6, (-1, 9), (leg - 2 - slot, 7))).hull()
    return body - rod(7, (-1, 6), (24, 26), "x")


def nozzle(cone=20, tip=9, hexagon=8, bleed=True):
    body = rod(16, (-12, 0)) + rod(26, (0, hexagon), sides=6)
    body += rod(18, (hexagon, hexagon + cone), end_diameter=tip)
    body -= rod(5, (-13, 60))
    return body - rod(4, (0, 20), (0, hexagon + 5), "x") if bleed else body


def cam(lift=8.0, shaft=30, pin=True, thickness=9):
    lobe = (rod(30, (0, thickness)) + rod(16, (0, thickness), (7 + lift, 0))).hull()
    body = lobe + rod(12, (-shaft / 2, shaft / 2 + 5))
    return body + rod(5, (0, thickness + 5), (15, 0)) if pin else body


FAMILIES = {
    clamp_collar: (
        [{}, {"bore": 20}],
        [{"slit": False}, {"width": 14.3}, {"screw": 8}, {"bore": 18}],
    ),
    manifold: (
        [{}, {"ports": 2}, {"length": 64}],
        [{"ports": 1}, {"pocket": 4.5}, {"outlet": 13}, {"length": 57.5}],
    ),
    sprocket: ([{}, {"teeth": 14}], [{"teeth": 13}, {"key": False}, {"hub": 16.5}, {"plate": 6.3}]),
    gusset_bracket: (
        [{}, {"leg": 48}],
        [{"rib": False}, {"slot": 19}, {"wall": 6.5}, {"leg": 41.5}],
    ),
    nozzle: ([{}, {"cone": 27}], [{"bleed": False}, {"tip": 13}, {"hexagon": 9.5}]),
    cam: ([{}, {"lift": 12}, {"shaft": 40}], [{"pin": False}, {"lift": 9.5}, {"thickness": 10.5}]),
}


def run(options):
    return workload(*make_families(FAMILIES, options.rng()), options)
