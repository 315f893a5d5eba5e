"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _columns(kind: Any, names: str, **options: Any) -> list[sa.Column]:
    return [sa.Column(name, kind, **{"nullable": False, **options}) for name in names.split()]


def _table(name: str, key: str, *columns: sa.Column) -> None:
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key.split()), sqlite_with_rowid=False)


def _partial_index(column: str) -> None:
    given = sa.text(f"{column} IS NOT NULL")
    # Queries say the same, and so no planner can prefer to scan by the primary key.
    columns: list[Any] = [sa.text("(experiment + 0)"), column]
    op.create_index(
        f"decisions_by_{column}", "decisions", columns, sqlite_where=given, postgresql_where=given
    )


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "experiments",
        sa.Column("experiment", sa.Integer, primary_key=True),
        sa.Column("name", name, nullable=False, unique=True),
        *_columns(sa.BigInteger, "revision decided lessons learned tallied saved"),
        *_columns(sa.Double, "clock"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "states",
        sa.Column("experiment", sa.Integer, primary_key=True, autoincrement=False),
        *_columns(sa.Text, "settings snapshot"),
    )
    _table(
        "decisions",
        "experiment number",
        *_columns(sa.Integer, "experiment arm"),
        *_columns(sa.BigInteger, "number learned"),
        *_columns(sa.Double, "time probability"),
        *_columns(name, "id stratum"),
        *_columns(name, "unit context", nullable=True),
        *_columns(sa.Double, "reward late_reward reward_time", nullable=True),
        *_columns(sa.BigInteger, "lesson", nullable=True),
    )
    _partial_index("unit")
    _partial_index("lesson")
    _table(
        "aliases",
        "experiment alias",
        *_columns(sa.Integer, "experiment"),
        *_columns(name, "alias"),
        *_columns(sa.BigInteger, "number"),
    )
    _table(
        "sums",
        "experiment stratum arm",
        *_columns(sa.Integer, "experiment arm"),
        *_columns(name, "stratum"),
        *_columns(sa.Double, "count total squares weight weight_total weight2 weight2_total"),
        *_columns(sa.Double, "weight2_squares weight3 missing lowest highest"),
        *_columns(sa.BigInteger, "changed"),
    )
    _table("tokens", "name", *_columns(name, "name role hash"))
