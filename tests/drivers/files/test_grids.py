import json
import struct
import zlib

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files import Intrinsics, ReadOptions, read_file
from tests.drivers.files.samples import dome, image, npy, text

HEIGHTS = (430 - dome()[..., 2] + np.arange(24) / 10).round(2)
HEIGHTS[:2] = HEIGHTS[:, -3:] = HEIGHTS[7, 0] = np.nan
ROWS, COLUMNS = np.nonzero(np.isfinite(HEIGHTS))
POINTS = np.c_[2 * COLUMNS, 0.5 * ROWS, HEIGHTS[ROWS, COLUMNS]]
PITCH = {"pitch": (2, 0.5)}
COUNTS = {**PITCH, "depth_scale": 0.01}


def marked(marker, scale=1, kind=float):
    return np.where(np.isnan(HEIGHTS), marker, (HEIGHTS * scale).round(2)).astype(kind)


def with_axes(corner, x=2.0, y=0.5, delimiter=","):
    table = np.block([[np.inf, x * np.arange(24)], [y * np.arange(20)[:, None], HEIGHTS]])
    return text(table, delimiter).replace("inf", corner).replace("nan", "")


GAPS = text(HEIGHTS, ",").replace("nan", "")
HEIGHT_MAPS = {
    "marked.csv": (text(marked(-99999.9999), ","), PITCH),
    "gaps.csv": (GAPS, PITCH),
    "zeros.txt": ("Scan 7\n" + text(marked(0)), PITCH),
    "german.csv": (text(marked(-999.99), ";").replace(".", ",").replace("\n", ";\r\n"), PITCH),
    "microns.tsv": (text(marked(-9999999, 1000), "\t"), {**PITCH, "units": "um"}),
    "stated.csv": ("Unit,um\n" + text(marked(np.nan, 1000), ","), PITCH),
    "axes.csv": ("Part\nRows,Columns\n20,24\n" + with_axes("Y\\X") + "End\n", {}),
    "corner.csv": (with_axes("", delimiter=";").replace(".", ","), {}),
    "titled.csv": ("Scan 7" + "," * 23 + "\n" + "," * 23 + "\n" + GAPS + " \n", PITCH),
    "sheet.csv": ("," * 24 + "\n" + with_axes("") + "," * 24 + "\n", {}),
    "pandas.csv": (with_axes("", 1, 1), PITCH),
    "array.npy": (npy(HEIGHTS), PITCH),
    "float.tiff": (image(marked(np.nan, kind="f4"), "TIFF", compression="tiff_lzw"), PITCH),
    "lowest.tif": (image(marked(np.finfo("f4").min, kind="f4"), "TIFF"), PITCH),
    "nodata.tif": (image(marked(-1, kind="f4"), "TIFF", tiffinfo={42113: "-1"}), PITCH),
    "counts.tif": (image(marked(0, 100, ">u2"), "TIFF"), COUNTS),
    "signed.tif": (image(marked(2**15, 100, "u2"), "TIFF", tiffinfo={339: 2}), COUNTS),
    "counts.png": (image(marked(65535, 100, "u2")), COUNTS),
}


@pytest.mark.parametrize("name", HEIGHT_MAPS)
def test_every_form_of_height_map_gives_the_same_points_seen_from_above(saved, name):
    data, options = HEIGHT_MAPS[name]
    reading = read_file(saved(name, data), ReadOptions(**options))
    np.testing.assert_allclose(reading.scan().points, POINTS, atol=1e-4)
    assert reading.scan().direction.tolist() == [0, 0, -1]
    assert 0 < reading.skipped <= HEIGHTS.size - len(POINTS)


def test_any_number_of_empty_rows_keeps_the_others_in_place(saved):
    path = saved("a.csv", ("," * 23 + "\n") * 300 + GAPS)
    points = read_file(path, ReadOptions(**PITCH)).scan().points
    np.testing.assert_allclose(points, POINTS + np.r_[0, 150, 0])


def test_a_table_levelled_to_zero_keeps_its_zeros(saved):
    heights = np.random.default_rng(0).normal(0, 0.01, (30, 30)).round(2)
    heights[10:20, 10:20] += 8
    assert read_file(saved("a.npy", npy(heights)), ReadOptions(**PITCH)).skipped == 0


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("a.csv", text(HEIGHTS, ","), {}, "height map, pass --pitch"),
        ("a.csv", with_axes("Y/X").replace(",4,", ",,", 1), {}, "axes"),
        ("a.csv", with_axes("", 1, 1), {}, "--pitch"),
        ("a.csv", text(marked(np.nan, 1000), ","), PITCH, "--units"),
        ("a.csv", text(HEIGHTS, ",")[:-40], PITCH, "line 20 holds"),
        ("a.tif", image(marked(0, 100, "u2"), "TIFF"), PITCH, "--depth-scale"),
        ("a.tif", image(marked(0, 1, "u1"), "TIFF"), PITCH, "picture"),
        ("a.tif", image(marked(0, 1, "f4"), "TIFF")[:900], PITCH, "cut short"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_doubtful_height_maps_are_refused(saved, name, data, options, cause):
    with pytest.raises(InputError, match=cause):
        read_file(saved(name, data), ReadOptions(**options))


def test_oversize_images_are_refused_from_their_header(saved):
    png = bytearray(image(np.ones((2, 2), "u2")))
    png[16:24] = struct.pack(">II", 9000, 9000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    tiff = image(np.ones((77, 77), "f4"), "TIFF").replace(b"M\0\0\0", struct.pack("<I", 9000))
    for name, data in (("a.png", png), ("a.tif", tiff)):
        with pytest.raises(InputError, match="more than 20,000,000 pixels"):
            read_file(saved(name, data), ReadOptions(**COUNTS))


DEPTH = image(np.array([[2000, 0, 65535], [0, 0, 4000]], np.uint16))
SEEN = [[-5, -1.25, 500], [10, 2.5, 1000]]
PINHOLE = {"fx": 100, "fy": 200, "cx": 1, "cy": 0.5}
MATRIX = [100, 0, 1, 0, 200, 0.5, 0, 0, 1]


@pytest.mark.parametrize(
    "camera",
    [
        {**PINHOLE, "depth_scale": 0.25},
        {"fx": 100, "fy": 200, "ppx": 1, "ppy": 0.5, "depth_scale": 0.00025},
        {"intrinsic_matrix": [100, 0, 0, 0, 200, 0, 1, 0.5, 1], "depth_scale": 4000},
        {"K": MATRIX, "width": 3, "height": 2, "depth_scale": 0.25},
        {"K": np.reshape(MATRIX, (3, 3)).tolist(), "depth_units": 0.00025},
        {**PINHOLE, "depthScale": "0.25", "depth_unit": "mm"},
        {**PINHOLE, "factor_depth": 4000, "depth_max": 3},
        {**PINHOLE, "param-depthunits": 250},
        {"camera_matrix": {"rows": 3, "cols": 3, "data": MATRIX}, "DepthMapFactor": 4000},
        {"color": {**PINHOLE, "fx": 9}, "depth": PINHOLE, "depth_scale": 0.25},
        {"7": {"cam_K": MATRIX, "depth_scale": 0.25}},
    ],
)
def test_depth_images_use_the_intrinsics_beside_them(saved, camera):
    saved("intrinsics.json", json.dumps(camera))
    reading = read_file(saved("a.png", DEPTH))
    np.testing.assert_allclose(reading.scan().points, SEEN)
    np.testing.assert_array_equal(reading.scan().origin, 0)
    assert (reading.units_from, reading.skipped) == ("file", 4)


def test_a_bop_scene_gives_each_image_its_own_camera(saved):
    cameras = {str(at): {"cam_K": MATRIX, "depth_scale": at / 8} for at in (1, 2)}
    saved("scene_camera.json", json.dumps(cameras))
    np.testing.assert_allclose(read_file(saved("depth/000002.png", DEPTH)).scan().points, SEEN)
    with pytest.raises(InputError, match="cameras differ"):
        read_file(saved("depth/000003.png", DEPTH))


def test_a_depth_scale_that_is_assumed_or_doubtful_is_told(saved):
    path = saved("a.png", DEPTH)
    saved("a.json", json.dumps(PINHOLE))
    assert read_file(path).units_from == "default"
    assert "1 mm a count" in read_file(path).contents.remarks[0]
    saved("a.json", json.dumps({**PINHOLE, "depth_scale": 0.0125}))
    np.testing.assert_allclose(read_file(path).scan().points * 20, SEEN)
    assert "38 m away" in read_file(path).contents.remarks[0]
    saved("a.json", json.dumps({**PINHOLE, "depth_scale": 1, "depth_units": 0.0001}))
    with pytest.raises(InputError, match="disagree"):
        read_file(path)


def test_a_float_depth_image_is_in_metres_or_millimetres_by_its_size(saved):
    path = saved("a.tif", image(dome()[..., 2].astype("f4") / 1000, "TIFF"))
    scan = read_file(path, ReadOptions(intrinsics=Intrinsics(200, 200, 12, 10))).scan()
    np.testing.assert_allclose(scan.points, dome().reshape(-1, 3), atol=0.002)
