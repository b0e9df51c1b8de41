"""The ledger as its users see it. Every amount is in whole minor units."""

import operator
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from fairdue.errors import InputError
from fairdue.ledger import accounts, audit, migrations
from fairdue.ledger.accounts import CLEARING, FUNDING, HELD, PAID, PAYABLE, SENDING
from fairdue.ledger.database import Database, NoLedger
from fairdue.ledger.journal import Hold, Journal, Move, now, read_freezes, read_holds
from fairdue.money import Currency

_OWN_IDS = ("batch/", "campaign/", "release/", "void/")
_OWED = (HELD, PAYABLE, SENDING)
_CONTRIBUTORS_ACCOUNTS = (*_OWED, PAID)


@dataclass(frozen=True)
class Balance:
    held: int = 0
    payable: int = 0
    sending: int = 0
    paid: int = 0

    @property
    def owed(self) -> int:
        return self.held + self.payable + self.sending


@dataclass(frozen=True)
class StatementLine:
    """One transfer, and what its contributor was owed after it."""

    number: int
    time: datetime
    contributor: str
    entry: str
    event: str
    amount: int
    owed: int
    memo: str


class Ledger:
    """A ledger in a SQLite file, or in the database at a URL.

    With a `currency` it is created if absent, and must be in that currency if present. Without
    one it must exist, unless `create` asks for a new one in US dollars.
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        currency: Currency | str | None = None,
        *,
        create: bool = False,
    ) -> None:
        wanted = Currency.of(currency) if isinstance(currency, str) else currency
        create = create or wanted is not None
        self.database = Database(url, create=create)
        try:
            self._prepare(create, wanted or Currency("USD", 2))
            with self.database.transaction(write=False) as transaction:
                self.id, *unit = transaction.first("SELECT id, currency, decimals FROM ledger")
            self.currency = Currency(*unit)
            if wanted not in (None, self.currency):
                raise InputError(
                    f"The ledger {self.database.name} is in {self.currency.code}, and a ledger has "
                    "one currency. Use that currency, or another ledger."
                )
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool, currency: Currency) -> None:
        with self.database.transaction(write=False) as transaction:
            found = migrations.revision(transaction)
        if found == migrations.LATEST:
            return
        if found is None and not create:
            raise NoLedger(f"The database {self.database.name} holds no ledger. Check --db.")
        with self.database.transaction(write=True) as transaction:
            migrations.upgrade(transaction)
            if not transaction.first("SELECT id FROM ledger"):
                identity = (secrets.token_hex(16), currency.code, currency.decimals)
                transaction.run(
                    "INSERT INTO ledger (id, currency, decimals, length, head) VALUES (?,?,?,0,?)",
                    *identity,
                    audit.first_hash(*identity),
                )
        self.database.use_write_ahead_log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Ledger({self.database.name!r}, {self.currency.code!r})"

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def writing(self) -> Iterator[Journal]:
        """One transaction. It is on disk when the block ends, or undone if the block fails."""
        with self.database.transaction(write=True) as transaction:
            journal = Journal(transaction)
            yield journal
            journal.flush()

    def post_payout(
        self,
        id: str,
        payable: Mapping[str, int],
        held: Mapping[str, int] | None = None,
        memo: str = "",
    ) -> bool:
        """Owe these amounts. False if nothing was posted, as when the id was posted before."""
        moves = [Move("post", FUNDING, PAYABLE + name, n) for name, n in _amounts(payable)]
        moves += [Move("hold", FUNDING, HELD + name, n) for name, n in _amounts(held or {})]
        return self._post(id, moves, memo)

    def post_transfers(self, id: str, amounts: Mapping[str, int], memo: str = "") -> bool:
        """Move money among participants: a positive amount is owed to one, a negative by one."""
        signed = _amounts(amounts)
        if total := sum(amount for _, amount in signed):
            raise InputError(f"Transfers must add up to zero, not {self.currency.format(total)}.")
        moves = [Move("post", PAYABLE + name, CLEARING, -n) for name, n in signed if n < 0]
        moves += [Move("post", CLEARING, PAYABLE + name, n) for name, n in signed if n > 0]
        return self._post(id, moves, memo)

    def post_receipt(self, id: str, contributor: str, amount: int, memo: str = "") -> bool:
        """Record that a participant paid in, such as to clear what they owe."""
        received = _amounts({contributor: amount})
        self.balance(contributor)
        moves = [Move("post", PAID + name, PAYABLE + name, n) for name, n in received]
        return self._post(id, moves, memo)

    def _post(self, id: str, moves: list[Move], memo: str) -> bool:
        if str(id).startswith(_OWN_IDS):
            raise InputError(f"The ledger makes ids like {id!r} itself. Choose another.")
        with self.writing() as journal:
            return journal.post(id, moves, memo)

    def holds(self, contributor: str | None = None) -> list[Hold]:
        """The earnings that are held, oldest first. One with no date waits for the operator."""
        with self.database.transaction(write=False) as transaction:
            holds = read_holds(transaction, "substr(account, 1, 5) = ? ORDER BY number", HELD)
            frozen = read_freezes(transaction)
        time = now()
        return [
            hold._replace(due=None) if (hold.source, hold.account) in frozen else hold
            for hold in holds
            if contributor in (None, hold.owner)
            and (hold.due is None or hold.due > time or (hold.source, hold.account) in frozen)
        ]

    def freezes(self) -> dict[tuple[str, str], str]:
        """Why holds are kept past their dates, by their source and account."""
        with self.database.transaction(write=False) as transaction:
            return read_freezes(transaction)

    def release(self, contributor: str, holds: Collection[int] = (), memo: str = "") -> int:
        """Make a contributor's held earnings payable, or only the numbered holds. Gives the sum."""
        return self._end_holds(contributor, holds, Hold.release, memo)

    def void(self, contributor: str, holds: Collection[int] = (), memo: str = "") -> int:
        """Return held earnings to where they came from, or only the numbered holds."""
        return self._end_holds(contributor, holds, Hold.void, memo)

    def _end_holds(
        self, contributor: str, numbers: Collection[int], end: Callable[[Hold], Move], memo: str
    ) -> int:
        self.balance(contributor)
        with self.writing() as journal:
            journal.release_due()
            held = journal.holds("account = ? ORDER BY number", HELD + contributor)
            chosen = set(numbers)
            if unknown := chosen - {hold.number for hold in held}:
                raise InputError(
                    f"{contributor} has no open hold {min(unknown)}. See 'fairdue ledger holds'."
                )
            moves = [end(hold) for hold in held if not chosen or hold.number in chosen]
            journal.end_holds(moves, memo)
        return sum(move.amount for move in moves)

    def balances(self, only: str | None = None) -> dict[str, Balance]:
        """Each contributor's balance, by name. What has passed its review counts as payable."""
        where, own = "", []
        if only is not None:
            accounts.check_text(only, "contributor's name")
            where, own = "AND account IN (?,?,?,?)", [k + only for k in _CONTRIBUTORS_ACCOUNTS]
        with self.database.transaction(write=False) as transaction:
            stored = transaction.all(
                f"SELECT account, amount FROM balances WHERE TRUE {where}", *own
            )
            due = read_holds(transaction, f"due <= ? {where}", now(), *own)
            frozen = read_freezes(transaction)
        parts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for account, amount in stored:
            kind, name = accounts.split(account)
            if kind in _CONTRIBUTORS_ACCOUNTS:
                parts[name][kind] = int(amount)
        for hold in due:
            if (hold.source, hold.account) not in frozen:
                parts[hold.owner][HELD] -= hold.amount
                parts[hold.owner][PAYABLE] += hold.amount
        return {
            name: Balance(*(parts[name][kind] for kind in _CONTRIBUTORS_ACCOUNTS))
            for name in sorted(parts)
        }

    def balance(self, contributor: str) -> Balance:
        found = self.balances(contributor).get(contributor)
        if found is None:
            raise InputError(
                f"The ledger has no entry for {contributor!r}. See 'fairdue ledger balances'."
            )
        return found

    def statement(self, contributor: str | None = None) -> list[StatementLine]:
        """Every transfer that touched a contributor, or any contributor, oldest first."""
        query = "SELECT number, time, entry, debit, credit, amount, memo FROM transfers"
        own = []
        if contributor is not None:
            self.balance(contributor)
            own = [kind + contributor for kind in _CONTRIBUTORS_ACCOUNTS]
            query += " WHERE debit IN (?,?,?,?) OR credit IN (?,?,?,?)"
        with self.database.transaction(write=False) as transaction:
            rows = transaction.all(f"{query} ORDER BY number", *own, *own)
        lines = []
        owed: dict[str, int] = defaultdict(int)
        for number, time, entry, debit, credit, text, memo in rows:
            (source, payer), (target, payee) = accounts.split(debit), accounts.split(credit)
            if source in _CONTRIBUTORS_ACCOUNTS or target in _CONTRIBUTORS_ACCOUNTS:
                name, amount = payee if target in _CONTRIBUTORS_ACCOUNTS else payer, int(text)
                owed[name] += amount * ((target in _OWED) - (source in _OWED))
                when, event = datetime.fromtimestamp(time / 1000, UTC), _event(source, target)
                lines.append(
                    StatementLine(number, when, name, entry, event, amount, owed[name], memo)
                )
        return lines

    def verify(self, head: str | None = None) -> audit.Verification:
        """Check the chain, the balances and the holds, and that an earlier `head` is in it."""
        with self.database.transaction(write=False) as transaction:
            return audit.verify(transaction, head)


def _amounts(amounts: Mapping[str, int]) -> list[tuple[str, int]]:
    for name, amount in amounts.items():
        accounts.check_text(name, "contributor's name")
        if isinstance(amount, bool) or not hasattr(amount, "__index__"):
            raise InputError(f"Give {name}'s amount in whole minor units, not as {amount!r}.")
    return sorted((name, operator.index(amount)) for name, amount in amounts.items() if amount)


def _event(debit: str, credit: str) -> str:
    if debit == HELD:
        return "released" if credit == PAYABLE else "voided"
    if debit == SENDING:
        return "paid" if credit == PAID else "not sent"
    if debit == PAYABLE:
        return "sending" if credit == SENDING else "charged"
    if debit == PAID:
        return "paid in"
    return "earned, held" if credit == HELD else "earned"
