"""Outcomes, and the sums of what they cost."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0002"
down_revision = "0001"

Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "outcomes",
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
        sqlite_with_rowid=False,
    )
    op.create_table(
        "spending",
        Column("width", Integer, primary_key=True, autoincrement=False),
        Column("scope", Name, primary_key=True),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("tier", Name, primary_key=True),
        Column("answers", BigInteger, nullable=False),
        Column("estimated", BigInteger, nullable=False),
        Column("actual", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
