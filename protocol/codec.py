"""Messages to bytes and back. Each is one msgpack map."""

from contextlib import suppress
from typing import Any, cast

import msgpack
import msgspec

from beliefscan.protocol.commands import MAX_COMMAND_BYTES, AnyCommand, Stop
from beliefscan.protocol.events import VERSION, AnyEvent
from beliefscan.protocol.replies import Reply


class MalformedError(ValueError):
    """Bytes that are not a message. `id` is the message's own, if that much could be read."""

    def __init__(self, message: str, id: str = "") -> None:
        super().__init__(message)
        self.id = id


class _Heading(msgspec.Struct):
    """As much of a message as is needed to refuse it."""

    id: str = ""
    v: int = VERSION


_EVENTS = msgspec.msgpack.Decoder(AnyEvent)
_COMMANDS = msgspec.msgpack.Decoder(AnyCommand)
_REPLIES = msgspec.msgpack.Decoder(Reply)
_OTHER_VERSION = f"this side speaks only version {VERSION} of the protocol"
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LONGEST_LOOSE_STOP = 1 << 16


def from_numpy(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, which is all that the encoders take."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"a message cannot hold a {type(value).__name__}")
    return value.tolist()


def encode(message: msgspec.Struct) -> bytes:
    plain = msgspec.to_builtins(message, builtin_types=(bytes, memoryview), enc_hook=from_numpy)
    return cast(bytes, msgpack.packb(plain))


def encode_reply(reply: Reply) -> bytes:
    """The same bytes as `encode`. Making plain maps of a long run's events would hold up a stop."""
    return msgspec.msgpack.encode(reply, enc_hook=from_numpy)


def decode_event(data: bytes) -> AnyEvent:
    return cast(AnyEvent, _decode(data, _EVENTS))


def decode_command(data: bytes | memoryview) -> AnyCommand:
    """The command's points are views of `data`, so a large one takes no longer than a small one.

    Whatever can be recognised as a stop is one, however wrong the rest of it is.
    """
    if len(data) > MAX_COMMAND_BYTES:
        excess = f"it has {len(data)} bytes and the limit is {MAX_COMMAND_BYTES}; send fewer points"
        raise _malformed(data, excess)
    try:
        return cast(AnyCommand, _decode(data, _COMMANDS))
    except MalformedError:
        if len(data) <= _LONGEST_LOOSE_STOP and (stop := _loose_stop(bytes(data))):
            return stop
        raise


def decode_reply(data: bytes) -> Reply:
    return cast(Reply, _decode(data, _REPLIES))


def _decode(data: bytes | memoryview, decoder: msgspec.msgpack.Decoder[Any]) -> Any:
    try:
        message = decoder.decode(data)
        if getattr(message, "v", VERSION) == VERSION:
            return message
    except _UNREADABLE as error:
        raise _malformed(data, str(error)[:500]) from None
    raise _malformed(data, _OTHER_VERSION)


def _loose_stop(data: bytes) -> Stop | None:
    """A map whose `type` is the word, or the word alone; as msgpack, JSON or plain text."""
    message: Any = data
    for decode in (_first_value, msgspec.json.decode):
        with suppress(ValueError, TypeError, msgpack.UnpackException, *_UNREADABLE):
            if isinstance(value := decode(data), dict | str | bytes):
                message = value
    fields = message if isinstance(message, dict) else {"type": message}
    words = {_text(key).lower(): _text(value) for key, value in fields.items()}
    is_stop = words.get("type", "").strip().lower() == "stop"
    return Stop(id=words.get("id", "")[:1000]) if is_stop else None


def _first_value(data: bytes) -> Any:
    """With its text left as bytes, which need not be UTF-8."""
    unpacker = msgpack.Unpacker(raw=True, strict_map_key=False, max_buffer_size=_LONGEST_LOOSE_STOP)
    unpacker.feed(data)
    return unpacker.unpack()


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, str | int | float) else ""


def _malformed(data: bytes | memoryview, complaint: str) -> MalformedError:
    try:
        heading = msgspec.msgpack.decode(data, type=_Heading)
    except _UNREADABLE:
        return MalformedError(complaint)
    return MalformedError(complaint if heading.v == VERSION else _OTHER_VERSION, heading.id[:1000])
