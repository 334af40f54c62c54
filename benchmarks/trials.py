"""Runs of simulated views through the recogniser, and the rows that several workloads share."""

from dataclasses import dataclass, replace

from beliefscan.compute.recognition import Evidence, Library, accumulate, learn_object, observe
from beliefscan.compute.recognition.reliability import reliability
from beliefscan.compute.simulation import scan_view
from benchmarks.peers import ems_seconds
from benchmarks.report import Row, rate, timed


@dataclass(frozen=True)
class Trial:
    """A run: the name or label that is right (None for a stranger), and the evidence by view."""

    truth: str | None
    history: list[Evidence]

    def answer(self, views):
        """The top label after so many views, and the belief in it."""
        evidence = self.history[views - 1]
        totals = {None: evidence.unknown}
        for known, belief in zip(evidence.library.objects, evidence.probabilities, strict=False):
            totals[known.label or known.name] = totals.get(known.label or known.name, 0) + belief
        return max(totals.items(), key=lambda entry: entry[1])

    def verdict(self):
        """The first label that is sure enough, "unknown", or None if the run stays undecided."""
        for evidence in self.history:
            if evidence.outcome == "unknown":
                return "unknown"
            if evidence.label or evidence.outcome == "identified":
                return evidence.label or evidence.best
        return None


def in_turn(names, count, rng):
    """So many of the names, each as often as any other, in an order that favours none."""
    order = rng.permutation(len(names))
    return [names[order[at % len(names)]] for at in range(count)]


def unposed_view(solid, rng, **sensor):
    """A view that carries nothing of how the solid lay."""
    return replace(scan_view(solid, rng, **sensor), to_table=None)


def learn_from_meshes(meshes):
    return Library(learn_object(name, mesh) for name, mesh in meshes.items())


def learn_from_views(solids, rng, views=24, **sensor):
    return Library(
        learn_object(name, [unposed_view(solid, rng, **sensor) for _ in range(views)])
        for name, solid in solids.items()
    )


def run_trial(truth, solid, library, rng, views, **sensor):
    history = [Evidence.start(library)]
    for _ in range(views):
        view = observe(unposed_view(solid, rng, **sensor), library)
        history.append(accumulate(history[-1], view))
    return Trial(truth, history[1:])


def accuracy_rows(trials, one_view, three_views):
    return [
        rate("named from one view", [t.answer(1)[0] == t.truth for t in trials], one_view),
        rate("named after three", [t.answer(3)[0] == t.truth for t in trials], three_views),
    ]


def calibration_row(measure, answers):
    """The expected calibration error of (top label, belief in it, true label) triples."""
    beliefs, right = zip(*[(belief, top == truth) for top, belief, truth in answers], strict=True)
    error = reliability(beliefs, right).error
    return Row(measure, f"{error:.3f} (n={len(right)})", "0.03", error <= 0.03)


def mixed_calibration_row(sensor, trials):
    """Over the first three views of runs on known objects, variants and strangers."""
    answers = [(*trial.answer(views), trial.truth) for trial in trials for views in (1, 2, 3)]
    return calibration_row(f"ECE with variants and strangers mixed in, {sensor} sensor", answers)


def trust_rows(trials):
    """Calibration and verdicts of five-view runs on known objects."""
    verdicts = [(trial.verdict(), trial.truth) for trial in trials]
    named = [said != truth for said, truth in verdicts if said not in (None, "unknown")]
    return [
        calibration_row("ECE, one view", [(*trial.answer(1), trial.truth) for trial in trials]),
        rate("named verdicts that are wrong", named, under=0.01),
        rate("decided within five views", [said is not None for said, _ in verdicts], 0.95),
        rate("known objects called unknown", [s == "unknown" for s, _ in verdicts], under=0.02),
    ]


def stranger_rows(trials):
    """Three-view runs on objects that are not in the library."""
    return [
        rate("strangers called unknown", [t.history[2].outcome == "unknown" for t in trials], 0.98),
        rate("strangers given a name", [t.verdict() not in (None, "unknown") for t in trials]),
    ]


def belief_seconds(scans, library):
    return timed(lambda scan: observe(scan, library).belief, scans)[1]


def speed_row(scans, library, share_of_ems):
    """Points to belief, against one EMS fit."""
    seconds, ems = belief_seconds(scans, library), ems_seconds()
    result, target = f"{seconds * 1e3:.2f} ms", f"1/{1 / share_of_ems:.0f} of EMS"
    if ems is None:
        return Row("points to belief", f"{result}; EMS is not installed", target)
    result += f", 1/{ems / seconds:.1f} of EMS"
    return Row("points to belief", result, target, seconds <= ems * share_of_ems)
