"""Household objects cut out of a depth camera's images by their masks, against 21 meshes."""

from benchmarks.cut_outs import workload
from benchmarks.real import CAMERA


def run(options):
    return workload(CAMERA, options, likeliest=0.92, named=0.8)
