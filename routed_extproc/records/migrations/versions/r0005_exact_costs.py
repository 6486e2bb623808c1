"""The sums count exact costs in place of estimates, so that what a 0.1.0 router still adds is taken for an estimate."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("ALTER TABLE spending RENAME COLUMN estimates TO exact")
    op.execute("UPDATE spending SET exact = answers - upper_bounds - exact")
