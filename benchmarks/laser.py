"""Real laser scans of single objects and of objects cut from a heap, against nine meshes."""

from benchmarks.cut_outs import workload
from benchmarks.real import LASER


def run(options):
    return workload(LASER, options, named=0.98, confident=0.95)
