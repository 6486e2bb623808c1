"""The tables, as the newest migration leaves them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, text

REVISION = "0005"

metadata = MetaData()

# Ids and names compare byte by byte, whatever the database's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")
_OUTDATED = text("snapshot IS NULL")


def _sparse_index(column: str, *rest: str) -> Index:
    where = text(f"{column} IS NOT NULL")
    return Index(f"decisions_by_{column}", column, *rest, sqlite_where=where, postgresql_where=where)


# `body` is the record. Every other column is derived from it or places it in its chain.
decisions = Table(
    "decisions",
    metadata,
    Column("id", Name, primary_key=True),
    Column("tenant", Name, nullable=False),
    Column("facet", BigInteger, nullable=False),
    Column("session", Name),
    Column("instance", Name),
    Column("step", Name),
    Column("parent", Name),
    Column("first_attempt", Name),
    Column("agent", Name),
    # By `snapshot_id`.
    Column("snapshot", BigInteger),
    Column("writer", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("previous", Text, nullable=False),
    Column("mac", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("decisions_by_chain", "writer", "sequence"),
    Index("decisions_by_facet", "facet", "id"),
    Index("decisions_by_tenant", "tenant", "facet", "id"),
    # A report counts from this index alone.
    Index("decisions_by_caller", "tenant", "agent", "snapshot", "facet", "id"),
    *(_sparse_index(column, "id") for column in ("session", "instance", "parent", "first_attempt")),
    # For `refacet`.
    Index("decisions_outdated", "id", sqlite_where=_OUTDATED, postgresql_where=_OUTDATED),
    # Every run has the same few steps, so a step alone narrows little.
    _sparse_index("step", "facet", "id", "tenant"),
)

facets = Table(
    "facets",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("hash", Name, primary_key=True),
    Column("canonical", Text, nullable=False),
)

# Both ends of each chain, signed: the last record loaded, and the last that retention deleted.
writers = Table(
    "writers",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("key_id", Text, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("head_mac", Text, nullable=False),
    Column("head_seal", Text, nullable=False),
    Column("checkpoint", BigInteger, nullable=False),
    Column("checkpoint_mac", Text, nullable=False),
    Column("checkpoint_seal", Text, nullable=False),
)

# How far each writer's spool is loaded: the segment, and the bytes of it.
progress = Table(
    "progress",
    metadata,
    Column("writer", BigInteger, primary_key=True, autoincrement=False),
    Column("segment", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("seal", Text, nullable=False),
)

# Each writer's last record that was dated in the future, and when that was noticed, in seconds since the epoch.
postdated = Table(
    "postdated",
    metadata,
    Column("writer", BigInteger, primary_key=True, autoincrement=False),
    Column("sequence", BigInteger, nullable=False),
    Column("noticed", BigInteger, nullable=False),
    Column("seal", Text, nullable=False),
)

# A signed mark in the place of each erased record. `decision` tells when that was made, and `erased` when it was
# erased, in microseconds since the epoch.
erasures = Table(
    "erasures",
    metadata,
    Column("decision", Name, primary_key=True),
    Column("tenant", Name, nullable=False),
    Column("erased", BigInteger, nullable=False),
    Column("writer", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("previous", Text, nullable=False),
    Column("mac", Text, nullable=False),
    Column("seal", Text, nullable=False),
    Index("erasures_by_chain", "writer", "sequence"),
    Index("erasures_by_time", "erased"),
)

# Fingerprints of the keys that routers have signed with.
key_ids = Table("key_ids", metadata, Column("id", Name, primary_key=True))

# Traffic per `width` seconds from `start`. Money is in micro-EUR.
rollups = Table(
    "rollups",
    metadata,
    Column("width", Integer, primary_key=True, autoincrement=False),
    Column("scope", Name, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("facet", BigInteger, primary_key=True, autoincrement=False),
    Column("requests", BigInteger, nullable=False),
    Column("cost", BigInteger, nullable=False),
    Column("savings", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# `tenant` is who gave the feedback, and null for the operator. Feedback may arrive before its decision is loaded.
feedback = Table(
    "feedback",
    metadata,
    Column("decision", Name, primary_key=True),
    Column("id", Name, primary_key=True),
    Column("tenant", Name),
    Column("body", Text, nullable=False),
)

# Joined to `decisions` by id. Either may be loaded first, and by another router. Money is in micro-EUR.
outcomes = Table(
    "outcomes",
    metadata,
    Column("decision", Name, primary_key=True),
    Column("tenant", Name, nullable=False),
    Column("tier", Name, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("ending", Text, nullable=False),
    Column("estimate", BigInteger, nullable=False),
    Column("status", Integer),
    Column("first_byte_ms", Double),
    Column("duration_ms", Double),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost", BigInteger),
    Column("cost_kind", Text, nullable=False, server_default="estimate"),
    Column("cached_tokens", BigInteger),
    Column("cache_write_tokens", BigInteger),
    Column("sent", Boolean),
    sqlite_with_rowid=False,
)

# The attempts that were let through and are not known to be answered, each with its place in `rollups`.
unanswered = Table(
    "unanswered",
    metadata,
    Column("decision", Name, primary_key=True),
    Column("tenant", Name, nullable=False),
    Column("minute", BigInteger, nullable=False),
    Column("facet", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# As `rollups`, for the answers that have a cost.
spending = Table(
    "spending",
    metadata,
    Column("width", Integer, primary_key=True, autoincrement=False),
    Column("scope", Name, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("tier", Name, primary_key=True),
    Column("answers", BigInteger, nullable=False),
    Column("estimated", BigInteger, nullable=False),
    Column("actual", BigInteger, nullable=False),
    # How many of the answers have a cost of these kinds. The rest are estimates.
    Column("upper_bounds", BigInteger, nullable=False, server_default="0"),
    Column("exact", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)
