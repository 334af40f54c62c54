"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import cast, get_args

import click
import msgspec

from beliefscan.protocol.commands import Box, Orientation, Side
from beliefscan.protocol.state_folders import STATE_VARIABLE, default_state


def _parse_priors(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float] | None:
    priors = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        weight = click.FLOAT(number) if name else math.nan
        if not 0 <= weight < math.inf:
            raise click.BadParameter(f"{text!r} is not NAME=P with a probability of 0 or more")
        priors[name] = weight
    return priors or None


def _parse_orientation(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> Orientation | None:
    if text is None:
        return None
    notation, _, numbers = text.partition("=")
    try:
        return msgspec.convert({notation: [float(one) for one in numbers.split(",")]}, Orientation)
    except ValueError:
        notations = ", ".join(Orientation.__struct_fields__)
        raise click.BadParameter(
            f"write it as in kuka=90,0,180 or quaternion=0,1,0,0, with one of {notations}"
        ) from None


def orientation_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--orientation", callback=_parse_orientation, metavar="MAKER=A,B,C", help=help
    )


state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    default=default_state,
    metavar="DIR",
    help=f"The daemon's state folder.  [default: ${STATE_VARIABLE}, or the running daemon's]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
method_option = click.option(
    "--method",
    type=click.Choice(["default", "thesis"]),
    default="default",
    help="`thesis` stops at the thesis's density and threshold, for comparison.",
)
priors_option = click.option(
    "--prior",
    "priors",
    multiple=True,
    callback=_parse_priors,
    metavar="NAME=P",
    help="How likely an object, a label or `unknown` is beforehand. May be repeated.",
)
confidence_option = click.option(
    "--confidence",
    type=click.FloatRange(0.5, 1, min_open=True, max_open=True),
    help="The belief that a verdict needs.  [default: 0.99]",
)


def _region(text: str) -> Side | Box:
    if text in get_args(Side):
        return cast(Side, text)
    try:
        numbers = [float(word) for word in text.split(",")]
        return msgspec.convert({"low": numbers[:3], "high": numbers[3:]}, Box)
    except ValueError:
        sides = ", ".join(get_args(Side))
        raise click.BadParameter(f"give one of {sides}, or a box as X0,Y0,Z0,X1,Y1,Z1") from None


def exempt_option(*default: Side) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--exempt",
        type=_region,
        multiple=True,
        default=default,
        show_default=bool(default),
        metavar="REGION",
        help="Not to be judged: underside, an end such as -z, or a box X0,Y0,Z0,X1,Y1,Z1 in the "
        "object's frame. May be repeated.",
    )
