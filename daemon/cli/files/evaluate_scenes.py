"""`beliefscan evaluate`, for a data set of scenes in the BOP layout."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.files.failures import Failures, naming
from beliefscan.daemon.cli.files.inputs import Inputs
from beliefscan.daemon.cli.output import counted, note, print_table, progress_bar, say
from beliefscan.daemon.operations.evaluation import (
    SceneAnswers,
    SceneEvaluation,
    Truth,
    evaluate_scenes,
    scene_answers,
)
from beliefscan.drivers.files.bop import Estimate, bop_images, bop_names, write_bop_results

if TYPE_CHECKING:
    from beliefscan.daemon.operations.recognizer import Recognizer


def run_on_scenes(
    scenes: list[Path],
    recognizer: "Recognizer",
    inputs: Inputs,
    results: Path | None,
    failures: Failures,
) -> SceneEvaluation | None:
    """None if no image has true poses."""
    images, library = bop_images(scenes), recognizer.library
    numbers = _object_numbers(library.names, bop_names(scenes))
    names = {number: name for name, number in numbers.items()}
    if not images:
        raise InputError(f"{scenes[0] / 'depth'} and its like hold no depth images to test.")
    if not results and all(image.truth is None for image in images):
        raise InputError(f"{scenes[0]} has no scene_gt.json. Pass --results to write the poses.")
    if untaught := {one.number for image in images for one in image.truth or []} - names.keys():
        note(f"Not in the library, so expected to get no name: objects {sorted(untaught)}")
    answers, estimates = list[SceneAnswers](), list[Estimate]()
    with progress_bar("recognising") as report:
        for done, image in enumerate(images):
            report(done, len(images))
            with failures.noted():
                scene, began = inputs.scene(image.path), time.perf_counter()
                with naming(image.path):
                    views = [find.view for find in recognizer.finds(scene, inputs.background)]
                seconds = time.perf_counter() - began
                estimates += [
                    Estimate(
                        image, numbers[view.best], view.belief[view.best], view.pose.pose, seconds
                    )
                    for view in views
                    if view.best and view.best in numbers and view.pose
                ]
                if image.truth is not None:
                    truths = [
                        Truth(names[n], pose, shows) for n, pose, shows in image.truth if n in names
                    ]
                    answers.append(scene_answers(str(image.path), views, truths, seconds))
    if results:
        try:
            write_bop_results(results, estimates)
        except OSError as error:
            raise InputError(f"{results} cannot be written: {error.strerror}.") from error
        note(f"Wrote {counted(len(estimates), 'pose')} to {results}.")
    return evaluate_scenes(answers) if answers else None


def _object_numbers(names: tuple[str, ...], listed: dict[str, int]) -> dict[str, int]:
    numbers = {name: listed[name] for name in names if name in listed}
    numbers |= {name: int(name[4:]) for name in names if re.fullmatch(r"obj_[0-9]+", name)}
    if not numbers:
        raise InputError(
            "No object of the library is named like the data set's, as in obj_000001. "
            "Teach them with `beliefscan learn --from models --units mm`."
        )
    return numbers


def print_scene_evaluation(result: SceneEvaluation) -> None:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%} ({part} of {whole})" if whole else "there are none"

    say(f"{counted(result.images, 'image')}, {result.seconds:.2f} s each")
    say(f"objects at least half visible, named and posed: {share(result.found, result.objects)}")
    say(f"names that are right: {share(result.right_names, result.names)}")
    say(f"confident names that are right: {share(result.right_confident, result.confident)}")
    if result.mistakes:
        say("")
        rows = [(one.file, one.answer, f"{one.belief:.3f}") for one in result.mistakes]
        print_table(("image", "wrong name or pose", "belief"), rows)
    if result.missed:
        say("")
        print_table(("image", "missed"), [(one.file, one.truth) for one in result.missed])
