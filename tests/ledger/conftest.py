from ledger_support import url  # noqa: F401
