"""The first schema.

Amounts are decimal text, since wei overflow 64 bits. Times are milliseconds since 1970, in UTC.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# SQLite stores rows in the order of a key only if its type is spelt INTEGER.
WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def index_where_set(table: str, column: str) -> None:
    is_set = sa.text(f"{column} IS NOT NULL")
    op.create_index(
        f"{table}_by_{column}", table, [column], sqlite_where=is_set, postgresql_where=is_set
    )


def upgrade() -> None:
    op.create_table(
        "ledger",
        key("id"),
        required("currency"),
        required("decimals", WHOLE),
        required("length", WHOLE),
        required("head"),
    )
    op.create_table(
        "transfers",
        key("number", WHOLE),
        required("entry"),
        required("leg", WHOLE),
        required("time", WHOLE),
        required("action"),
        required("debit"),
        required("credit"),
        required("amount"),
        sa.Column("hold", WHOLE),
        sa.Column("due", WHOLE),
        required("memo"),
        required("hash"),
        sa.UniqueConstraint("entry", "leg", name="transfers_once"),
    )
    op.create_table("balances", key("account"), required("amount"))
    op.create_table(
        "holds",
        key("number", WHOLE),
        required("source"),
        required("account"),
        required("amount"),
        sa.Column("due", WHOLE),
    )
    index_where_set("holds", "due")
    op.create_table("freezes", key("source"), key("account"), required("reason"))
