import os
import subprocess
import sys

import pytest

from beliefscan.compute.simd.sources import source_digest

FILES = {
    "__init__.py": "",
    "shapes/__init__.py": "from beliefscan.compute.shapes.round import area",
    "shapes/round.py": "from beliefscan.compute.shapes.constants import PI",
    "shapes/constants.py": "import beliefscan.compute.shapes\nPI = 3",
    "unrelated.py": "",
}


def digest_of(caller, folder, changes):
    for name, text in (FILES | {"caller.py": caller} | changes).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return source_digest(folder / "caller.py", folder)


@pytest.mark.parametrize(
    "caller",
    [
        "from beliefscan.compute.shapes.round import area",
        "from beliefscan.compute.shapes import area",
        "from beliefscan.compute.shapes import (\n    round as circles,\n)",
        "from beliefscan.compute import shapes",
        "import math, beliefscan.compute.shapes.round as circles",
        "from .shapes import round",
        "from . import shapes",
        "try:\n    from beliefscan.compute.shapes import *\nfinally:\n    pass",
    ],
)
def test_a_cache_is_named_by_all_that_its_kernels_can_reach(caller, tmp_path):
    before = digest_of(caller, tmp_path / "before", {})
    assert digest_of(caller, tmp_path / "callee", {"shapes/constants.py": "PI = 3.14"}) != before
    assert digest_of(caller, tmp_path / "other", {"unrelated.py": "E = 2.7"}) == before


PROGRAM = """
import numba, numpy as np
from beliefscan.compute.simd.jit import helper, kernel
from beliefscan.compute.simd.lanes import lane_numbers, total

@helper
def offset(values):
    return values.sum()

@kernel
def summed(values):
    return total(lane_numbers()) + offset(values)

def own():
    pass

print(summed(np.ones(3)), numba.njit(own) is own)
"""


def test_disabling_the_compiler_leaves_our_kernels_working_and_holds_for_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "program.py"]
    assert subprocess.check_output(command, env=environment, text=True) == "123.0 True\n"
