"""Imported by the process from which cases are forked, so that these start only once."""

import alembic.command  # noqa: F401
from numba import njit

njit(lambda: 0)()
