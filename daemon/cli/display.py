"""Bus messages as people read them, with beliefs drawn as bars."""

from beliefscan.daemon.cli.output import counted, numbers_text, print_json, say
from beliefscan.protocol import events

BAR_WIDTH = 24
MOST_BARS = 5
LEAST_SHOWN = 0.0005

_REASONS = {
    "unknown": "not in the library",
    "indistinguishable": "no reachable view settles it",
    "empty": "nothing is on the table",
    "budget": "not sure yet; more views are needed",
    "moved": "the object or the rig moved",
    "stopped": "stopped",
    "fault": "a fault ended the run",
    "interrupted": "the run was interrupted",
    "several": "more than one thing is on the table",
    "outside": "the part crosses the envelope",
    "failed": "it is out of tolerance",
    "incomplete": "not all of it could be judged",
}


def show(event: events.AnyEvent, as_json: bool = False) -> None:
    """Print any event."""
    if as_json:
        print_json(event)
    else:
        say(describe(event))


def describe(event: events.AnyEvent) -> str:
    match event:
        case events.View():
            return _view(event)
        case events.Votes():
            return _votes(event)
        case events.Verdict():
            return _verdict(event)
        case events.Advice():
            return "  look next from " + (
                "; ".join(
                    f"{position_text(side.position)} ({side.gain:.2f} bits)"
                    for side in event.positions[:3]
                )
                or "nowhere: no view would help"
            )
        case events.Status():
            return f"{event.rig}: {event.state}" + (f": {event.fault}" if event.fault else "")
        case events.Cloud():
            return f"  cloud of view {event.view}, {len(event.points)} bytes"
        case events.Done():
            return f"done: {event.id}"
        case events.Failed():
            return f"failed ({event.error}): {event.message}"


def belief_bars(belief: dict[str, float], unknown: float) -> list[str]:
    """One line for each of the likeliest hypotheses."""
    ranked = sorted([*belief.items(), ("(unknown)", unknown)], key=lambda item: -item[1])
    shown = [(name, share) for name, share in ranked[:MOST_BARS] if share >= LEAST_SHOWN]
    width = max([14, *(len(name) for name, _ in shown)])
    return [
        f"  {name:<{width}} {'█' * round(share * BAR_WIDTH):·<{BAR_WIDTH}} {share:.3f}"
        for name, share in shown
    ]


def position_text(position: events.Position) -> str:
    return ", ".join(f"{axis} {numbers_text([value])}" for axis, value in position.items())


def _view(view: events.View) -> str:
    side = {axis: at for axis, at in (view.position or {}).items() if axis in ("turn", "tilt")}
    source = view.file or position_text(side)
    heading = f"run {view.run}, view {view.view}" + (f" ({source})" if source else "")
    cause = f", {view.cause.replace('_', ' ')}" if view.cause else ""
    lines = [f"{heading}: {view.points} points, {view.state}{cause}"]
    lines += belief_bars(view.belief, view.unknown)
    if view.visible is not None and (pose := view.pose):
        rows = "; ".join(numbers_text([round(x, 3) for x in row]) for row in pose.rotation)
        at = numbers_text([round(x, 1) for x in pose.translation])
        lines.append(
            f"  {view.visible:.0%} shows; at {at} in the {pose.frame} frame, turned by [{rows}]"
        )
        lines += [f"  {line}" for line in _assurance(view)]
    if len(view.parts) > 1:
        lines.append(f"  parts: {', '.join(map(_part, view.parts))}")
    return "\n".join(lines)


def _part(part: events.Part) -> str:
    shares = {"(unknown)": 1 - sum(part.belief.values()), **part.belief}
    name = max(shares, key=shares.__getitem__)
    return f"{name} {shares[name]:.2f}"


def _votes(votes: events.Votes) -> str:
    ranked = sorted(votes.votes.items(), key=lambda item: -item[1])[:MOST_BARS]
    tally = ", ".join(f"{name} {count}" for name, count in ranked if count) or "none"
    leader = votes.best or "(unknown)"
    share = votes.belief.get(leader, 0.0) if votes.best else votes.unknown
    return f"  votes: {tally}; so far {leader} at {share:.3f}"


def _verdict(verdict: events.Verdict) -> str:
    count = counted(verdict.views, "view")
    if judged := verdict.inspection:
        text = f"verdict: {judged.result} as {judged.object}, after {count}"
        return "\n  ".join([text, *filter(None, [judged.detail]), *_picks(verdict)])
    if verdict.reason == "identified":
        confidence = min(verdict.confidence, 0.9999)  # rounding must not claim certainty
        text = f"verdict: {verdict.object}, confidence {confidence:.4f}, after {count}"
        return "\n  ".join([text, *_assurance(verdict), *_picks(verdict)])
    why = (
        _REASONS[verdict.reason] if verdict.nearest else verdict.detail or _REASONS[verdict.reason]
    )
    text = f"verdict: {verdict.reason} after {count}: {why}"
    text += f" ({', '.join(verdict.candidates)})" if verdict.candidates else ""
    text += f"; it is surely a {verdict.label}" if verdict.label else ""
    return f"{text}\n  {verdict.detail}" if verdict.nearest else text


def _assurance(named: events.Verdict | events.View) -> list[str]:
    if named.checked is None:
        return []
    lines = [f"checked {named.checked:.0%} of its surface; sizes to {named.resolution:.1f} mm"]
    if named.unchecked:
        # Plain faces come last, and are only counted.
        recesses = [one for one in named.unchecked if one.kind != "face"][:MOST_BARS]
        told = [
            f"{one.kind} at ({numbers_text([round(x) for x in one.center])})" for one in recesses
        ]
        rest = len(named.unchecked) - len(recesses)
        lines.append(
            "not reached: " + "; ".join(told + [counted(rest, "other feature")] * bool(rest))
        )
    if named.pose and named.pose.rivals:
        lines.append(f"it could also lie in {counted(len(named.pose.rivals), 'other way')}")
    return lines


def _picks(verdict: events.Verdict) -> list[str]:
    frame = verdict.pose.frame if verdict.pose else ""
    lines = [
        f"pick {pick.name}: at {numbers_text(pick.translation)} in the {frame} frame, "
        f"quaternion {numbers_text(pick.quaternion)}"
        for pick in verdict.picks
    ]
    return lines + [
        f"pick {name}: none, as the scans leave its place in doubt"
        for name in verdict.doubtful_picks
    ]
