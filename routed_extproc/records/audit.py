"""Checks every chain, and everything that is derived from a record."""

import heapq
import math
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec
from sqlalchemy import Row, func, select, union_all

from decision.value import camel
from routed_extproc.records import schema
from routed_extproc.records.archive import Archive
from routed_extproc.records.chain import ORIGIN, Erasure, Link, Writer, chain_end, is_authentic
from routed_extproc.records.facets import facet_id, facet_of, indexed_values, restore_facet
from routed_extproc.records.ids import id_range
from routed_extproc.records.keys import Keyring
from routed_extproc.records.record import Record, decode_record
from routed_extproc.records.schema import decisions, erasures

MOST_LISTED = 100
_STRETCH = 250
LIMITS = (
    "Whoever holds the key can rewrite a chain.",
    "A rollback of the database to an earlier copy, or the removal of a writer with all its records, shows only "
    "against heads that you kept from an earlier run (--json).",
    "The newest records of a spool, until they are loaded, and the spools of other routers are not protected.",
    "Feedback and the overview's totals are not signed.",
)

Fault = Literal["edited", "removed", "reordered", "snapshot", "unverifiable"]


class Break(msgspec.Struct, frozen=True, omit_defaults=True, rename=camel):
    kind: Fault
    message: str
    writer: str | None = None
    decision_id: str | None = None


class ChainHead(msgspec.Struct, frozen=True):
    sequence: int
    mac: str


class AuditReport(msgspec.Struct, rename=camel):
    ok: bool = True
    records: int = 0
    # How many of `records` are not loaded yet.
    spooled: int = 0
    # Deleted by retention, under a signed checkpoint.
    expired: int = 0
    # Erased on request, each under a signed mark. They are not among `records`.
    erased: int = 0
    broken: int = 0
    # The first `MOST_LISTED` breaks.
    breaks: list[Break] = []
    heads: dict[str, ChainHead] = {}
    limits: tuple[str, ...] = LIMITS


@dataclass
class _Chain:
    writer: Writer
    # The last link that was seen.
    sequence: int = 0
    mac: str = ORIGIN


def verify(archive: Archive, keys: Keyring, progress: Callable[[Iterator[Any]], Iterator[Any]] = iter) -> AuditReport:
    return _Audit(archive, keys).run(progress)


def _place(link: Any) -> tuple[int, int]:
    """An edited SQLite file can hold anything in these columns."""
    place = link.writer, link.sequence
    return place if isinstance(place[0], int) and isinstance(place[1], int) else (0, 0)


def spot_check(archive: Archive, keys: Keyring, since: datetime, until: datetime, most: int) -> AuditReport:
    """Counts every stored chain against its signed ends, and reads up to `most` of the records of that span."""
    return _Audit(archive, keys).spot_check(*id_range(since, until), most)


class _Audit:
    def __init__(self, archive: Archive, keys: Keyring) -> None:
        self._archive = archive
        self._keys = keys
        self._report = AuditReport()
        self._chains: dict[int, _Chain] = {}
        self._facets = {row.id: row.body for row in archive.stream(select(schema.facets))}
        # The snapshots (by hash) and facets (by id) that are already checked.
        self._checked: set[str | int] = set()

    def run(self, progress: Callable[[Iterator[Any]], Iterator[Any]]) -> AuditReport:
        ends = [row for row in list(self._archive.stream(select(schema.writers))) if self._begin(row)]
        in_order = select(decisions).order_by(decisions.c.writer, decisions.c.sequence)
        marks = self._archive.stream(select(erasures).order_by(erasures.c.writer, erasures.c.sequence))
        for each in progress(heapq.merge(self._archive.stream(in_order), map(Erasure._make, marks), key=_place)):
            if isinstance(each, Erasure):
                self._check_erasure(self._chains.get(each.writer), each)
            else:
                self._check_stored(each)
        for row in ends:
            self._check_head(row)
        for writer, entry in self._archive.spooled():
            chain = self._chains.get(writer.id) or self._open(writer)
            if isinstance(entry, Erasure):
                self._check_erasure(chain, entry)
                continue
            link, record = entry
            self._report.records += 1
            self._report.spooled += 1
            if self._follow(chain, link, record.id):
                self._check_snapshot(record)
        self._report.heads = {str(each.writer): ChainHead(each.sequence, each.mac) for each in self._chains.values()}
        return self._report

    def spot_check(self, low: str, high: str, most: int) -> AuditReport:
        ends = [row for row in list(self._archive.stream(select(schema.writers))) if self._begin(row)]
        self._count_links(ends)
        for identity, body in self._facets.items():
            if restore_facet(identity, body) is None:
                self._broken("edited", f"facet {identity}, which filters find records by, was changed")
        for row in self._sample(low, high, most):
            if chain := self._chains.get(row.writer):
                # Its neighbours are not read, so it is taken to follow them.
                chain.sequence, chain.mac = row.sequence - 1 if isinstance(row.sequence, int) else 0, row.previous
            self._check_stored(row)
        return self._report

    def _count_links(self, ends: list[Row[Any]]) -> None:
        links = union_all(*(select(each.c.writer, each.c.sequence) for each in (decisions, erasures))).subquery()
        of = links.c.sequence
        query = select(links.c.writer, func.count(), func.min(of), func.max(of), func.sum(of)).group_by(links.c.writer)
        found = {row[0]: tuple(row)[1:] for row in self._archive.connection.execute(query)}
        if found.keys() - self._chains.keys():
            self._broken("edited", "some records belong to no known chain")
        for row in ends:
            chain = self._chains[row.id]
            first, count = chain.sequence + 1, row.head - chain.sequence
            whole = (count, first, row.head, (first + row.head) * count // 2) if count else None
            if found.get(row.id) != whole:
                self._broken("removed", f"records {first} to {row.head} are not all there, each once", chain.writer)
            chain.sequence = row.head
            self._check_head(row)
        for each in map(Erasure._make, self._archive.stream(select(erasures))):
            if (owner := self._chains.get(each.writer)) and not each.is_sealed(self._keys):
                self._broken("edited", "the mark of an erasure is not signed by a key given", owner.writer)

    def _sample(self, low: str, high: str, most: int) -> Iterator[Row[Any]]:
        """One stretch from each equal share of the records, at a place that no editor can foresee."""
        ids, scalar = decisions.c.id, self._archive.connection.scalar
        total = scalar(select(func.count()).where(ids >= low, ids < high)) or 0
        share = max(_STRETCH, math.ceil(total * _STRETCH / most))

        def ahead(start: str, count: int) -> str:
            return scalar(select(ids).where(ids >= start, ids < high).order_by(ids).offset(count).limit(1)) or high

        while low < high:
            skip = secrets.randbelow(share)
            # What does not fit at the end of the share is taken from its start, so that all have the same chance.
            wrapped, start = max(0, skip + _STRETCH - share), ahead(low, skip)
            for first, count in ((low, wrapped), (start, _STRETCH - wrapped)):
                rows = select(decisions).where(ids >= first, ids < high).order_by(ids).limit(count)
                yield from self._archive.connection.execute(rows).all() if count else ()
            low = ahead(start, share - skip)

    def _open(self, writer: Writer) -> _Chain:
        chain = self._chains[writer.id] = _Chain(writer)
        if writer.key_id not in self._keys.by_id:
            message = f"it signed with key {writer.key_id}, and the keys given are {', '.join(self._keys.by_id)}"
            self._broken("unverifiable", message, writer)
        return chain

    def _begin(self, row: Row[Any]) -> bool:
        """Starts a chain at its checkpoint. Returns False if its head and checkpoint cannot be verified."""
        if not all(isinstance(number, int) for number in (row.id, row.head, row.checkpoint)):
            self._broken("edited", "a writer's entry was changed")
            return False
        chain = self._open(Writer(row.id, row.key_id))
        if row.key_id not in self._keys.by_id:
            return False
        if self._keys.accepts(
            "checkpoint", chain_end(chain.writer, row.checkpoint, row.checkpoint_mac), row.checkpoint_seal
        ):
            chain.sequence, chain.mac = row.checkpoint, row.checkpoint_mac
            self._report.expired += row.checkpoint
        else:
            self._broken("edited", "its retention checkpoint is not signed by a key given", chain.writer)
        return True

    def _check_head(self, row: Row[Any]) -> None:
        chain = self._chains[row.id]
        if not self._keys.accepts("head", chain_end(chain.writer, row.head, row.head_mac), row.head_seal):
            self._broken("edited", "its head is not signed by a key given", chain.writer)
        elif chain.sequence < row.head:
            self._missing(chain, row.head)
            chain.sequence, chain.mac = row.head, row.head_mac
        elif chain.sequence > row.head:
            self._broken("edited", f"its head was set back to record {row.head}", chain.writer)

    def _check_stored(self, row: Row[Any]) -> None:
        self._report.records += 1
        *indexed, writer, sequence, previous, mac, body = tuple(row)
        decision_id, chain = str(row.id), self._chains.get(writer)
        if chain is None or not (isinstance(sequence, int) and all(isinstance(v, str) for v in (previous, mac, body))):
            self._broken("edited", "the record belongs to no known chain", None, decision_id)
        elif self._follow(chain, Link(sequence, previous, mac, body.encode()), decision_id):
            try:
                record = decode_record(body)
            except ValueError:
                self._broken("unverifiable", "the record is of a newer format", chain.writer, decision_id)
            else:
                self._check_derived(chain.writer, record, tuple(indexed))

    def _check_erasure(self, chain: _Chain | None, erasure: Erasure) -> None:
        decision_id = str(erasure.decision)
        if chain is None or erasure.writer != chain.writer.id:
            self._broken("edited", "the mark of an erasure belongs to no known chain", None, decision_id)
        elif chain.writer.key_id not in self._keys.by_id:
            return
        elif not erasure.is_sealed(self._keys):
            self._broken("edited", "the mark of an erasure is not signed by a key given", chain.writer, decision_id)
        elif erasure.sequence <= chain.sequence:
            self._broken("edited", f"erased record {erasure.sequence} is there twice", chain.writer, decision_id)
        else:
            self._report.erased += 1
            self._advance(chain, erasure, decision_id, authentic=True)

    def _follow(self, chain: _Chain, link: Link, decision_id: str) -> bool:
        """Advances the chain by one link, and reports any break. Returns whether the link's signature is valid."""
        if (key := self._keys.by_id.get(chain.writer.key_id)) is None:
            return False
        authentic = is_authentic(key, chain.writer.id, link)
        self._advance(chain, link, decision_id, authentic=authentic)
        return authentic

    def _advance(self, chain: _Chain, link: Link | Erasure, decision_id: str, *, authentic: bool) -> None:
        follows = link.sequence == chain.sequence + 1 and link.previous == chain.mac
        skips = link.sequence > chain.sequence + 1
        if authentic and skips:
            self._missing(chain, link.sequence - 1)
        elif not authentic and (follows or skips):
            self._broken("edited", f"record {link.sequence} is not what was signed", chain.writer, decision_id)
        elif not follows:
            self._broken("reordered", f"record {link.sequence} is out of its place", chain.writer, decision_id)
        # A forged number must not make every later record look out of place.
        if link.sequence > chain.sequence and (authentic or not skips):
            chain.sequence, chain.mac = link.sequence, link.mac

    def _check_derived(self, writer: Writer, record: Record, indexed: tuple[object, ...]) -> None:
        self._check_snapshot(record)
        if (snapshot := self._archive.snapshot(record.decision.snapshot_hash)) is None:
            return  # the facet cannot be derived without it
        facet = facet_of(record, snapshot)
        if indexed != indexed_values(record, facet):
            self._broken("edited", "an indexed column differs from the record", writer, record.id)
        if (identity := facet_id(facet)) not in self._checked:
            self._checked.add(identity)
            if self._facets.get(identity) != msgspec.json.encode(facet).decode():
                self._broken("edited", f"facet {identity}, which filters find it by, was changed", writer, record.id)

    def _check_snapshot(self, record: Record) -> None:
        if (name := record.decision.snapshot_hash) not in self._checked:
            self._checked.add(name)
            if self._archive.snapshot(name) is None:
                self._broken("snapshot", f"snapshot {name} is missing or was edited", None, record.id)

    def _missing(self, chain: _Chain, last: int) -> None:
        first = chain.sequence + 1
        which = f"record {first} is" if first == last else f"records {first} to {last} are"
        self._broken("removed", f"{which} missing", chain.writer)

    def _broken(self, kind: Fault, message: str, writer: Writer | None = None, decision_id: str | None = None) -> None:
        report = self._report
        report.ok = False
        report.broken += 1
        if len(report.breaks) < MOST_LISTED:
            report.breaks.append(Break(kind, message, str(writer) if writer else None, decision_id))
