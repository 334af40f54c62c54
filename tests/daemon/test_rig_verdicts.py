"""What a run on the rig says when the table or the stages are not as they should be."""

import pytest

from beliefscan.compute.recognition import learn_object
from beliefscan.daemon.storage.folder import LIBRARY_FILE
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators.arranging import Piece, arranged
from beliefscan.protocol import RefusedError, commands
from benchmarks.blocks import milled
from tests.daemon.harness import cli


def test_two_parts_are_several(rig, emulated, state):
    cube = milled(((0, 16), (0, 14), (0, 12)), [((0, 6), (0, 5), (6, 12))])
    LibraryFile(state / LIBRARY_FILE).add(learn_object("cube", cube), cube)
    emulated.world.part = arranged([Piece(cube, (-18, -12)), Piece(cube, (15, 18), yaw=30)])
    verdict = rig.identify()
    assert (verdict.reason, verdict.object, set(verdict.candidates)) == ("several", None, {"cube"})


def test_steps_lost_before_the_run_are_a_fault(rig, emulated, connect):
    emulated.motors["x"].slip(emulated.clock.now(), 4.0)
    with pytest.raises(RefusedError, match="lost steps"):
        rig.identify()
    [run] = rig.request(commands.ListRuns()).runs
    assert (run.reason, run.verdict, rig.status().state) == ("fault", None, "fault")


def test_no_name_is_given_if_the_views_run_out_before_its_proof(emulated, serve, connect, state):
    notched = milled(
        ((0, 40), (0, 30), (0, 20)), [((0, 5), (8, 20), (5, 15)), ((35, 40), (8, 14), (5, 15))]
    )
    LibraryFile(state / LIBRARY_FILE).add(learn_object("notched", notched), notched)
    emulated.place(notched)
    serve(emulated, scan={"max_views": 1, "confidence": 0.8})
    verdict = connect().identify()
    assert (verdict.reason, verdict.object, verdict.candidates) == ("budget", None, ["notched"])
    assert "0 of 1 verdicts change" in cli("replay", "--state", state).stderr


def test_a_part_too_thin_to_prove_gets_advice(emulated, serve, connect, state):
    foil = milled(((0, 40), (0, 25), (0, 0.4)), [])
    LibraryFile(state / LIBRARY_FILE).add(learn_object("foil", foil), foil)
    emulated.place(foil)
    serve(emulated, scan={"max_views": 1})
    verdict = connect().identify()
    assert (verdict.reason, verdict.candidates) == ("budget", ["foil"])
    assert "Stand it on another side" in verdict.detail
