"""The events of a streamed answer."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypedDict

from .errors import RingfenceError, error_of
from .schema import Label, Notice, Turn


class LabelEvent(TypedDict):
    """Comes before any text."""

    event: Literal["label"]
    conversation_id: str
    label: Label
    notice: Notice | None


class DeltaEvent(TypedDict):
    event: Literal["delta"]
    text: str


class TurnEvent(TypedDict):
    """Comes last. If the turn's status is `withheld`, take down the text shown so far."""

    event: Literal["turn"]
    turn: Turn


AskEvent = LabelEvent | DeltaEvent | TurnEvent


def read_events(chunks: Iterable[bytes]) -> Iterator[AskEvent]:
    # Split as bytes: text would also split at U+2028, which JSON leaves unescaped.
    rest, stored = b"", False
    for chunk in chunks:
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in blocks:
            fields = {key: value for key, _, value in (line.partition(b": ") for line in block.split(b"\n"))}
            name = fields.get(b"event", b"").decode()
            if name == "error":
                raise error_of(json.loads(fields[b"data"]))
            if name in ("label", "delta", "turn"):
                data, stored = json.loads(fields[b"data"]), name == "turn"
                event: Any = {"event": name} | ({"turn": data} if stored else data)
                yield event
    if not stored:
        raise RingfenceError(502, "incomplete_stream", "the stream ended before its turn; reload the conversation")
