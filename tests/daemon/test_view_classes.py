import io

import numpy as np
import pytest
from PIL import Image

from beliefscan.compute.geometry.pose import frame_along, spread_directions
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view, training_scans
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol.points import pack_scan
from beliefscan.protocol.replies import RefusedError
from benchmarks.aspects import Subject
from benchmarks.blocks import cube_with_three_cuts


def png(levels):
    Image.fromarray(levels.astype(np.uint8)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def teach(state, name, source):
    LibraryFile(state / "library.db").add(learn_object(name, source), source)


def test_views_images_and_scans_of_a_mesh_agree_on_its_classes(state, client):
    cube, rng = Subject("cube", cube_with_three_cuts()), np.random.default_rng(0)
    teach(state, "cube", cube.mesh)
    scan, truth = cube.random_view("scans", rng)
    client.start()
    beliefs = client.submit(scan.points, origin=scan.origin).view.view_classes
    assert list(beliefs) == ["cube"]
    assert np.argmax(beliefs["cube"]) == truth
    assert client.classify("cube", scan=pack_scan(scan.points, origin=scan.origin)).best == truth
    found = client.classify("cube", image=png(cube.image(cube.classes.characteristic_view(3), rng)))
    assert found.best == 3
    assert np.dot(found.viewpoint, found.characteristic_views[3]) > 0.99
    assert client.finish().views == 1


def test_an_object_fused_from_scans_has_classes_too(state, client):
    rng, mesh = np.random.default_rng(1), cube_with_three_cuts()
    turns = [frame_along(sight).T for sight in spread_directions(8)]
    teach(state, "fused", [scan_view(mesh, rng, rotation=turn) for turn in turns])
    scan = scan_view(mesh, rng)
    found = client.classify("fused", scan=pack_scan(scan.points, origin=scan.origin))
    assert len(found.belief) == len(found.priors) > 1
    assert np.dot(found.viewpoint, -scan.to_table.rotation[:, 2]) > 0.99


def test_bad_requests_are_refused_and_the_run_goes_on(state, client):
    rng = np.random.default_rng(2)
    loose = [Scan(v.points, v.origin) for v in training_scans(DEMO_OBJECTS["cylinder"], rng, 1)[0]]
    teach(state, "loose", loose)
    blank = png(np.zeros((40, 40)))
    client.start()
    for name, data, cause in [
        ("lemon", {}, "either"),
        ("lemon", {"image": b"not an image"}, "damaged"),
        ("lemon", {"image": blank}, "no object stands out"),
        ("pear", {"image": blank}, "no object 'pear'"),
        ("loose", {"image": blank}, "no view classes"),
    ]:
        with pytest.raises(RefusedError, match=cause):
            client.classify(name, **data)
    assert client.finish().views == 0
