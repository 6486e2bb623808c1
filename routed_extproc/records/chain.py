"""The keyed hash chain: each writer numbers its records, and signs each together with the one before."""

from typing import NamedTuple

import msgspec

from routed_extproc.records.keys import MAC_BYTES, Key, Keyring

# Stands in for the previous MAC in the first record of a chain.
ORIGIN = "0" * 2 * MAC_BYTES


class Link(NamedTuple):
    """A record as it was written. `body` is its JSON, byte for byte."""

    sequence: int
    previous: str
    mac: str
    body: bytes


class Erasure(NamedTuple):
    """The mark that takes an erased record's place in its chain. Its fields are the columns of `schema.erasures`."""

    decision: str
    tenant: str
    erased: int
    writer: int
    sequence: int
    previous: str
    mac: str
    seal: str = ""

    def sealed(self, key: Key) -> "Erasure":
        return self._replace(seal=key.sign("erasure", self._message()))

    def is_sealed(self, keys: Keyring) -> bool:
        return keys.accepts("erasure", self._message(), self.seal)

    def _message(self) -> bytes:
        return msgspec.json.encode(self[:-1])


class Writer(NamedTuple):
    """One run of one process."""

    id: int
    key_id: str

    def __str__(self) -> str:
        return f"{self.id:016x}"


def sign_link(key: Key, writer: int, sequence: int, previous: str, body: bytes) -> str:
    return key.sign("record", b"%d %d %b %b" % (writer, sequence, previous.encode(), body))


def is_authentic(key: Key, writer: int, link: Link) -> bool:
    return link.mac == sign_link(key, writer, link.sequence, link.previous, link.body)


def chain_end(writer: Writer, sequence: int, mac: str) -> bytes:
    """The message that is signed to seal a chain's head, or the checkpoint up to which retention deleted it."""
    return f"{writer.id} {writer.key_id} {sequence} {mac}".encode()
