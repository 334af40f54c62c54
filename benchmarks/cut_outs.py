"""Single real views against a library learned from meshes: what `laser` and `camera` share."""

from dataclasses import dataclass

from beliefscan.compute.recognition import Library, observe
from benchmarks import real
from benchmarks.report import Row, rate
from benchmarks.trials import belief_seconds, in_turn, learn_from_meshes

CONFIDENT = 0.99


@dataclass(frozen=True)
class Answer:
    """What one view said. `likeliest` leaves `unknown` aside, and `belief` is the belief in it."""

    title: str
    truth: str
    likeliest: str
    belief: float
    name: str | None
    is_posed_right: bool

    @property
    def is_named(self):
        return self.name == self.truth

    @property
    def is_confident(self):
        return self.name is not None and self.belief >= CONFIDENT


def chosen(cases, options):
    """All of the cases, or at a lower effort a random few."""
    return in_turn(cases, min(options.trials(len(cases)), len(cases)), options.rng())


def answer(case, library):
    view = observe(case.scan, library)
    likeliest = max(view.belief, key=view.belief.get)
    is_posed = view.best == case.truth.name and case.truth.is_at(view.pose.pose)
    belief = view.belief[likeliest]
    return Answer(case.title, case.truth.name, likeliest, belief, view.best, is_posed)


def answers_left_out(cases, library):
    """With each case's true object taken out of the library."""
    names = {case.truth.name for case in cases}
    rest = {name: Library(one for one in library.objects if one.name != name) for name in names}
    return [answer(case, rest[case.truth.name]) for case in cases]


def naming_rows(answers, likeliest=None, named=None, confident=None):
    wrong = [one.is_confident and not one.is_named for one in answers]
    return [
        rate("likeliest object right", [one.likeliest == one.truth for one in answers], likeliest),
        rate("named", [one.is_named for one in answers], named),
        rate("named confidently", [a.is_named and a.is_confident for a in answers], confident),
        rate("named, with the right pose", [one.is_posed_right for one in answers]),
        rate("given a confident wrong name", wrong, under=0.01),
    ]


def left_out_rows(answers):
    return [
        rate("true object left out: given a name", [one.name for one in answers]),
        rate("true object left out: confidently", [a.is_confident for a in answers], under=0.01),
    ]


def failure_rows(answers, left_out):
    def row(title, one):
        said = f"named {one.name}" if one.name else f"no name; likeliest {one.likeliest}"
        return Row(title, f"{said}, {one.belief:.3f}" + ", wrong pose" * one.is_named)

    return [
        *sorted((row(a.title, a) for a in answers if not a.is_posed_right), key=str),
        *sorted((row(f"left out: {a.title}", a) for a in left_out if a.name), key=str),
    ]


def workload(sets, options, **targets):
    library, cases = learn_from_meshes(real.meshes(sets)), chosen(real.cut_outs(sets), options)
    answers, left_out = [answer(case, library) for case in cases], answers_left_out(cases, library)
    seconds = belief_seconds([case.scan for case in cases], library)
    return [
        *naming_rows(answers, **targets),
        *left_out_rows(left_out),
        Row("points to belief (`ppf` has the peer's)", f"{seconds * 1e3:.1f} ms"),
        *failure_rows(answers, left_out),
    ]
