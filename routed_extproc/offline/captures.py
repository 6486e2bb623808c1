"""Captured traffic: files of one request a line, and what Envoy's tap filter writes."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from decision.hints import nearest
from routed_extproc.offline.captured import Answer, Captured
from routed_extproc.offline.inputs import DEFAULT_PATH, HeaderMap, InputError, flatten, opened, post
from routed_extproc.offline.taps import TAP_START, read_taps

# The router accepts half an emoji and the line's parser does not. Other escapes are matched to step over them.
_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f]..", re.IGNORECASE)


def read_captures(paths: Iterable[Path], default_path: str = DEFAULT_PATH) -> Iterator[Captured]:
    """A folder stands for its JSON files. Raises `InputError` for a file that is unreadable as a whole."""
    for path in paths:
        for file in sorted(path.glob("[!.]*.json*")) if path.is_dir() else [path]:
            with opened(file) as stream:
                head = list(itertools.islice(stream, 2))
                if TAP_START.match("".join(head)):
                    yield from read_taps(file, "".join(head) + stream.read())
                elif head and (head[0].strip() == "{" or head[0].lstrip().startswith("[")):
                    raise InputError(f"{file}: write one request on each line; `jq -c` converts a JSON file")
                else:
                    lines = enumerate(itertools.chain(head, stream), 1)
                    yield from (_line(f"{file}:{n}", line, default_path) for n, line in lines if line.strip())


def in_order(captures: Iterable[Captured]) -> Iterator[Captured]:
    """Envoy names its files at random, so traces are sorted by time. Lines keep their places."""
    for tapped, run in itertools.groupby(captures, lambda each: each.tap is not None):
        if tapped:
            yield from sorted(run, key=lambda each: each.tap.order if each.tap else ())
        else:
            yield from run


def read_in_order(paths: Iterable[Path], default_path: str) -> Iterator[Captured]:
    """A folder of traces can outgrow memory. So each is read once for its time, and again when its turn comes."""
    stubs = (
        replace(each, request=None, answer=Answer()) if each.tap and each.tap.own_file else each
        for each in read_captures(paths, default_path)
    )
    for each in in_order(stubs):
        yield from read_captures([each.tap.own_file]) if each.tap and each.tap.own_file else [each]


def _line(source: str, line: str, default_path: str) -> Captured:
    try:
        # Values stay raw: the router must see the request's own bytes, duplicate keys and all.
        whole_characters = _ESCAPE.sub(lambda escape: escape[1] or "\\ufffd", line)
        fields = msgspec.json.decode(whole_characters, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        fields = {}
    if "request" not in fields or "model" in fields:
        return Captured(source, post(default_path, (), line.encode()))
    try:
        for key in fields.keys() - {"path", "headers"}:
            if meant := nearest(key, ("path", "headers")):
                raise InputError(f"unknown field {key!r}; did you mean {meant!r}?")
        path = msgspec.json.decode(fields.get("path", b"null"), type=str | None)
        headers = msgspec.json.decode(fields.get("headers", b"null"), type=HeaderMap | None)
        request = post(path or default_path, flatten(headers or {}), bytes(fields["request"]))
        return Captured(source, request, answer=Answer((bytes(fields.get("response", b"")),)))
    except msgspec.DecodeError:
        return Captured(source, problem="`path` must be a string, and `headers` an object of strings")
    except InputError as error:
        return Captured(source, problem=str(error))
