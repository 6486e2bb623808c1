"""Patterns, globs and addresses in the syntax of some other tool. They are valid here, and would quietly do nothing."""

import re
from collections.abc import Iterator, Sequence

from decision import globs
from decision.compiler.catalogue import Catalogue
from decision.compiler.diagnostics import Diagnostic
from decision.compiler.documents import Document
from decision.vocabulary import API_ENDINGS

# Every request to a known API is matched as one of these, however its path was written.
_API_PATHS = [f"/v1{ending}" for ending in API_ENDINGS.values()]
_PATTERN_SLIPS = (
    (re.compile(r"\A(?:\(\?[isU]+\))?\^|(?<!\\)\$\Z"), "matches only at the start or end of a message", r"use \b"),
    (re.compile(r"\A/.+/[gimsux]*\Z"), "matches its slashes too", "leave them out; (?i) in front ignores case"),
    (re.compile(r"(?<!\\)\\\\[dbsw](?![A-Za-z]{2}[a-z])"), "matches a literal backslash", "write each backslash once"),
)
# `team.*` may well mean a dot; `team-.*` is a regular expression.
_NOT_A_GLOB = re.compile(r"[?\[{$^]|\.\+|[-_]\.\*")
_NOT_A_VALUE = re.compile(r"[*]|\\[dw.]|\.\+|\$\{")


def slips(catalogue: Catalogue) -> Iterator[Diagnostic]:
    for data_class in catalogue.data_classes.values():
        detection = data_class.spec.detection
        yield from _patterns(data_class.document, ("patterns",), detection.patterns, _PATTERN_SLIPS)
        # These match a whole value, so anchors do no harm.
        yield from _patterns(data_class.document, ("ignore", "patterns"), detection.ignore.patterns, _PATTERN_SLIPS[1:])
        yield from _values(data_class.document, detection.ignore.values)
        places = data_class.spec.constraints.require_data_residency
        yield from _names(data_class.document, "spec.constraints.requireDataResidency", places)
    for policy in catalogue.policies.values():
        match = policy.spec.match
        yield from _paths(policy.document, match.paths)
        yield from _names(policy.document, "spec.match.tenants", match.tenants)
        yield from _names(policy.document, "spec.match.agents", match.agents)
    for tier in catalogue.tiers.values():
        yield from _names(tier.document, "spec.answersTo", tier.spec.answers_to)
        url = tier.spec.upstream.url if tier.spec.upstream else ""
        if ending := next(filter(url.endswith, API_ENDINGS.values()), None):
            message = f"ends in {ending}, and the request's own path is added to it"
            yield tier.document.warning("spec.upstream.url", message, f"give the base URL, without {ending}")


def _patterns(
    document: Document, field: tuple[str, ...], patterns: list[str], signs: Sequence[tuple[re.Pattern[str], str, str]]
) -> Iterator[Diagnostic]:
    for index, pattern in enumerate(patterns):
        for sign, message, hint in signs:
            if sign.search(pattern) and not pattern.startswith("(?m"):
                yield document.at(("spec", "detection", *field, index), "warning", message, hint)


def _values(document: Document, values: list[str]) -> Iterator[Diagnostic]:
    for index, value in enumerate(values):
        if _NOT_A_VALUE.search(value):
            path, hint = ("spec", "detection", "ignore", "values", index), "an RE2 pattern belongs in ignore.patterns"
            yield document.at(path, "warning", f"{value!r} is taken as it stands, and is no pattern", hint)


def _names(document: Document, field: str, names: list[str]) -> Iterator[Diagnostic]:
    for name in names:
        if _NOT_A_GLOB.search(name):
            message = f"{name!r} is taken letter for letter, except for a star at one end"
            yield document.warning(field, message, "the globs are *, prefix* and *suffix; variables are not expanded")


def _paths(document: Document, paths: list[str]) -> Iterator[Diagnostic]:
    for written in paths:
        glob = written.lower().rstrip("/")
        if not any(globs.matches(glob, path) for path in _API_PATHS) and (meant := _meant_path(glob)):
            message = f"{written!r} does not match requests to {meant}"
            yield document.warning("spec.match.paths", message, f"write {meant}")


def _meant_path(glob: str) -> str | None:
    if glob in ("", "/v1"):
        return "/v1/*"
    bare = glob.partition("?")[0]
    return next((path for path in _API_PATHS if {bare, f"{bare}s"} & {path, path.removeprefix("/v1")}), None)
