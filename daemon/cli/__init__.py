"""The command line. Results go to stdout; logs, progress and errors go to stderr."""

import os
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from beliefscan.compute.errors import InputError

# Name: (module in this package, summary). A module is imported only when its command is run, and
# holds a click command of that name, with `_command` appended.
COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("demo", "Identify an object on an emulated rig, start to finish."),
    "run": ("run", "Run the daemon."),
    "scan": ("scan", "Identify what is on the table."),
    "verify": ("verify", "Check a part against an object, at its tolerance."),
    "place": ("place", "Change what lies on a simulated rig's table."),
    "web": ("web", "Serve the operator's page."),
    "modbus": ("modbus", "Serve a PLC over Modbus TCP."),
    "watch": ("control", "Print events as they are published."),
    "status": ("control", "Show what the daemon is doing."),
    "stop": ("control", "Turn the laser off and halt the stages."),
    "reset": ("control", "Clear a stop or a fault."),
    "home": ("control", "Home the stages."),
    "learn": ("files.learn", "Teach an object from files or on the rig."),
    "library": ("files.library_commands", "List, change, roll back or back up the known objects."),
    "recognize": ("files.recognize", "Identify the object in scan files."),
    "evaluate": ("files.evaluate", "Measure a library's accuracy on labelled scans."),
    "fit": ("files.fit", "Fit superellipsoids to scan files."),
    "inspect": ("files.inspect", "Say how scan and mesh files are read."),
    "fuse": ("files.fuse", "Merge scan files into one cloud."),
    "views": ("files.views", "List a mesh's view classes, and classify images or scans."),
    "runs": ("runs", "List, sum up or export past runs."),
    "replay": ("replay", "List past verdicts that today's library would change."),
    "backup": ("backup", "Copy the library and the journal."),
    "restore": ("backup", "Bring back a backup."),
    "init": ("init", "Write a starting config for a rig."),
    "doctor": ("doctor", "Check the config, ports and devices."),
    "jog": ("aim", "Move the stages."),
    "range": ("aim", "Show the sensor's range, live."),
    "calibrate": ("calibrate", "Find the rig's geometry from a sphere, or a robot's frame."),
    "sensor": ("sensor", "Measure, state or show how the sensor errs."),
    "keys": ("keys", "Admit clients over the network."),
    "service": ("service", "Install the daemon as a systemd service."),
    "completion": ("completion", "Print the script that completes commands in a shell."),
}


class BadInput(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    """Lists and completes commands without importing them, and turns errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Read when NumPy loads. Our matrices are so small that its threads only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        module = import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        items = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return items + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(printable(str(error))) from error
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except OSError as error:
            raise click.ClickException(printable(str(error))) from error


def printable(text: str) -> str:
    """The text without the control characters by which it could steer a terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in text)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="beliefscan")
def main() -> None:
    """Tell which known object is on a scanner rig's table, and how sure that is."""
