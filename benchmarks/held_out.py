"""As `families`, on other parts. It runs only when named, so that nothing is tuned to it."""

from benchmarks.machining import ball, box, make_families, ring_of, rod, union
from benchmarks.shop import workload

HELD_OUT = True


def bushing(length=26, lip=4, bore=12, oil_hole=True):
    body = rod(20, (0, length)) + rod(30, (0, lip)) - rod(bore, (-1, 50))
    return body - rod(5, (0, 15), (0, 15), "x") if oil_hole else body


def tee_nut(length=30, step=7, thread=10, chamfer=False):
    body = box((-14, 14), (0, length), (0, step)) + box((-8, 8), (0, length), (0, 16))
    if chamfer:
        body -= box((0, 8), (0, 8), (-1, 20)).rotate((0, 0, 45)).translate((14, -6, 0))
    return body - rod(thread, (-1, 17), (0, 15))


def hand_wheel(spokes=4, hub=18, grip=True, rim=8):
    body = rod(64, (0, rim)) - rod(52, (-1, 20)) + rod(16, (0, hub))
    body += ring_of(box((0, 28), (-3, 3), (1, 6)), spokes)
    if grip:
        body += rod(6, (0, 20), (29, 0))
    return body - box((-3.5, 3.5), (-3.5, 3.5), (-1, 30))


def cover(length=58, recess=4.0, screws=4, gland=12):
    body = box((0, length), (0, 40), (0, 9)) - box((9, length - 9), (6, 34), (9 - recess, 10))
    places = [(4.5, 5), (length - 4.5, 35), (4.5, 35), (length - 4.5, 5)][:screws]
    return body - union(rod(4.5, (-1, 10), at) for at in places) - rod(gland, (-1, 10), (22, 20))


def rod_end(shank=28, eye=12, head=10, flats=True):
    body = ball(28, (0, 0, 0)) ^ box((-20, 20), (-head / 2, head / 2), (-20, 20))
    body += rod(12, (-shank - 10, -10))
    if flats:
        body -= union(box(x, (-8, 8), (-32, -22)) for x in [(4, 8), (-8, -4)])
    return body - rod(eye, (-10, 10), axis="y")


def stepped_pin(middle=20, diameter=14, tip=10, slot=True):
    body = rod(20, (0, 7)) + rod(diameter, (0, 7 + middle)) + rod(9, (0, 7 + middle + tip))
    return body - box((-1.8, 1.8), (-11, 11), (-1, 3.5)) if slot else body


FAMILIES = {
    bushing: (
        [{}, {"length": 33}],
        [{"oil_hole": False}, {"lip": 5.5}, {"bore": 14.5}, {"length": 27.3}],
    ),
    tee_nut: (
        [{}, {"length": 38}, {"thread": 6}],
        [{"step": 8.5}, {"chamfer": True}, {"thread": 12.5}],
    ),
    hand_wheel: ([{}, {"spokes": 3}], [{"spokes": 5}, {"grip": False}, {"hub": 20}, {"rim": 9.5}]),
    cover: (
        [{}, {"screws": 2}, {"length": 66}],
        [{"screws": 3}, {"recess": 5.5}, {"gland": 15}, {"length": 59.5}],
    ),
    rod_end: ([{}, {"shank": 36}], [{"flats": False}, {"eye": 15}, {"head": 11.5}]),
    stepped_pin: (
        [{}, {"middle": 27}],
        [{"slot": False}, {"middle": 21.5}, {"diameter": 16}, {"tip": 8.5}],
    ),
}


def run(options):
    return workload(*make_families(FAMILIES, options.rng()), options)
