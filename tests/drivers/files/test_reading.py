import io
import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.drivers.files import (
    SUFFIXES,
    Intrinsics,
    ReadOptions,
    read_file,
    read_mesh,
    read_scan,
    write_cloud,
    write_meshes,
)
from tests.drivers.files.samples import dome, image, npy, text

POINTS = np.array([[1.5, 2.25, 400], [-20.5, 7, 410.5], [30, -12.75, 395], [4, 40, 402.125]])
DOME = dome().reshape(-1, 3)
PIXELS = np.argwhere(np.ones((20, 24)))[:, ::-1]
BOX = trimesh.creation.box([20, 30, 40])


def rows(template, points=POINTS):
    return "".join(template.format(*point) for point in points)


def ply(encoding, faces=()):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex 4\nproperty uchar red\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        polygons = "".join(" ".join(map(str, [len(face), *face])) + "\n" for face in faces)
        return (header + rows("9 {} {} {}\n") + polygons).encode()
    order = ">" if "big" in encoding else "<"
    body = [struct.pack(f"{order}B3f", 9, *point) for point in POINTS]
    body += [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return header.encode() + b"".join(body)


def pcd(encoding, points=POINTS, **header):
    cloud = PointCloud.from_xyz_points(points.astype(np.float32))
    cloud.metadata = cloud.metadata.derive(**header)
    buffer = io.BytesIO()
    cloud.save(buffer, Encoding(encoding))
    return buffer.getvalue()


COUNTED = {
    "text.ply": ply("ascii"),
    "little.ply": ply("binary_little_endian"),
    "big.PLY": ply("binary_big_endian"),
    "text.pcd": pcd("ascii"),
    "binary.pcd": pcd("binary"),
    "array.npy": npy(POINTS),
    "counted.pts": ("4\n" + rows("{} {} {} -1204 9 9 9\n")).encode(),
}
AS_PEOPLE_SAVE_THEM = {
    "windows.ply": b"\xef\xbb\xbf" + ply("ascii").replace(b"\n", b" \r\n") + b"\r\n",
    "old.pcd": pcd("ascii").replace(b"0.7", b".5").replace(b"COUNT 1 1 1\n", b""),
    "windows.pcd": pcd("ascii").replace(b"\n", b" \r\n"),
    "padded.pcd": b"FIELDS x y z _ normal\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 4 3\n"
    b"WIDTH 4\nHEIGHT 1\nPOINTS 4\nDATA binary\n"
    + np.c_[POINTS, np.zeros((4, 4))].astype("<f4").tobytes()
    + bytes(900),
    "plain.xyz": rows("  {}   {} {}\n"),
    "tabs.txt": "# scan 7\n" + rows("{}\t{}\t{}\t255\n\n"),
    "cloudcompare.asc": "//X,Y,Z,R\n4\n" + rows("{},{},{},7\n"),
    "named.csv": "Scan of 3 May\n\nid,Z,X,Y,note\n" + rows('7,{2},{0},{1},"a, b"\n'),
    "german.csv": "\ufeffx;y;z\r\n" + rows("{};{};{};\r\n").replace(".", ",") + ";;;\r\n",
    "commas.xyz": rows("{} {} {}\n").replace(".", ","),
    "quoted.csv": rows('"{}","{}","{}"\n').replace(".", ","),
    "gaps.csv": "x,y,z\n1,,\n" + rows("{},{},{}\n") + "nan,nan,nan\n#N/A,1,2\n",
    "blocks.pts": "1\n" + rows("{} {} {}\n", POINTS[:1]) + "3\n" + rows("{} {} {}\n", POINTS[1:]),
    "zeros.xyz": "0 0 0\n0 0 0\n" + rows("{} {} {}\n"),
    "paraview.csv": '"Normals:0","Points:0","Points:1","Points:2"\n' + rows("0.5,{},{},{}\n"),
    "pandas.csv": "0,1,2\n" + rows("{},{},{}\n"),
    "koordinaten.csv": "Nr;Z-Koordinate;X-Koordinate;Y-Koordinate\n" + rows("7;{2};{0};{1}\n"),
    "logged.csv": "time,px,py,pz\n" + rows("0.1,{},{},{}\n"),
    "open3d.xyzrgb": "# x y z\n" + rows("{} {} {} 0.5 0.5 0.5\n"),
    "sentence.xyz": "# Points as z x y from scan 7\n" + rows("{2} {0} {1}\n"),
    "labelled.xyz": "# Columns: i x y z\n" + rows("0.5 {} {} {}\n"),
    "rows.npy": npy(POINTS.T),
    "image.npy": npy(POINTS.reshape(2, 2, 3).astype(np.float32)),
    "upper.pcd": pcd("binary").replace(b"x y z", b"X Y Z"),
    "compass.csv": "east,north,up\n" + rows("{},{},{}\n"),
    "realsense.ply": "ply\nformat ascii 1.0\nelement vertex 4\n"
    + "".join(f"property float32 {name}\n" for name in ("x", "y", "z", "red"))
    + "end_header\n"
    + rows("{} {} {} \n9 \n"),
    "vertices.obj": rows("v {} {} {}\n"),
}


@pytest.mark.parametrize("name", COUNTED | AS_PEOPLE_SAVE_THEM)
def test_every_spelling_gives_the_same_points(saved, name):
    path = saved(name, (COUNTED | AS_PEOPLE_SAVE_THEM)[name])
    np.testing.assert_array_equal(read_scan(path, ReadOptions("mm")).points, POINTS)


@pytest.mark.parametrize("name", COUNTED)
def test_a_file_cut_anywhere_before_its_last_number_is_refused(saved, name):
    data = COUNTED[name]
    last_number = len(data.split()[-1]) + 1 if name.startswith(("text", "counted")) else 0
    for length in range(len(data) - last_number):
        with pytest.raises(InputError, match=name):
            read_file(saved(name, data[:length]))


def test_compressed_organised_pcd_drops_nan_and_keeps_its_viewpoint(saved):
    points = np.tile(np.vstack([POINTS / 1000, [np.nan] * 3]), (20, 1))
    data = pcd("binary_compressed", points, width=10, height=10, viewpoint=(0, 0, 1, 1, 0, 0, 0))
    assert b"binary_compressed" in data
    reading = read_file(saved("frame.pcd", data))
    assert (reading.skipped, reading.units) == (20, "m")
    np.testing.assert_allclose(reading.scan().points[:4], POINTS, rtol=1e-6)
    np.testing.assert_array_equal(reading.scan().origin, [0, 0, 1000])
    with pytest.raises(InputError, match="cut short"):
        read_file(saved("cut.pcd", data[:-3]))


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_polygons_of_mixed_sizes_become_triangles(saved, encoding):
    data = ply(encoding, [(0, 1, 2, 3), (3, 1, 0)])
    faces = read_mesh(saved("mixed.ply", data), "mm").faces
    assert sorted(faces.tolist()) == [[0, 1, 2], [0, 2, 3], [3, 1, 0]]
    with pytest.raises(InputError, match="cut short"):
        read_file(saved("cut.ply", data[:-3]))


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "obj", "ply"])
def test_meshes_need_units_and_must_be_whole(saved, kind):
    data = BOX.export(file_type=kind)
    path = saved(f"box.{kind[:3]}", data)
    mesh = read_mesh(path, "in")
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(24_000 * 25.4**3)
    with pytest.raises(InputError, match="--units"):
        read_mesh(path, None)
    with pytest.raises(InputError):
        read_mesh(saved(f"cut.{kind[:3]}", data.rstrip()[:-4]), "in")


def test_a_mesh_read_as_a_scan_is_its_surface(saved):
    scan = read_scan(saved("box.stl", BOX.export(file_type="stl")))
    np.testing.assert_allclose(np.abs(scan.points / [10, 15, 20]).max(axis=1), 1)
    assert len(scan.points) > 1000
    assert not scan.has_rays


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xyz", "", "empty"),
        ("a.xyz", "1 2\n3 4\n", "no points"),
        ("a.xyz", "nan nan nan\n" * 3, "no valid points"),
        ("a.xyz", "1 2 3\n4 5 6\n7 8", "line 3"),
        ("a.csv", "1,2,3\n4,five,6\n", "line 2 holds 'five'"),
        ("a.csv", "x,y,z\n1?,2,3\n4,5,6\n", "line 2 holds"),
        ("a.csv", "id,x,y,z\n1,1,2,3\n2,4,5,6\nTotal,5,7,9\n", "last line"),
        ("a.csv", "".join(f"{row},1.5,2,3\n" for row in range(9)), "numbers the rows"),
        ("a.csv", "1,2,3\n".encode("utf-16"), "UTF-8"),
        ("a.obj", "v 1 2 3\n".encode("utf-16"), "UTF-16"),
        ("a.csv", "".join(f"{5 * row},1.5,2,3\n" for row in range(9)), "numbers the rows"),
        ("a.csv", "t,east,north,up\n0.5,1,2,3\n", "does not name x, y and z"),
        ("a.txt", '"x" "y" "z"\n"1" 1.5 2 3\n', "3 names, but its first row has 4"),
        ("a.txt", "Point ID X Y Z\n7 1.5 2 3\n", "5 names, but its first row has 4"),
        ("a.csv", "x,y,z\n1,5,2,25,400,0\n", "3 names, but its first row has 6"),
        ("a.csv", "1,5,2,05,400,0\n", "both values and digits"),
        ("a.csv", "1.5,2.5,999.5\n1.5,2.5,1,400.5\n", "line 2 holds more than 3"),
        ("a.tsv", "1.5\t2.5\t1,400\n", "both points and commas"),
        ("a.csv", "1.5," * 40, "one point on each line"),
        ("a.csv", "x (px),y (px),z (mm)\n1,2,3\n", "unit of its column"),
        ("a.csv", "x,y,z (um)\n1,2,3\n", "different units"),
        ("a.csv", "1.5,2.5,1,400.5\n", "both values and digits"),
        ("a.ply", ply("binary_big_endian").replace(b"float z", b"short z"), "8 bytes more"),
        ("a.csv", "x (m),y (m),z (mm)\n1,2,3\n", "different units"),
        ("a.pcd", pcd("ascii").replace(b"x y z", b"a b c"), "fields are a, b, c"),
        ("a.ply", ply("ascii", [(0, 1, 9)]), "missing"),
        ("a.npy", npy(np.array([{}], dtype=object)), "pickle"),
        ("a.npy", npy(np.ones((48, 64))), r"\(N, 3\)"),
        ("a.png", image(np.ones((4, 4), np.uint16)), "--intrinsics"),
        ("a.csv", "Angle (deg),Height,Distance\n0,2,3\n", "'Angle.deg.' is no coordinate"),
        ("a.xyz", "# r theta z\n1 2 3\n", "no coordinate"),
        ("a.csv", "A;B;C\n\N{DEGREE SIGN};mm;mm\n1;2;3\n", "no coordinate"),
        ("a.csv", "x,z,intensity\n1,2,3\n", "no coordinate"),
        ("a.csv", text(np.c_[PIXELS, DOME], ","), "pixels"),
        ("a.txt", text(np.c_[PIXELS, DOME / 1000, PIXELS]), "pixels"),
        ("a.txt", text(np.c_[PIXELS[:, 1], DOME]), "number the rows or the lines"),
        ("a.npy", npy(np.c_[PIXELS, DOME]), "pixels"),
        ("a.ply", ply("ascii", [(0, 1, 2)]) + b"3 1 2 3\n", "6 rows but its header states 5"),
        ("a.sldprt", "part", "as STEP or STL"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(saved, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_file(saved(name, data))


@pytest.mark.parametrize(
    ("scale", "scene", "units"),
    [(1, False, "mm"), (0.001, False, "m"), (0.05, False, None), (0.05, True, "m")],
)
def test_units_are_chosen_only_when_one_is_plausible(saved, scale, scene, units):
    reading = read_file(saved("a.npy", npy(POINTS * scale)), ReadOptions(scene=scene))
    assert reading.units == units
    if units is None:
        with pytest.raises(InputError, match="--units"):
            reading.scan()


@pytest.mark.parametrize(
    ("header", "millimetres"),
    [
        ("Z (inch),Y (inch),X (inch)", 25.4),
        ("z [\N{MICRO SIGN}m],y [\N{MICRO SIGN}m],x [\N{MICRO SIGN}m]", 0.001),
        ("z in metres,y in metres,x in metres", 1000),
        ("z / cm,y / cm,x / cm", 10),
        ("z,y,x\n[cm],[cm],[cm]", 10),
        ("# z,y,x [cm]", 10),
        (",".join(f"{axis}\uff08cm\uff09" for axis in "\uff3aYX"), 10),
    ],
)
def test_a_header_states_the_order_and_units_of_the_columns(saved, header, millimetres):
    path = saved("a.csv", f"{header}\n" + rows("{2},{1},{0}\n"))
    np.testing.assert_allclose(read_scan(path).points, POINTS * millimetres)


@pytest.mark.parametrize(
    "gap", ["-nan(ind)", "1.#QNAN", "-1.#IND00", "1.#INF", "#N/A", "#DIV/0!", "#WERT!"]
)
@pytest.mark.parametrize("header", ["", "x,y,z\n"])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_a_row_without_a_number_is_counted_wherever_it_is(saved, gap, header, delimiter):
    for row in (f"{gap},1,2\n", f"1,{gap},2\n", f"{gap},{gap},{gap}\n"):
        data = header + row + rows("{},{},{}\n") + row
        reading = read_file(saved("a.csv", data.replace(",", delimiter)))
        assert (reading.skipped, reading.contents.points.tolist()) == (2, POINTS.tolist())


def test_text_ply_counts_its_surplus_rows_and_its_windows_nan(saved):
    reading = read_file(saved("a.ply", ply("ascii").replace(b"410.5", b"1.#QNAN") + b"9 1 2 3\n"))
    assert (len(reading.contents.points), reading.skipped) == (3, 2)
    assert "more than its header states" in reading.contents.remarks[0]


def test_points_on_a_whole_grid_may_have_normals_or_colours(saved):
    points = np.c_[PIXELS, DOME[:, 2]]
    for more in (DOME / np.linalg.norm(DOME, axis=1)[:, None], np.c_[PIXELS, PIXELS[:, 0]]):
        reading = read_file(saved("a.xyz", text(np.c_[points, more])))
        np.testing.assert_array_equal(reading.contents.points, points)


def test_a_pose_may_be_flat_or_lack_its_last_row(saved):
    turn = np.array([[0, -1, 0, 10], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    path = saved("a.npy", npy(POINTS))
    for form in (turn.ravel(), turn.T.ravel(), turn[:3], turn[:3].ravel()):
        saved("poses.json", json.dumps({"a": form.tolist()}))
        np.testing.assert_allclose(read_scan(path).to_table.apply(np.eye(3)[0]), [10, 1, 0])
    saved("poses.json", json.dumps({"a.npy": [1, 2, 3, 0, 0, 0, 1]}))
    with pytest.raises(InputError, match="4 x 4"):
        read_scan(path)


def test_poses_beside_the_scans_are_used_and_checked(saved):
    turn = [[0, -1, 0, 0.01], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    saved("poses.json", json.dumps({"a.npy": turn, "b.npy": np.transpose(turn).tolist()}))
    paths = [saved(f"{name}.npy", npy(POINTS / 1000)) for name in "abc"]
    np.testing.assert_allclose(read_scan(paths[0]).to_table.apply(np.eye(3)[0]), [10, 1, 0])
    for path, cause in zip(paths[1:], ["by rows", "no pose for c.npy"], strict=True):
        with pytest.raises(InputError, match=cause):
            read_scan(path)


def test_the_sensor_is_given_in_the_units_of_the_file(saved):
    path = saved("a.csv", "X [cm],Y [cm],Z [cm]\n" + rows("{},{},{}\n"))
    scan = read_scan(path, ReadOptions(sensor=(1, 2, 3)))
    np.testing.assert_array_equal(scan.points, POINTS * 10)
    np.testing.assert_array_equal(scan.origin, [10, 20, 30])


def test_depth_images_must_be_16_bit_whole_and_of_the_cameras_size(saved):
    options = ReadOptions(intrinsics=Intrinsics(100, 100, 1, 1, size=(30, 20)))
    depth = np.random.default_rng(0).integers(1, 999, (20, 30), dtype=np.uint16)
    bad = {
        "16-bit": image(depth.astype(np.uint8)),
        "pixels": image(depth.T),
        "cut": image(depth)[:400],
    }
    for cause, data in bad.items():
        with pytest.raises(InputError, match=cause):
            read_file(saved("a.png", data), options)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".stl"])
def test_written_meshes_open_in_another_reader(tmp_path, suffix):
    path = tmp_path / f"parts{suffix}"
    write_meshes(path, [Mesh(BOX.vertices, BOX.faces), Mesh(BOX.vertices + 50, BOX.faces)])
    loaded = trimesh.load_mesh(path)
    assert loaded.volume == pytest.approx(48_000)
    np.testing.assert_allclose(loaded.bounds, [[-10, -15, -20], [60, 65, 70]])


def test_a_written_cloud_states_its_units(tmp_path):
    path = tmp_path / "tiny.ply"
    write_cloud(path, [POINTS[:1] / 64, POINTS[1:] / 64])
    np.testing.assert_array_equal(read_scan(path).points, POINTS / 64)
    assert len(np.unique(trimesh.load(path).colors, axis=0)) == 2


@pytest.mark.skipif("BELIEFSCAN_DATA" not in os.environ, reason="needs BELIEFSCAN_DATA")
def test_files_that_real_tools_wrote():
    files = Path(os.environ["BELIEFSCAN_DATA"], "formats").rglob("*.*")
    counts = {
        path.name: len(read_file(path).contents.points)
        for path in files
        if path.suffix in SUFFIXES and path.stem != "LICENSE"
    }
    expected = {"bunny.pcd": 397, "milk.pcd": 13704, "platonic_shelf.ply": 50, "fuze.ply": 502}
    assert expected.items() <= counts.items()
