"""View classes: the paper's experiment, and the harder one over every class of an object.

Each test image has a fresh viewpoint, roll, distance, lamps, blur and noise.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.recognition.sides import class_beliefs
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.compute.viewclasses import ViewClassifier, belief_from_pose, view_classes
from beliefscan.compute.viewclasses.appearance import AppearanceModel, class_evidence
from beliefscan.compute.viewclasses.camera import look, unit_mesh
from beliefscan.compute.viewclasses.paper import PaperModel
from beliefscan.compute.viewclasses.photograph import photograph, random_camera
from beliefscan.compute.viewclasses.picture import UnusableViewError, cut_out
from beliefscan.compute.viewclasses.renders import photographed, predictions
from beliefscan.drivers.files import read_mesh
from benchmarks.blocks import cube_with_three_cuts, fork
from benchmarks.report import MissingDataError, Options, Row, data_folder, rate, timed

IMAGE_SIZE = 160
# Parts that no turn maps onto themselves: classes that a symmetry exchanges cannot be told apart.
CAD_PARTS = {"angle_block.STL": "in", "featuretype.STL": "in", "idler_riser.STL": "in"}


@dataclass
class Subject:
    name: str
    mesh: Mesh

    def __post_init__(self) -> None:
        self.classes = view_classes(self.mesh)
        self.unit = unit_mesh(self.mesh, self.classes)
        self.classifier = ViewClassifier(self.mesh, self.classes)

    @cached_property
    def appearance(self) -> AppearanceModel:
        return AppearanceModel(self.unit)

    def image(self, viewpoint: Floats, rng: np.random.Generator) -> Floats:
        camera = random_camera(viewpoint, IMAGE_SIZE, rng)
        surface = look(self.unit, camera, (IMAGE_SIZE, IMAGE_SIZE))
        return np.clip(255 * photograph(self.unit, camera, surface, rng), 0, 255).round()

    def random_view(self, kind: str, rng: np.random.Generator) -> tuple[Floats | Scan, int]:
        """An image or a scan from anywhere on the sphere, and its true class."""
        if kind == "images":
            viewpoint = unit(rng.normal(size=3))
            return self.image(viewpoint, rng), int(self.classes.class_of(viewpoint))
        scan = scan_view(self.mesh, rng)
        truth = self.classes.class_of(scan.to_table.translation - self.classes.center)
        return Scan(scan.points, scan.origin), int(truth)


def run(options: Options) -> list[Row]:
    subjects = [Subject("cube", cube_with_three_cuts()), Subject("fork", fork())]
    rows = list(five_classes(*subjects, options))
    try:
        folder = data_folder("cad")
        subjects += [Subject(f, read_mesh(folder / f, units)) for f, units in CAD_PARTS.items()]
    except MissingDataError as reason:
        rows.append(Row("CAD parts", f"skipped; {reason}"))
    rows += all_classes(subjects, "images", "default", options)
    rows += all_classes(subjects, "images", "paper", options)
    rows += all_classes(subjects, "scans", "default", options)
    rows += all_classes(subjects[:2], "scans", "paper", options)
    rows += published(subjects, options)
    return rows + list(speeds(subjects[0], options))


def five_classes(cube: Subject, prongs: Subject, options: Options) -> Iterator[Row]:
    """The cube's three largest classes and the fork's two, told from each other."""
    chosen = {
        "C1": (cube, 0),
        "C2": (cube, 1),
        "C3": (cube, 2),
        "F1": (prongs, 0),
        "F2": (prongs, 1),
    }
    rng, each = options.rng(), options.trials(100)
    pictures = [
        cut_out(subject.image(viewpoint, rng))
        for subject, number in chosen.values()
        for viewpoint in subject.classes.random_directions(number, each, rng)
    ]
    paper = PaperModel(
        [predictions(s.unit, s.classes, n, photographed) for s, n in chosen.values()]
    )
    log_priors = np.log([subject.classes.priors[n] for subject, n in chosen.values()])
    scores = {"default": [], "paper": []}
    for picture in pictures:
        of_cube, of_fork = (
            class_evidence(s.classes, s.appearance.matches(picture)) for s in (cube, prongs)
        )
        scores["default"].append([*of_cube[:3], *of_fork[:2]])
        scores["paper"].append(paper.log_likelihoods(picture) + log_priors)
    truths = np.arange(len(chosen)).repeat(each)
    for method, table in scores.items():
        first, second = np.argsort(-np.array(table), axis=1).T[:2]
        either = np.where(second == truths, second, first)
        for choice, named, target in ("first", first, 0.97), ("first or second", either, 0.99):
            title = f"3 + 2 classes, {method}: {choice} choice"
            yield rate(title, named == truths, target if method == "default" else None)
            yield Row("  classified as", "".join(f"{name:>5}" for name in chosen))
            for truth, name in enumerate(chosen):
                counts = np.bincount(named[truths == truth], minlength=len(chosen))
                yield Row(f"  belongs to {name}", "".join(f"{count:5}" for count in counts))


def all_classes(subjects: list[Subject], kind: str, method: str, options: Options) -> Iterator[Row]:
    """Views from all round, among the classes of their own object. A refusal counts as wrong."""
    rng, ranks, confidences = options.rng(), [], []
    for subject in subjects:
        own = []
        for _ in range(options.trials(400)):
            seen, truth = subject.random_view(kind, rng)
            try:
                found = subject.classifier.classify(seen, method)
            except UnusableViewError:
                found = None
            answered = found is not None and found.best is not None
            own.append((found.belief > found.belief[truth]).sum() if answered else np.inf)
            confidences.append(found.belief.max() if answered else 0.0)
        ranks += own
        if method == "default":
            title = f"  {subject.name}, {len(subject.classes)} classes, {kind}: first choice"
            yield rate(title, np.equal(own, 0))
    title, aimed = (
        f"{len(subjects)} objects, {kind}, {method}",
        (kind, method) == ("images", "default"),
    )
    right = np.equal(ranks, 0)
    yield rate(f"{title}: first choice", right, 0.97 if aimed else None)
    yield rate(f"{title}: first or second", np.less(ranks, 2), 0.99 if aimed else None)
    yield rate(f"{title}: wrong at 0.99 belief", ~right[np.greater(confidences, 0.99)])


def published(subjects: list[Subject], options: Options) -> Iterator[Row]:
    """The belief that `view/` carries, which comes from the recognised pose."""
    rng, right = options.rng(), []
    library = Library(learn_object(subject.name, subject.mesh) for subject in subjects)
    for subject in subjects:
        for _ in range(options.trials(400)):
            scan, truth = subject.random_view("scans", rng)
            belief = class_beliefs(observe(scan, library), scan).get(subject.name)
            right.append(belief is not None and belief.argmax() == truth)
    yield rate(f"{len(subjects)} objects, scans, by recognised pose: first choice", right)


def speeds(subject: Subject, options: Options) -> Iterator[Row]:
    rng = options.rng()
    fresh = [DEMO_OBJECTS["lemon"].mesh(rings=64) for _ in range(3)]
    yield Row("classes of a 16,000-triangle mesh", f"{timed(view_classes, fresh)[1] * 1e3:.0f} ms")
    scan, pose = Scan(np.zeros((1, 3)), np.zeros(3)), Pose(translation=np.array([0, 0, 400.0]))
    _, seconds = timed(
        lambda _: belief_from_pose(subject.classes, scan, pose, 1e-4 * np.eye(6)), range(200)
    )
    yield Row("belief from a pose", f"{seconds * 1e3:.2f} ms")
    start = time.process_time()
    AppearanceModel(subject.unit)
    yield Row("templates of the cube", f"{time.process_time() - start:.1f} s")
    for kind in ("images", "scans"):
        views = [subject.random_view(kind, rng)[0] for _ in range(options.trials(30))]
        _, seconds = timed(subject.classifier.classify, views)
        yield Row(f"classifying {kind} of the cube", f"{seconds * 1e3:.0f} ms each")
