"""`beliefscan keys`."""

import os
import socket
from pathlib import Path

import click
import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.daemon.bus.keys import ClientKey, new_key_pair, read_keys, write_keys
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import print_json, print_table, say
from beliefscan.daemon.storage.folder import KEYS_FILE
from beliefscan.daemon.storage.private import make_private_folder

Port = click.IntRange(1, 65535)


@click.group("keys")
def keys_command() -> None:
    """Say who may reach the daemon over the network. Changes need no restart."""


@keys_command.command("add")
@click.argument("name")
@click.option("--watch-only", is_flag=True, help="The key may listen and ask, but not command.")
@click.option("--host", default=socket.gethostname, help="This machine, as the client names it.")
@click.option(
    "--ports", type=(Port, Port), default=(7700, 7701), show_default=True, help="Events, commands."
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: ./NAME.key]"
)
@state_option
def add(
    name: str, watch_only: bool, host: str, ports: tuple[int, int], out: Path | None, state: Path
) -> None:
    """Admit a client, and write the file that it connects with."""
    if not name.replace("-", "").replace("_", "").isalnum():
        raise InputError("A key's name may hold only letters, digits, - and _.")
    make_private_folder(state)
    keys = read_keys(state / KEYS_FILE)
    out = out or Path(f"{name}.key")
    if name in keys.clients:
        raise InputError(f"There is a key named {name}. Remove it first, or choose another name.")
    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    public_key, secret_key = new_key_pair()
    fields = {
        "events": f"tcp://{host}:{ports[0]}",
        "commands": f"tcp://{host}:{ports[1]}",
        "server_key": keys.public_key,
        "public_key": public_key,
        "secret_key": secret_key,
    }
    with open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        # A JSON string is also a TOML one.
        file.writelines(
            b"%s = %s\n" % (k.encode(), msgspec.json.encode(v)) for k, v in fields.items()
        )
    keys.clients[name] = ClientKey(public_key, "watch" if watch_only else "control")
    write_keys(state / KEYS_FILE, keys)
    say(
        f"Wrote {out}. It is secret: move it to the client, and try there\n\n"
        f"    beliefscan status --key {out.name}\n\n"
        "The daemon's config needs\n\n"
        f'    [bus]\n    events = "tcp://*:{ports[0]}"\n    commands = "tcp://*:{ports[1]}"\n'
        "    curve = true"
    )


@keys_command.command("list")
@state_option
@json_option
def list_keys(state: Path, as_json: bool) -> None:
    """List the clients that are admitted."""
    clients = read_keys(state / KEYS_FILE).clients if (state / KEYS_FILE).exists() else {}
    header = ("name", "role", "public_key")
    rows = [(name, key.role, key.public_key) for name, key in clients.items()]
    if as_json:
        for row in rows:
            print_json(dict(zip(header, row, strict=True)))
    else:
        print_table(header, rows)


@keys_command.command("remove")
@click.argument("name")
@state_option
def remove(name: str, state: Path) -> None:
    """Shut a client out."""
    keys = read_keys(state / KEYS_FILE) if (state / KEYS_FILE).exists() else None
    if keys is None or keys.clients.pop(name, None) is None:
        raise InputError(f"There is no key named {name}. `beliefscan keys list` shows them.")
    write_keys(state / KEYS_FILE, keys)
    say(f"Removed {name}.")
