"""What a live market keeps beside the money. It commits in the same transactions."""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fairdue.errors import InputError
from fairdue.ledger.accounts import HELD
from fairdue.ledger.database import Transaction


class Setup(NamedTuple):
    """The parts of a campaign that no sale changes. `funded` is its budget with all top-ups."""

    name: str
    created: int
    closed: int | None
    funded: int
    rules: str
    encoder: str
    reference: bytes
    owned: bytes  # the digests of rows that count as sold from the start


class Offer(NamedTuple):
    """A quote with a price. `key` is a hash of its seller and features, which are not kept."""

    id: str
    campaign: str
    contributor: str
    key: bytes
    price: int
    expires: int
    hold: int
    weight: float  # how much its answer teaches
    number: int  # this and the next three are the pricing policy's own record of it
    size: int
    gain: float
    planned: int
    state: str = "open"  # or accepted, declined, expired, withdrawn


class Refusal(NamedTuple):
    """The last price for rows that went unsold: None if there was no offer."""

    price: int | None
    expires: int


class Sale(NamedTuple):
    hold: int
    quote: str
    campaign: str
    contributor: str
    cells: str  # JSON: for each row, its features and then its label
    digests: bytes  # of each row's features, joined


_OFFER_COLUMNS = ", ".join(Offer._fields)


class CampaignStore:
    def __init__(self, transaction: Transaction) -> None:
        self._sql = transaction

    def names(self) -> list[str]:
        return [name for (name,) in self._sql.all("SELECT name FROM campaigns ORDER BY created")]

    def open_names(self) -> list[str]:
        return [
            name for (name,) in self._sql.all("SELECT name FROM campaigns WHERE closed IS NULL")
        ]

    def add(self, setup: Setup) -> None:
        if setup.name in self.names():
            raise InputError(f"There is already a campaign {setup.name!r}. Choose another name.")
        row = (*setup[:3], str(setup.funded), *setup[4:])
        self._sql.insert(f"campaigns ({', '.join(Setup._fields)})", [row])

    def setup(self, name: str) -> Setup:
        row = self._sql.first(
            f"SELECT {', '.join(Setup._fields)} FROM campaigns WHERE name = ?", name
        )
        if row is None:
            raise InputError(f"There is no campaign {name!r}. See 'fairdue market list'.")
        return Setup._make(row)._replace(funded=int(row[3]))

    def amend(self, setup: Setup) -> None:
        self._sql.run(
            "UPDATE campaigns SET closed = ?, funded = ? WHERE name = ?",
            *(setup.closed, str(setup.funded), setup.name),
        )
        self.touch(setup.name)

    def version(self, name: str) -> str:
        """Changes with the campaign, so that a process knows when what it remembers is stale."""
        return str(self._sql.first("SELECT version FROM campaign_states WHERE name = ?", name)[0])

    def touch(self, name: str) -> None:
        self._sql.run(
            "UPDATE campaign_states SET version = ? WHERE name = ?", secrets.token_hex(12), name
        )

    def state(self, name: str) -> tuple[bool, dict[str, int], bytes]:
        """Whether the campaign is closed, the service's counters, and what was learned."""
        closed, tally, state = self._sql.first(
            "SELECT closed, tally, state FROM campaigns JOIN campaign_states USING (name) "
            "WHERE name = ?",
            name,
        )
        return closed is not None, json.loads(tally), state

    def save_state(self, name: str, tally: Mapping[str, int], state: bytes) -> str:
        version = secrets.token_hex(12)
        self._put(
            "campaign_states", "name", "version, tally, state",
            [(name, version, json.dumps(tally), state)],
        )  # fmt: skip
        return version

    def add_token(self, digest: str, campaign: str | None, contributor: str | None) -> None:
        """With no campaign or contributor, the token is the operator's."""
        self._sql.insert("tokens (hash, campaign, contributor)", [(digest, campaign, contributor)])

    def token(self, digest: str) -> Any:
        return self._sql.first("SELECT campaign, contributor FROM tokens WHERE hash = ?", digest)

    def live_tokens(self, digests: Collection[str]) -> set[str]:
        return {d for (d,) in self._sql.among("SELECT hash FROM tokens WHERE hash IN", digests)}

    def revoke(self, campaign: str, contributor: str) -> int:
        self.touch(campaign)
        return self._sql.run(
            "DELETE FROM tokens WHERE campaign = ? AND contributor = ?", campaign, contributor
        )

    def revoke_operator(self) -> int:
        return self._sql.run("DELETE FROM tokens WHERE campaign IS NULL")

    def enrolled(self, campaign: str) -> list[str]:
        rows = self._sql.all("SELECT DISTINCT contributor FROM tokens WHERE campaign = ?", campaign)
        return sorted(name for (name,) in rows)

    def standings(self, campaign: str, names: Collection[str]) -> dict[str, bytes]:
        rows = self._sql.among(
            "SELECT contributor, standing FROM sellers WHERE campaign = ? AND contributor IN",
            names,
            campaign,
        )
        return dict(rows)

    def save_standings(self, campaign: str, standings: Mapping[str, bytes]) -> None:
        rows = [(campaign, name, standing) for name, standing in standings.items()]
        self._put("sellers", "campaign, contributor", "standing", rows)

    def offers(self, ids: Collection[str]) -> list[Offer]:
        return _offers(self._sql.among(f"SELECT {_OFFER_COLUMNS} FROM quotes WHERE id IN", ids))

    def open_offers(self, campaign: str) -> list[Offer]:
        query = f"SELECT {_OFFER_COLUMNS} FROM quotes WHERE state = 'open' AND expires > 0"
        return _offers(self._sql.all(f"{query} AND campaign = ? ORDER BY expires, hold", campaign))

    def recent_offers(self, campaign: str, limit: int) -> list[Offer]:
        query = f"SELECT {_OFFER_COLUMNS} FROM quotes WHERE campaign = ? ORDER BY id DESC LIMIT ?"
        return _offers(self._sql.all(query, campaign, limit))[::-1]

    def with_expired_offers(self, time: int) -> set[str]:
        query = "SELECT campaign FROM quotes WHERE state = 'open' AND expires <= ?"
        return {name for (name,) in self._sql.all(query, time)}

    def add_offers(self, offers: Iterable[Offer]) -> None:
        rows = [(*o[:4], str(o.price), *o[5:11], str(o.planned), o.state) for o in offers]
        self._sql.insert(f"quotes ({_OFFER_COLUMNS})", rows)

    def end_offers(self, ids: Collection[str], state: str) -> None:
        self._sql.among("UPDATE quotes SET state = ? WHERE id IN", ids, state)

    def refusals(self, keys: Collection[bytes]) -> dict[bytes, Refusal]:
        rows = self._sql.among("SELECT key, price, expires FROM refusals WHERE key IN", keys)
        return {key: Refusal(price and int(price), expires) for key, price, expires in rows}

    def save_refusals(self, refusals: Mapping[bytes, Refusal | None]) -> None:
        """None forgets a refusal."""
        gone = [key for key, refusal in refusals.items() if refusal is None]
        self._sql.among("DELETE FROM refusals WHERE key IN", gone)
        rows = [(key, r.price and str(r.price), r.expires) for key, r in refusals.items() if r]
        self._put("refusals", "key", "price, expires", rows)

    def sales_after(self, campaign: str, hold: int) -> Iterator[list[Sale]]:
        """In order, a page at a time, with those that were voided."""
        query = f"SELECT {', '.join(Sale._fields)} FROM sales WHERE hold > ? AND campaign = ?"
        while page := self._sql.all(f"{query} ORDER BY hold LIMIT 500", hold, campaign):
            yield list(map(Sale._make, page))
            hold = page[-1][0]

    def add_sales(self, sales: list[Sale]) -> None:
        self._sql.insert(f"sales ({', '.join(Sale._fields)})", sales)

    def sales(self, campaign: str) -> list[Sale]:
        """In order, without those whose payment was voided."""
        voids = self._sql.all(
            "SELECT hold FROM transfers WHERE action = 'void' AND substr(debit, 1, 5) = ?", HELD
        )
        voided = {hold for (hold,) in voids}
        return [s for page in self.sales_after(campaign, 0) for s in page if s.hold not in voided]

    def add_progress(self, campaign: str, bought: int, information: float, score: float) -> None:
        row = campaign, bought, information, score
        self._sql.insert("progress (campaign, bought, information, score)", [row])

    def progress(self, campaign: str) -> Sequence[tuple[int, float, float]]:
        return self._sql.all(
            "SELECT bought, information, score FROM progress WHERE campaign = ? ORDER BY bought",
            campaign,
        )

    def _put(self, table: str, key: str, others: str, rows: list[Any]) -> None:
        updates = ", ".join(f"{column} = excluded.{column}" for column in others.split(", "))
        self._sql.insert(
            f"{table} ({key}, {others})", rows, then=f"ON CONFLICT ({key}) DO UPDATE SET {updates}"
        )


def _offers(rows: Iterable[Any]) -> list[Offer]:
    return [Offer._make((*r[:4], int(r[4]), *r[5:11], int(r[11]), r[12])) for r in rows]
