"""Print a table for each workload: every module here that has `run(options)`."""

import importlib
import os
import pkgutil
import secrets
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text


@click.command()
@click.argument("workloads", nargs=-1)
@click.option("--seed", type=int, help="Repeat an earlier run. Fresh by default.")
@click.option("--effort", default=1.0, help="Scale the number of trials.")
def main(workloads: tuple[str, ...], seed: int | None, effort: float) -> None:
    """Run the named WORKLOADS, or all but the held-out one."""
    # Speeds are for one core, and BLAS reads this when NumPy is first imported.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks.report import MissingDataError, Options

    options = Options(secrets.randbits(32) if seed is None else seed, effort)
    console = Console(width=140)
    console.print(f"seed {options.seed}")
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for name in workloads or found:
        if name not in found:
            raise click.BadParameter(f"no workload {name!r} in benchmarks/")
        module = importlib.import_module(f"benchmarks.{name}")
        run = getattr(module, "run", None)
        if run is None or (getattr(module, "HELD_OUT", False) and not workloads):
            continue
        table = Table("Measure", "Result", "Target", "", title=name, title_justify="left")
        try:
            for row in run(options):
                verdict = {True: "met", False: "MISSED", None: ""}[row.met]
                table.add_row(Text(row.measure), Text(row.result), row.target, verdict)
        except MissingDataError as reason:
            console.print(f"{name}: skipped; {reason}")
        else:
            console.print(table)


if __name__ == "__main__":
    main()
