"""Tells systemd how the service is doing, as sd_notify(3) describes."""

import contextlib
import os
import socket

READY_PATIENCE = 30.0


def notify(**fields: object) -> None:
    """Send `READY=1` and the like. Does nothing outside systemd."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    lines = (f"{name}={' '.join(str(value).splitlines())}" for name, value in fields.items())
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel,
        contextlib.suppress(OSError),  # the rig is served whether or not systemd listens
    ):
        # All else is said again soon, and must not hold up the thread that hears `stop`.
        channel.settimeout(READY_PATIENCE if "READY" in fields else 0)
        abstract = address.startswith("@")
        channel.sendto("\n".join(lines).encode(), "\0" + address[1:] if abstract else address)
