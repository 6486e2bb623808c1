"""The files and arguments that describe one request to an offline command."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from decision.facts import Facts, Live
from decision.findings import Findings
from decision.value import Value
from decision.vocabulary import DEFAULT_UPSTREAM, SEVERAL_TIERS
from routed_extproc.ground.traffic import Headers, Incoming
from routed_extproc.serving.pipeline import Given, Ruling

DEFAULT_PATH = "/v1/chat/completions"
HeaderMap = dict[str, str | list[str]]
T = TypeVar("T")


class InputError(Exception):
    """A file or an argument cannot be used. The message names it, and quotes no prompt."""


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    with opened(path) as stream:
        return stream.read()


def read_json(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=shape)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None


def parse_headers(lines: Iterable[str]) -> Headers:
    headers = []
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon or len(name.split()) != 1:
            raise InputError("a header is written 'Name: value'")
        headers.append((name.strip().lower(), value.strip()))
    return tuple(headers)


def flatten(headers: Mapping[str, str | list[str]]) -> Headers:
    lists = {name: [value] if isinstance(value, str) else value for name, value in headers.items()}
    return tuple((name.strip().lower(), value) for name, values in lists.items() for value in values)


def post(path: str, headers: Headers, body: bytes, method: str = "POST") -> Incoming:
    """A request whose body is written out as JSON, whatever encoding it once travelled in."""
    if not body.strip():
        raise InputError("the request is empty")
    kept = tuple(header for header in headers if header[0] != "content-encoding")
    return Incoming(method.upper(), path, kept, body, restorable=True)


def facts_from(fields: Mapping[str, object], source: object) -> dict[str, object]:
    """Some fields of `Facts`, from their JSON form."""
    known = {field.encode_name: field for field in msgspec.structs.fields(Facts)}
    if unknown := sorted(fields.keys() - known.keys()):
        raise InputError(f"{source}: unknown field {unknown[0]!r}; the fields are {', '.join(known)}")
    if "request" in fields:
        fields = {"noDefaultUpstream": False, **fields}  # a record's facts, which leave their defaults out
    try:
        return {known[key].name: msgspec.convert(value, known[key].type) for key, value in fields.items()}
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from None


def unknown_tiers(ruling: Ruling) -> list[str]:
    """A sentence for each tier that the given facts name and the resources do not. Such a fact changes nothing."""
    live = ruling.facts.live or Live()
    named = {*live.unhealthy, *live.full, *live.draws, *ruling.facts.predictions, live.previous_tier, live.bound_tier}
    named.update(live.holders, live.foreign_at, live.last_resort)
    named.update([each.issuer for each in live.reasoning.stretches] if live.reasoning else ())
    named.update(ruling.facts.failover.tried if ruling.facts.failover else ())
    unknown = set(filter(None, named)) - {*ruling.snapshot.tiers, DEFAULT_UPSTREAM, SEVERAL_TIERS}
    return [f"the facts name {name!r}, which is not a tier" for name in sorted(unknown)]


class Scenario(Value, frozen=True, forbid_unknown_fields=True):
    """The `scenario.json` of an example folder. Its request is `request.json`."""

    policy: list[str]  # relative to the folder
    about: str = ""
    path: str = DEFAULT_PATH
    headers: HeaderMap = msgspec.field(default_factory=dict)
    findings: Findings | None = None
    facts: dict[str, object] = msgspec.field(default_factory=dict)
    input_tokens: int | None = None


def read_example(folder: Path) -> tuple[list[Path], Incoming, Given]:
    scenario = read_json(folder / "scenario.json", Scenario)
    incoming = post(scenario.path, flatten(scenario.headers), read_text(folder / "request.json").encode())
    given = Given(scenario.findings, scenario.input_tokens, facts_from(scenario.facts, folder / "scenario.json"))
    return [folder / path for path in scenario.policy], incoming, given
