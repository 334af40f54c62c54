"""The `shop` measures on generated families of parts, which need no data.

A variant differs from every taught part by 1 mm or more, overall or over a patch 3 mm wide.
"""

from benchmarks.machining import ball, box, make_families, ring_of, rod, union
from benchmarks.shop import workload


def shaft(length=60, neck=12, flat=2.0, groove=True):
    body = rod(18, (0, 25)) + rod(neck, (0, length))
    if flat:
        body -= box((neck / 2 - flat, 20), (-20, 20), (length - 18, length + 1))
    return body - (rod(30, (8, 12)) - rod(14, (8, 12))) if groove else body


def flange(holes=6, hub=16, bore=14, keyway=False):
    body = rod(56, (0, 6)) + rod(26, (0, hub)) - rod(bore, (-1, 40))
    body -= ring_of(rod(5, (-1, 7), (21, 0)), holes)
    return body - box((0, bore / 2 + 2.5), (-2, 2), (-1, 40)) if keyway else body


def heat_sink(fins=5, height=18, base=4, notch=False):
    places = [step * 38 / (fins - 1) for step in range(fins)]
    body = box((0, 40), (0, 50), (0, base))
    body += union(box((x, x + 2), (0, 50), (0, height)) for x in places)
    return body - box((-1, 3), (20, 28), (height - 6, 40)) if notch else body


def clevis(gap=12, pin=8, shank=22):
    fork = box((-12, 12), (-10, 10), (0, 20)) + rod(20, (-12, 12), (0, 20), "x")
    fork -= box((-gap / 2, gap / 2), (-11, 11), (7, 40)) + rod(pin, (-13, 13), (0, 20), "x")
    return fork + rod(12, (-shank, 1))


def knob(flutes=7, stem=14, dimple=True):
    body = (ball(44, (0, 0, -4)) ^ rod(40, (0, 30))) + rod(14, (-stem, 1))
    body -= ring_of(rod(9, (-1, 30), (21.5, 0)), flutes)
    return body - ball(7, (9, 0, 16)) if dimple else body


def lever(reach=55, offset=8, eye=6, boss=True):
    arm = (rod(20, (0, 5)) + rod(12, (0, 5), (reach, offset))).hull() + rod(20, (0, 12))
    if boss:
        arm += rod(5, (0, 8), (26, 4))
    return arm - rod(10, (-1, 13)) - rod(eye, (-1, 6), (reach, offset))


def pulley(groove=5.0, hub=22, screw=True, windows=0):
    vee = 44 - 2 * groove
    body = rod(44, (0, 2)) + rod(44, (2, 7), end_diameter=vee) + rod(vee, (7, 12), end_diameter=44)
    body += rod(44, (12, 14)) + rod(18, (0, hub))
    body -= rod(8, (-1, 40)) + ring_of(rod(4.5, (-1, 15), (12.5, 0)), windows)
    return body - rod(4, (0, 12), (0, 18), "x") if screw else body


def pipe_tee(run=56, branch=28, collar=True, bore=12):
    body = rod(18, (-run / 2, run / 2), axis="x") + rod(18, (0, branch))
    if collar:
        body += rod(23, (branch - 6, branch))
    return body - rod(12, (-50, 50), axis="x") - rod(bore, (0, 50))


def vee_block(length=45, depth=10, slots=2, tapped=True):
    vee = box((0, 40), (-1, 80), (0, 40)).rotate((0, -45, 0)).translate((0, 0, 30 - depth))
    body = box((-17, 17), (0, length), (0, 30)) - vee
    body -= union(box(x, (-1, 80), (8, 13)) for x in [(14, 18), (-18, -14)][:slots])
    return body - rod(6, (-1, 6), (5, 12)) if tapped else body


def pillow_block(height=20, bore=16, span=50, nipple=6):
    body = box((-33, 33), (-9, 9), (0, 7)) + box((-14, 14), (-9, 9), (0, height))
    body += rod(28, (-9, 9), (0, height), "y")
    if nipple:
        body += rod(5, (height, height + 18), (nipple, 0))
    feet = union(rod(6, (-1, 8), (x, 0)) for x in (-span / 2, span / 2))
    return body - rod(bore, (-10, 10), (0, height), "y") - feet


def impeller(blades=6, sweep=25, height=14, nose=22):
    blade = box((0, 19), (-1.2, 1.2), (0, height)).rotate((0, 0, sweep)).translate((5, 0, 0))
    return rod(52, (0, 3)) + rod(16, (0, nose), end_diameter=8) + ring_of(blade, blades)


def ball_stud(neck=14, head=18, flats=6, cross_hole=True):
    body = rod(12, (-22, 0), sides=48) + rod(21, (0, 6), sides=flats)
    body += rod(11, (6, 6 + neck), end_diameter=8) + ball(head, (0, 0, 11 + neck))
    return body - rod(4, (-7, 7), (0, -17), "x") if cross_hole else body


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
    shaft: (
        [{}, {"length": 66}, {"neck": 15}],
        [{"flat": 0}, {"length": 61.5}, {"groove": False}, {"flat": 3.5}],
    ),
    flange: (
        [{}, {"holes": 4}, {"keyway": True}],
        [{"holes": 5}, {"hub": 17.5}, {"bore": 17}, {"holes": 4, "keyway": True}],
    ),
    heat_sink: ([{}, {"fins": 7}], [{"fins": 6}, {"height": 19.2}, {"base": 6}, {"notch": True}]),
    clevis: ([{}, {"shank": 30}], [{"gap": 15}, {"pin": 11}, {"shank": 24}]),
    knob: ([{}, {"flutes": 5}], [{"flutes": 6}, {"dimple": False}, {"stem": 12}]),
    lever: ([{}, {"reach": 62}], [{"offset": -8}, {"boss": False}, {"reach": 57}, {"eye": 9}]),
    pulley: (
        [{}, {"windows": 4}, {"hub": 28}],
        [{"screw": False}, {"groove": 7}, {"hub": 23.5}, {"windows": 3}],
    ),
    pipe_tee: ([{}, {"run": 64}], [{"collar": False}, {"branch": 30}, {"run": 57.5}, {"bore": 15}]),
    vee_block: (
        [{}, {"length": 52}],
        [{"depth": 12.5}, {"slots": 1}, {"tapped": False}, {"length": 46.2}],
    ),
    pillow_block: (
        [{}, {"height": 25}, {"bore": 20}],
        [{"nipple": 0}, {"span": 55}, {"height": 21.5}],
    ),
    impeller: ([{}, {"blades": 8}], [{"sweep": -25}, {"blades": 7}, {"height": 12}, {"nose": 24}]),
    ball_stud: ([{}, {"head": 22}], [{"neck": 16}, {"flats": 4}, {"cross_hole": False}]),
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
