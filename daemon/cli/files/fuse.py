"""`beliefscan fuse`."""

from pathlib import Path

import click
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.scans.registration import align, stage_pose
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.paths import FILE, check_is_no_input, files_argument
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import print_json, progress_bar, say
from beliefscan.drivers.files import write_cloud


@click.command("fuse")
@files_argument()
@click.option("--export", type=FILE, required=True, help="The PLY file to write, a colour a view.")
@input_options
@json_option
def fuse_command(files: list[Path], export: Path, inputs: Inputs, as_json: bool) -> None:
    """Merge scans of one object by their rough poses, refined where they overlap."""
    check_is_no_input(export, files)
    scans = [inputs.one_object(inputs.read(path)) for path in files]
    if any(scan.to_table is None for scan in scans):
        raise InputError("Fusing needs each scan's rough pose. Pass --poses FILE.")
    if empty := [path for path, scan in zip(files, scans, strict=True) if not len(scan.points)]:
        raise InputError(f"{empty[0]}: the table is empty.")
    with progress_bar("aligning") as report:
        aligned = align(scans, report)
    clouds = []
    for path, rough, refined in zip(files, scans, aligned, strict=True):
        pose = stage_pose(refined)
        clouds.append(pose.apply(rough.points))
        moved = np.linalg.norm(clouds[-1] - stage_pose(rough).apply(rough.points), axis=1).mean()
        if as_json:
            motion = {"rotation": pose.rotation, "translation": pose.translation}
            print_json({"file": str(path), "moved": moved, **motion})
        else:
            say(f"{path}: moved {moved:.2f} mm from its stated pose")
    write_cloud(export, clouds)
