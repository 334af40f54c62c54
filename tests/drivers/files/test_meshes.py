import json

import numpy as np
import pytest
import trimesh

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import random_rotation
from beliefscan.drivers.files import ReadOptions, brep, read_file, read_mesh, threemf
from tests.drivers.files import samples
from tests.drivers.files.samples import dome, grid_faces, obj, text_ply, threemf_object

BOX = trimesh.creation.box([20, 30, 40])
OUTLINES = {
    "channel": [(0, 0), (6, 0), (6, 4), (5, 4), (5, 1), (1, 1), (1, 3), (0, 3)],
    "dart": [(0, 0), (3, 1), (6, 0), (3, 4)],
    "keyhole": [(0, 0), (6, 0), (6, 6), (0, 6), (0, 0), (2, 2), (2, 4), (4, 4), (4, 2), (2, 2)],
}


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


@pytest.mark.parametrize("name", OUTLINES)
@pytest.mark.parametrize(("suffix", "write"), [("obj", obj), ("ply", text_ply)])
def test_concave_faces_keep_their_area_and_side_from_any_first_corner(saved, name, suffix, write):
    x, y = np.transpose(OUTLINES[name])
    area, rng = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2, np.random.default_rng(0)
    for first in range(len(x)):
        turn = random_rotation(rng)
        data = write(np.c_[x, y, 0 * x] @ turn.T + 9, [np.roll(np.arange(len(x)), first)])
        face = solid(read_mesh(saved(f"face.{suffix}", data), "mm"))
        assert face.area == pytest.approx(area)
        assert face.area_faces @ face.face_normals == pytest.approx(area * turn[:, 2], abs=1e-6)


def test_a_text_stl_may_hold_several_solids(saved):
    boxes = (BOX, BOX.copy().apply_translation([50, 0, 0]))
    data = "\n".join(box.export(file_type="stl_ascii") for box in boxes)
    assert solid(read_mesh(saved("two.stl", data), "mm")).volume == pytest.approx(48_000)


def test_obj_corners_may_count_back_from_the_latest_vertex(saved):
    data = "o a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 1\nf -3//1 -2//1 \\\n-1//1 # one\n"
    data += "o b\nv 0 0 5 1 0 0\nv 2 0 5\nv 0 2 5\nf -3 -2 -1\nv 99 99 99\n"
    mesh = solid(read_mesh(saved("two.obj", data), "mm"))
    assert (mesh.area, mesh.extents.tolist()) == (2.5, [2, 2, 5])


@pytest.mark.parametrize("kind", ["ply", "obj", "stl"])
@pytest.mark.parametrize("missing", [None, (0, 0, 0), (-9999, -9999, -9999), (np.nan,) * 3])
def test_a_scan_with_faces_is_a_scan_without_its_markers(saved, kind, missing):
    points = dome()
    if missing:
        points[[0, -1]] = points[:, [0, -1]] = missing
    seen = (points[1:-1, 1:-1] if missing else points).reshape(-1, 3)
    with np.errstate(invalid="ignore"):
        sheet = trimesh.Trimesh(points.reshape(-1, 3), grid_faces(20, 24), process=False)
        data = obj(sheet.vertices, sheet.faces) if kind == "obj" else sheet.export(file_type=kind)
    reading = read_file(saved(f"scan.{kind}", data), ReadOptions("mm", sensor=(1, 2, 3)))
    assert not reading.is_mesh
    assert bool(reading.skipped) == bool(missing)
    scan = reading.scan()
    assert scan.origin.tolist() == [1, 2, 3]
    np.testing.assert_allclose(np.unique(scan.points.round(3), axis=0), np.unique(seen, axis=0))


def test_models_stay_whole_though_their_ends_look_like_markers(saved):
    arc = [(5 * np.cos(a), 200 + 5 * np.sin(a)) for a in np.linspace(0, np.pi / 2, 12)]
    pin = trimesh.creation.revolve([(0, 0), (5, 0), *arc], sections=32)
    tray = trimesh.Trimesh(BOX.vertices, BOX.faces[2:]).subdivide().subdivide().subdivide()
    for model in (pin, tray):
        reading = read_file(saved("a.stl", model.export(file_type="stl")), ReadOptions("mm"))
        assert reading.is_mesh
        assert solid(reading.mesh()).area == pytest.approx(model.area)


def test_a_coarse_open_mesh_is_a_scan_if_the_options_say_so(saved):
    path = saved("a.obj", obj(dome(3, 3).reshape(-1, 3), grid_faces(3, 3)))
    assert read_file(path).is_mesh
    scan = read_file(path, ReadOptions("mm", sensor=(0, 0, 1))).scan()
    assert scan.has_rays
    assert len(scan.points) > 1000


def test_step_gives_every_body_in_millimetres_and_close_to_its_surface(saved, capfd):
    path = saved("pins.STP", samples.step([(0, 3, 2), (10, 1, 5)], ".CENTI."))
    reading = read_file(path, ReadOptions("in"))
    pins = solid(reading.mesh())
    np.testing.assert_allclose(pins.bounds, [[-30, -30, 0], [110, 30, 50]], atol=0.01)
    assert pins.volume == pytest.approx(np.pi * (900 * 20 + 100 * 50), rel=1e-3)
    side = (np.abs(pins.face_normals[:, 2]) < 0.1) & (pins.triangles_center[:, 0] < 50)
    assert np.linalg.norm(pins.triangles_center[side, :2], axis=1).min() > 30 - brep.CHORD_ERROR
    assert capfd.readouterr().out == ""


def test_iges_is_converted_from_its_units_and_must_be_whole(saved):
    data = samples.iges_tube(1, 3)
    extents = solid(read_mesh(saved("tube.igs", data), None)).extents
    assert extents == pytest.approx([50.8, 50.8, 76.2], abs=0.03)
    with pytest.raises(InputError, match="cut short"):
        read_file(saved("cut.igs", data[:-81]))


def test_step_that_has_lost_a_face_is_refused(saved, capfd):
    lines = samples.step([(0, 3, 2), (10, 1, 5)]).splitlines()
    lines.remove(next(line for line in lines if "CYLINDRICAL" in line))
    with pytest.raises(InputError, match=r"damaged|failed"):
        read_file(saved("a.step", "\n".join(lines)))
    assert capfd.readouterr().out == ""


def test_step_names_the_extra_and_the_time_limit(saved, monkeypatch):
    path = saved("a.step", samples.step([(0, 3, 2)]))
    monkeypatch.setattr(brep, "MOST_MESHING_SECONDS", 0.001)
    with pytest.raises(InputError, match="limit"):
        read_file(path)
    monkeypatch.setattr(brep, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"beliefscan\[cad\]"):
        read_file(path)


def copies(number, of, shifts, more=""):
    parts = (
        f'<component objectid="{of}" {more} transform="1 0 0 0 1 0 0 0 1 {s}"/>' for s in shifts
    )
    return f'<object id="{number}"><components>{"".join(parts)}</components></object>'


def test_3mf_places_nested_copies_in_its_units_and_leaves_out_supports(saved):
    row = copies(1, 1, [f"{50 * at} 0 0" for at in range(10)], 'p:path="/3D/box.model"')
    tray = copies(2, 1, [f"0 {50 * at} 0" for at in range(10)])
    build = '<item objectid="2" transform="0 1 0 1 0 0 0 0 1 0 0 20"/><item objectid="3"/>'
    resources = row + tray + threemf_object(3, BOX, "support")
    data = samples.threemf(resources, build, "centimeter", box=threemf_object(1, BOX))
    reading = read_file(saved("tray.3mf", data))
    mesh = solid(reading.mesh())
    assert mesh.volume == pytest.approx(100 * 24_000 * 1000)  # positive, though mirrored
    assert mesh.bounds.tolist() == [[-150, -100, 0], [4650, 4600, 400]]
    assert "100 bodies" in reading.contents.remarks[0]


def test_3mf_that_would_unfold_past_the_limits_is_refused(saved, monkeypatch):
    nested = "".join(copies(level + 1, level, ["0 0 0"] * 10) for level in range(1, 12))
    data = samples.threemf(threemf_object(1, BOX) + nested, '<item objectid="12"/>')
    with pytest.raises(InputError, match="bodies, and the limit"):
        read_file(saved("copies.3mf", data))
    monkeypatch.setattr(threemf, "MOST_XML_BYTES", 100_000)
    with pytest.raises(InputError, match="bytes of XML, and the limit"):
        read_file(saved("padded.3mf", samples.threemf(" " * 100_000, "")))


def test_gltf_is_in_metres_unless_told_and_places_its_nodes(saved):
    scene = trimesh.Scene()
    scene.add_geometry(BOX, geom_name="box")
    shift = trimesh.transformations.translation_matrix([100, 0, 0])
    scene.graph.update("copy", matrix=shift, geometry="box")
    for name, data in scene.export(file_type="gltf").items():
        saved(name, data)
    binary = saved("model.glb", scene.export(file_type="glb"))
    for path in (binary, binary.with_suffix(".gltf")):
        assert solid(read_mesh(path, None)).extents.tolist() == [120_000, 30_000, 40_000]
        assert solid(read_mesh(path, "mm")).volume == pytest.approx(48_000)
    with pytest.raises(InputError, match="cut short"):
        read_file(saved("cut.glb", binary.read_bytes()[:-8]))


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "without compression"),
        ({"accessors": [{"count": 10**10}]}, "limit"),
        ({"buffers": [{"uri": "../beside.bin"}]}, "not in its folder"),
        ({"buffers": [{"uri": "lost.bin"}]}, "lost.bin"),
        ({}, "no surfaces"),
    ],
)
def test_gltf_that_cannot_be_read_whole_is_refused(saved, stated, cause):
    saved("beside.bin", b"1234")
    with pytest.raises(InputError, match=cause):
        read_file(saved("part/a.gltf", json.dumps(stated)))
