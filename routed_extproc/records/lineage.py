"""Lineage tokens: `v1.<decision id>.<data classes>.<signature>`. The signature also covers the tenant."""

import base64
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from decision.snapshot import Snapshot
from routed_extproc.records.ids import is_id
from routed_extproc.records.keys import Keyring
from routed_extproc.records.record import Attestation, ParentLink

_TOKEN = re.compile(r"(v1\.([0-9A-Z]{26})\.([A-Za-z0-9_-]*))\.([0-9a-f]*)")


class Parentage(NamedTuple):
    link: ParentLink | None = None
    classes: tuple[str, ...] = ()
    unknown: bool = False


ORPHAN = Parentage()


def issue_token(keys: Keyring, decision_id: str, tenant: str, classes: tuple[str, ...]) -> str:
    claims = f"v1.{decision_id}.{_packed(classes)}"
    return f"{claims}.{keys.signing.sign('lineage', f'{claims} {tenant}'.encode())}"


def read_parent(keys: Keyring | None, sent: str, tenant: str, snapshot: Snapshot) -> Parentage:
    """Interprets `X-Routed-Parent`. Offline there are no `keys`, and a token is trusted unverified.

    A token that fails may be another tenant's, cut short, or signed with a key that we lack. Its call was still
    delegated, with data of unknown classes, so it gets no link and is treated as sensitive.
    """
    if is_id(sent.upper()):
        return Parentage(ParentLink(Attestation.CLAIMED, sent.upper()))
    classes: tuple[str, ...] = ()
    if token := _TOKEN.fullmatch(sent):
        claims, decision_id, packed, signature = token.groups()
        with suppress(ValueError):
            classes = _unpacked(packed)
            if keys is None or keys.accepts("lineage", f"{claims} {tenant}".encode(), signature):
                return Parentage(ParentLink(Attestation.VERIFIED, decision_id), classes)
    # The engine assumes only detectable classes. Take the others from the failed token: a class can only restrict.
    undetectable = snapshot.data_classes.keys() - {each.name for each in snapshot.inferable_classes}
    return Parentage(ParentLink(Attestation.NONE), tuple(sorted(undetectable.intersection(classes))), unknown=True)


@lru_cache(maxsize=256)
def _packed(classes: tuple[str, ...]) -> str:
    return base64.urlsafe_b64encode(",".join(classes).encode()).decode().rstrip("=")


def _unpacked(packed: str) -> tuple[str, ...]:
    return tuple(filter(None, base64.urlsafe_b64decode(f"{packed}==").decode().split(",")))
