"""Erasures, later attempts, the columns that a report counts by, kinds of cost, and unanswered attempts."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Text, text

revision = "0004"
down_revision = "0003"

_NAME = Text().with_variant(Text(collation="C"), "postgresql")


def _add_erasures() -> None:
    op.create_table(
        "erasures",
        Column("decision", _NAME, primary_key=True),
        Column("tenant", _NAME, nullable=False),
        *(Column(each, BigInteger, nullable=False) for each in ("erased", "writer", "sequence")),
        *(Column(each, Text, nullable=False) for each in ("previous", "mac", "seal")),
    )
    op.create_index("erasures_by_chain", "erasures", ["writer", "sequence"])
    op.create_index("erasures_by_time", "erasures", ["erased"])


def upgrade() -> None:
    _add_erasures()
    op.add_column("decisions", Column("first_attempt", _NAME))
    later = text("first_attempt IS NOT NULL")
    op.create_index(
        "decisions_by_first_attempt", "decisions", ["first_attempt", "id"], sqlite_where=later, postgresql_where=later
    )
    op.add_column("decisions", Column("agent", _NAME))
    op.add_column("decisions", Column("snapshot", BigInteger))
    op.create_index("decisions_by_caller", "decisions", ["tenant", "agent", "snapshot", "facet", "id"])
    op.add_column("outcomes", Column("cost_kind", Text, nullable=False, server_default="estimate"))
    for name in ("cached_tokens", "cache_write_tokens"):
        op.add_column("outcomes", Column(name, BigInteger))
    op.add_column("outcomes", Column("sent", Boolean))
    for name in ("upper_bounds", "estimates"):
        op.add_column("spending", Column(name, BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE spending SET estimates = answers")
    op.create_table(
        "unanswered",
        Column("decision", _NAME, primary_key=True),
        Column("tenant", _NAME, nullable=False),
        Column("minute", BigInteger, nullable=False),
        Column("facet", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    # The rows that `refacet` has yet to fill in.
    outdated = text("snapshot IS NULL")
    op.create_index("decisions_outdated", "decisions", ["id"], sqlite_where=outdated, postgresql_where=outdated)
