"""Pay what is payable exactly once: reserve it in a batch, send the batch, record that.

A batch stays open until the last step, and the next settlement finishes it before starting
another. Each way of sending can tell whether a batch has gone already.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fairdue.errors import InputError
from fairdue.files import write_file
from fairdue.ledger.accounts import PAID, PAYABLE, SENDING, split
from fairdue.ledger.backing import awaiting_debtors
from fairdue.ledger.database import Transaction
from fairdue.ledger.journal import Hold, Journal, Move
from fairdue.ledger.ledger import Ledger

if TYPE_CHECKING:
    from fairdue.ledger.chain import Chain

Payees = Mapping[str, Mapping[str, str]]  # for each contributor, details such as an IBAN


class Payment(NamedTuple):
    hold: int
    contributor: str
    amount: int
    details: Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    number: int
    time: datetime
    method: str  # bank or chain
    state: str  # open, paid or cancelled
    route: dict[str, Any]  # the file, or the chain, contract and payer
    payments: tuple[Payment, ...]

    @property
    def total(self) -> int:
        return sum(payment.amount for payment in self.payments)


def batches(ledger: Ledger) -> list[Batch]:
    with ledger.database.transaction(write=False) as transaction:
        return _read(transaction, "number > 0")


def find_batch(ledger: Ledger, number: int) -> Batch:
    for batch in batches(ledger):
        if batch.number == number:
            return batch
    raise InputError(f"There is no batch {number}. See 'fairdue ledger batches'.")


def cancel(ledger: Ledger, number: int) -> Batch:
    """Make an open batch payable again. The caller vouches that it never was or will be sent."""
    find_batch(ledger, number)
    with ledger.writing() as journal:
        (batch,) = _read(journal.transaction, "number = ?", number)
        if batch.state != "open":
            raise InputError(f"Batch {number} is {batch.state}; only an open one can be cancelled.")
        return _close(journal, batch, "cancelled")


def settle_by_bank(
    ledger: Ledger,
    out: str | os.PathLike[str] | None = None,
    payees: Payees | None = None,
    *,
    advance: bool = False,
) -> Batch | None:
    """Write one CSV batch, or finish an interrupted one. None if nothing is payable.

    With `payees`, their details become columns, and only they are paid. With `advance`, the
    operator pays for participants who have yet to pay in what they owe.
    """
    with ledger.writing() as journal:
        if not _unfinished(journal.transaction, "bank"):
            batch = _reserve(journal, "bank", payees, advance)
            if batch is None:
                return None
            path = Path(out or f"fairdue-batch-{batch.number}.csv").absolute()
            check_free(path)
            staged = path.with_name(f".fairdue-{secrets.token_hex(8)}.unsent")
            write_file(staged, bank_file(ledger, batch))
            _sync(path.parent)
            _insert(journal, batch, {"file": str(path), "staged": str(staged)})
    with ledger.writing() as journal:
        batch = _unfinished(journal.transaction, "bank")
        if batch is None:
            return None  # another process has finished it
        # Renaming is the act of sending. It leaves a trace even if the file is taken away at once.
        path, staged = Path(batch.route["file"]), Path(batch.route["staged"])
        if not path.parent.is_dir():
            raise InputError(
                f"Batch {batch.number} is unfinished, and its folder {path.parent} is not here. "
                "Run this where that folder is."
            )
        if staged.exists():
            check_free(path)
            staged.rename(path)
        _sync(path.parent)
        return _close(journal, batch, "paid")


def bank_file(ledger: Ledger, batch: Batch) -> bytes:
    import polars as pl

    from fairdue.tables import csv_bytes

    rows = []
    for hold, contributor, amount, details in batch.payments:
        row = {
            "reference": f"FD-{ledger.id[:8]}-{hold}",
            "contributor": contributor,
            "amount": ledger.currency.format(amount),
            "currency": ledger.currency.code,
        }
        if clash := row.keys() & details.keys():
            raise InputError(f"The payees have a column {min(clash)!r}, as a batch has. Rename it.")
        rows.append(row | dict(details))
    return csv_bytes(pl.DataFrame(rows, infer_schema_length=None))


def settle_on_chain(
    ledger: Ledger,
    chain: "Chain",
    addresses: Mapping[str, str],
    contract: str | None = None,
    *,
    advance: bool = False,
) -> list[Batch]:
    """Pay the contributors who have an address, after finishing any interrupted batch.

    Without a `contract`, the one last used on this chain is used, or one is deployed.
    """
    from fairdue.ledger.chain import check_address
    from fairdue.ledger.contract import Contract

    if ledger.currency.code != "ETH":
        raise InputError(
            f"This ledger is in {ledger.currency.code}, and the contract pays ETH. "
            "Settle by bank, or keep the ledger in ETH."
        )
    payees = {name: {"address": check_address(text, name)} for name, text in addresses.items()}
    chosen = None if contract is None else Contract(chain, contract)
    done = []
    for batch in _chain_batches(
        ledger, chain, payees, advance, lambda: chosen or _contract(ledger, chain)
    ):
        route = batch.route
        if (route["chain"], route["payer"]) != (chain.id, chain.address):
            raise InputError(
                f"Batch {batch.number} is unfinished. Finish it on chain {route['chain']} with "
                f"the key of {route['payer']}: only they can tell whether it was paid."
            )
        payments = [(payment.details["address"], payment.amount) for payment in batch.payments]
        identity = json.dumps([ledger.id, batch.number, payments]).encode()
        Contract(chain, route["contract"]).pay(hashlib.sha256(identity).digest(), payments)
        with ledger.writing() as journal:
            if _read(journal.transaction, "number = ? AND state = 'open'", batch.number):
                done.append(_close(journal, batch, "paid"))
    return done


def _chain_batches(
    ledger: Ledger, chain: "Chain", payees: Payees, advance: bool, find_contract: Callable[[], Any]
) -> Iterator[Batch]:
    """The unfinished batch, then new ones in which each payee appears at most once."""
    from fairdue.ledger.contract import MAX_PAYMENTS

    waiting = dict(payees)
    while True:
        with ledger.database.transaction(write=False) as transaction:
            batch = _unfinished(transaction, "chain")
        if batch is None:
            with ledger.writing() as journal:
                due = sum(amount for _, amount in _due(journal, waiting, advance))
            if not due:
                return
            chain.check_funds(due)
            route = {"chain": chain.id, "contract": find_contract().address, "payer": chain.address}
            with ledger.writing() as journal:
                if _unfinished(journal.transaction, "chain"):
                    continue
                batch = _reserve(journal, "chain", waiting, advance, MAX_PAYMENTS)
                if batch is None:
                    return
                batch = _insert(journal, batch, route)
            for payment in batch.payments:
                del waiting[payment.contributor]
        yield batch


def _contract(ledger: Ledger, chain: "Chain") -> Any:
    from fairdue.ledger.contract import Contract

    used = [b.route["contract"] for b in batches(ledger) if b.route.get("chain") == chain.id]
    if used and Contract.is_at(chain, used[-1]):
        return Contract(chain, used[-1])
    return Contract.deploy(chain)


def _due(journal: Journal, payees: Payees | None, advance: bool) -> list[tuple[str, int]]:
    journal.release_due()
    journal.flush()
    rows = journal.transaction.all(
        "SELECT account, amount FROM balances WHERE substr(account, 1, 8) = ?", PAYABLE
    )
    payable = {split(account)[1]: int(amount) for account, amount in rows}
    waiting = {} if advance else awaiting_debtors(journal.transaction, payable)
    due = [(name, amount - waiting.get(name, 0)) for name, amount in sorted(payable.items())]
    return [(name, n) for name, n in due if n > 0 and (payees is None or name in payees)]


def _reserve(
    journal: Journal, method: str, payees: Payees | None, advance: bool, limit: int | None = None
) -> Batch | None:
    owed = _due(journal, payees, advance)[:limit]
    if not owed:
        return None
    (number,) = journal.transaction.first("SELECT count(*) + 1 FROM batches")
    payments = tuple(
        Payment(hold, name, amount, dict(payees[name]) if payees else {})
        for hold, (name, amount) in enumerate(owed, journal.length + 1)
    )
    moves = [Move("hold", PAYABLE + name, SENDING + name, amount) for name, amount in owed]
    if not journal.post(f"batch/{number}", moves, f"batch {number}, by {method}"):
        raise InputError(f"The ledger has lost its record of batch {number}. Restore a backup.")
    return Batch(number, datetime.now(UTC), method, "open", {}, payments)


def _insert(journal: Journal, batch: Batch, route: dict[str, Any]) -> Batch:
    journal.transaction.run(
        "INSERT INTO batches (number, time, method, state, route, payments) VALUES (?,?,?,?,?,?)",
        *(batch.number, journal.time, batch.method, batch.state),
        *(json.dumps(route), json.dumps(batch.payments)),
    )
    return replace(batch, route=route)


def _close(journal: Journal, batch: Batch, state: str) -> Batch:
    holds = [Hold(n, PAYABLE + name, SENDING + name, sum_) for n, name, sum_, _ in batch.payments]
    moves = [hold.release(PAID) if state == "paid" else hold.void() for hold in holds]
    journal.end_holds(moves, f"batch {batch.number}, by {batch.method}")
    journal.transaction.run("UPDATE batches SET state = ? WHERE number = ?", state, batch.number)
    return replace(batch, state=state)


def _unfinished(transaction: Transaction, method: str) -> Batch | None:
    found = _read(transaction, "state = 'open' AND method = ?", method)
    return found[0] if found else None


def _read(transaction: Transaction, where: str, *values: object) -> list[Batch]:
    rows = transaction.all(
        "SELECT number, time, method, state, route, payments FROM batches "
        f"WHERE {where} ORDER BY number",
        *values,
    )
    return [
        Batch(
            number,
            datetime.fromtimestamp(time / 1000, UTC),
            method,
            state,
            json.loads(route),
            tuple(map(Payment._make, json.loads(payments))),
        )
        for number, time, method, state, route, payments in rows
    ]


def check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and may be a batch not yet sent. Move it away first.")


def _sync(folder: Path) -> None:
    """Make a new name in a folder survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
