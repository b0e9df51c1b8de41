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
    op.create_table(
        "batches",
        key("number", WHOLE),
        required("time", WHOLE),
        required("method"),
        required("state"),
        required("route"),
        required("payments"),
    )
    create_market()


def create_market() -> None:
    op.create_table(
        "campaigns",
        key("name"),
        required("created", WHOLE),
        sa.Column("closed", WHOLE),
        required("funded"),
        required("rules"),
        required("encoder"),
        required("reference", sa.LargeBinary),
        required("owned", sa.LargeBinary),
    )
    # Apart from the above, because it is rewritten with every commit.
    op.create_table(
        "campaign_states",
        key("name"),
        required("version"),
        required("tally"),
        required("state", sa.LargeBinary),
    )
    op.create_table(
        "progress",
        key("campaign"),
        key("bought", WHOLE),
        required("information", sa.Double),
        required("score", sa.Double),
    )
    op.create_table(
        "tokens", key("hash"), sa.Column("campaign", sa.Text), sa.Column("contributor", sa.Text)
    )
    op.create_table(
        "sellers", key("campaign"), key("contributor"), required("standing", sa.LargeBinary)
    )
    op.create_table(
        "quotes",
        key("id"),
        required("campaign"),
        required("contributor"),
        required("key", sa.LargeBinary),
        required("price"),
        required("expires", WHOLE),
        required("hold", WHOLE),
        required("weight", sa.Double),
        required("number", WHOLE),
        required("size", WHOLE),
        required("gain", sa.Double),
        required("planned"),
        required("state"),
        sqlite_with_rowid=False,
    )
    is_open = sa.text("state = 'open'")
    op.create_index(
        "open_quotes", "quotes", ["expires"], sqlite_where=is_open, postgresql_where=is_open
    )
    op.create_table(
        "refusals",
        key("key", sa.LargeBinary),
        sa.Column("price", sa.Text),
        required("expires", WHOLE),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sales",
        key("hold", WHOLE),
        required("quote"),
        required("campaign"),
        required("contributor"),
        required("cells"),
        required("digests", sa.LargeBinary),
    )
