"""Fixtures that the tests of the ledger and of the service share."""

import os
import secrets
from contextlib import contextmanager

import pytest
import sqlalchemy


@contextmanager
def scratch_postgres(server):
    """The URL of a new database on a server, which is dropped afterwards."""
    name = f"fairdue_{secrets.token_hex(6)}"
    url = sqlalchemy.make_url(server)
    engine = sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        poolclass=sqlalchemy.NullPool,
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with engine.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/ledger.db"
    else:
        with scratch_postgres(os.environ["FAIRDUE_TEST_POSTGRES"]) as address:
            yield address
