"""What is left out of the messages about a large library."""

from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.recognition import Evidence, Library, accumulate, observe
from beliefscan.daemon.operations import messages
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import codec
from tests.daemon.harness import seen


@pytest.mark.parametrize("name", ["lemon", "cylinder"])
def test_beliefs_over_a_large_library_still_add_up(taught_library, name):
    taught = LibraryFile(taught_library).load()
    others = [replace(taught["block"], name=f"block {number}") for number in range(299)]
    library, scan = Library([*others, taught["lemon"]]), scan_of(seen(name))
    view = observe(scan, library)
    sent = messages.view_message(view, scan, run=1, number=1)
    votes = messages.votes_message(accumulate(Evidence.start(library), view), run=1)
    for event in (sent, votes):
        assert sum(event.belief.values()) + event.omitted + event.unknown == pytest.approx(1)
        assert event.omitted < 0.002
    assert [*sent.log_likelihood.values()] == np.sort(view.log_ratios)[::-1][:100].tolist()
    if name == "lemon":
        assert (sent.belief.keys(), votes.votes) == ({"lemon"}, {"lemon": 1})
        assert len(codec.encode(sent)) + len(codec.encode(votes)) < 6000
