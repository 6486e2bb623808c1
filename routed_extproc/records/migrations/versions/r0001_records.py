"""Records, their chains, snapshots, rollups and feedback."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

revision = "0001"
down_revision = None

Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_decisions()
    op.create_table(
        "facets",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("body", Text, nullable=False),
    )
    op.create_table("snapshots", Column("hash", Name, primary_key=True), Column("canonical", Text, nullable=False))
    op.create_table(
        "writers",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("key_id", Text, nullable=False),
        Column("head", BigInteger, nullable=False),
        Column("head_mac", Text, nullable=False),
        Column("head_seal", Text, nullable=False),
        Column("checkpoint", BigInteger, nullable=False),
        Column("checkpoint_mac", Text, nullable=False),
        Column("checkpoint_seal", Text, nullable=False),
    )
    op.create_table("key_ids", Column("id", Name, primary_key=True))
    op.create_table(
        "rollups",
        Column("width", Integer, primary_key=True, autoincrement=False),
        Column("scope", Name, primary_key=True),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("facet", BigInteger, primary_key=True, autoincrement=False),
        Column("requests", BigInteger, nullable=False),
        Column("cost", BigInteger, nullable=False),
        Column("savings", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feedback",
        Column("decision", Name, primary_key=True),
        Column("id", Name, primary_key=True),
        Column("tenant", Name),
        Column("body", Text, nullable=False),
    )


def _create_decisions() -> None:
    op.create_table(
        "decisions",
        Column("id", Name, primary_key=True),
        Column("tenant", Name, nullable=False),
        Column("facet", BigInteger, nullable=False),
        Column("session", Name),
        Column("instance", Name),
        Column("step", Name),
        Column("parent", Name),
        Column("writer", BigInteger, nullable=False),
        Column("sequence", BigInteger, nullable=False),
        Column("previous", Text, nullable=False),
        Column("mac", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("decisions_by_chain", "decisions", ["writer", "sequence"])
    op.create_index("decisions_by_facet", "decisions", ["facet", "id"])
    op.create_index("decisions_by_tenant", "decisions", ["tenant", "facet", "id"])
    sparse = {"session": ["id"], "instance": ["id"], "parent": ["id"], "step": ["facet", "id", "tenant"]}
    for name, rest in sparse.items():
        where = text(f"{name} IS NOT NULL")
        op.create_index(f"decisions_by_{name}", "decisions", [name, *rest], sqlite_where=where, postgresql_where=where)
