"""Who is owed what: a double-entry ledger on SQLite or PostgreSQL, and ways to settle it."""

from fairdue.ledger.audit import Verification
from fairdue.ledger.database import NoLedger, StorageError
from fairdue.ledger.journal import Hold
from fairdue.ledger.ledger import Balance, Ledger, StatementLine

__all__ = ["Balance", "Hold", "Ledger", "NoLedger", "StatementLine", "StorageError", "Verification"]
