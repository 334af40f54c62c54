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
}


def run(options):
    return workload(*make_families(FAMILIES, options.rng()), options)
