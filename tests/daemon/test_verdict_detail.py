from functools import reduce

import numpy as np

from beliefscan.compute import Scan
from beliefscan.compute.recognition import Evidence, Library, accumulate, learn_object, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.operations.messages import verdict_message


def test_a_verdict_says_why_a_likely_object_gets_no_name():
    lemon, rng = DEMO_OBJECTS["lemon"], np.random.default_rng(0)
    library = Library([learn_object("lemon", lemon.mesh())])
    scans = [*(scan_view(lemon, rng) for _ in range(3)), Scan(np.zeros((0, 3)))]
    views = [observe(scan, library) for scan in scans]
    verdict = verdict_message(reduce(accumulate, views, Evidence.start(library)), run=1)
    assert (verdict.object, verdict.reason) == (None, "budget")
    assert verdict.confidence > 0.99
    assert verdict.detail == "lemon is likely, but the last view shows nothing, so it may be gone"
