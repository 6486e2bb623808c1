"""The flags of publishers, and of the routers that follow one."""

from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli.options import flag


def _audience(text: str) -> str:
    if not (text and text.isprintable() and text == text.strip()):
        raise typer.BadParameter("must not be empty, start or end with a space, or hold invisible characters")
    return text


def _seconds(value: float) -> float:
    if not 0 < value < float("inf"):
        raise typer.BadParameter("must be a number of seconds above 0")
    return value


Audience = Annotated[str, flag("audience", "The fleet that the snapshot is for.", callback=_audience)]
ResignSeconds = Annotated[float, flag("resign-seconds", "How often the snapshot is signed again.", callback=_seconds)]
EarlierKeys = Annotated[
    list[Path] | None, flag("earlier-key", "The signing.pub that was in use before a rotation. Repeatable.")
]

_PANEL = "Published snapshots"
SnapshotUrl = Annotated[str | None, flag("snapshot-url", "A signed snapshot, in place of --resources.", _PANEL)]
SnapshotKeys = Annotated[list[Path] | None, flag("snapshot-key", "A signing.pub to trust. Repeatable.", _PANEL)]
SnapshotAudience = Annotated[
    str, flag("snapshot-audience", "The fleet that snapshots must be signed for.", _PANEL, callback=_audience)
]
PollSeconds = Annotated[
    float, flag("snapshot-poll-seconds", "How often the publisher is asked.", _PANEL, callback=_seconds)
]
DegradedSeconds = Annotated[
    float, flag("snapshot-degraded-seconds", "Beyond this age, decisions say `degraded`.", _PANEL, callback=_seconds)
]
MaxAgeSeconds = Annotated[
    float, flag("snapshot-max-age-seconds", "Beyond this age, every request gets 503.", _PANEL, callback=_seconds)
]
