"""A price offered for a batch of rows."""

import hashlib
from typing import Any, NamedTuple

from fairdue.arrays import Floats


class Quote(NamedTuple):
    """`price` is for the whole batch. It is None for no offer, and `reason` then says why."""

    id: int
    size: int  # rows
    gain: float  # nats, when quoted
    price: float | None
    minor: int | None  # the price exactly, in whole minor units
    reason: str | None = None
    rows: Floats | None = None  # in memory only
    digest: str | None = None  # stands in for the rows in a stored quote

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with a hash of the features in place of the features."""
        plain = self._asdict()
        del plain["rows"]
        return plain | {"digest": self.fingerprint()}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Quote":
        return cls(**plain)

    def fingerprint(self) -> str | None:
        return self.digest if self.rows is None else digest_of(self.rows)

    def __repr__(self) -> str:
        offer = f"no offer: {self.reason}" if self.price is None else f"price {self.price}"
        return f"<Quote {self.id}: {self.size} rows, {self.gain:.4g} nats, {offer}>"


def digest_of(rows: Floats) -> str:
    return hashlib.sha256((rows + 0.0).astype("<f8").tobytes()).hexdigest()  # −0.0 is 0.0
