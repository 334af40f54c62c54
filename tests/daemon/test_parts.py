import numpy as np

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import scan_view
from beliefscan.daemon.cli.display import describe
from beliefscan.daemon.storage.library import LibraryFile
from benchmarks.toys import USUAL, Toy


def test_views_name_the_parts_and_votes_follow_them(state, client):
    toy, rng = Toy(USUAL), np.random.default_rng(0)
    LibraryFile(state / "library.db").add(learn_object("toy", toy.mesh), toy.mesh)
    client.start()
    for degrees in (-100, -80):
        scan = scan_view(toy.solid, rng, rotation=rotation_about(np.eye(3)[0], degrees))
        done = client.submit(scan.points, origin=scan.origin)
    assert sorted(part.track for part in done.view.parts) == list(range(6))
    assert sum(part.points for part in done.view.parts) > 0.98 * len(scan.points)
    for part in done.view.parts:
        [name], votes = part.passed, done.votes.parts[part.track]
        assert votes.votes == {name: 2}
        assert min(part.belief[name], votes.belief[name]) > 0.99
    assert "parts: toy/1 1.00, " in describe(done.view)
