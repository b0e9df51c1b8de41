"""Count each copied row once, and say who holds it."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fairdue.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Holdings:
    """The rows that count, in lots. A lot is all the rows that have the same holders."""

    rows: Ints
    lots: Ints  # the lot of each of those rows
    holders: list[tuple[int, ...]]  # of each lot
    providers: int
    repeated: Ints  # each provider's surplus of copies of its own rows
    late: dict[tuple[int, int], int]  # rows that a provider sent after another one had

    @classmethod
    def of(cls, labels: Ints, providers: Ints, received: Floats | None, X: Floats) -> "Holdings":
        """Rows with the same label are copies. The earliest holders keep one version of them."""
        count = int(providers.max()) + 1
        copied = np.flatnonzero(np.bincount(labels)[labels] > 1)
        times = np.zeros(len(copied)) if received is None else received[copied]
        # Of versions that arrived together, keep that of the provider with the less odd values.
        norms = np.einsum("ij,ij->i", X, X)[copied]
        oddness = np.bincount(providers[copied], norms, count)
        oddness = oddness / np.bincount(providers[copied], minlength=count).clip(1)
        order = np.lexsort([oddness[providers[copied]], times, labels[copied]])
        copied, times = copied[order], times[order]

        lot_of, counts = providers.copy(), np.ones(len(labels), np.bool_)
        lots: dict[tuple[int, ...], int] = {(p,): p for p in range(count)}
        repeated, late = np.zeros(count, np.int64), defaultdict[tuple[int, int], int](int)
        starts = np.flatnonzero(np.diff(labels[copied], prepend=-1))
        senders, when = providers[copied].tolist(), times.tolist()
        for start, end in zip(starts.tolist(), [*starts[1:].tolist(), len(copied)], strict=False):
            first = {senders[i] for i in range(start, end) if when[i] == when[start]}
            seen = set()
            for sender in senders[start:end]:
                if sender not in first:
                    late[sender, senders[start]] += 1
                elif sender in seen:
                    repeated[sender] += 1
                seen.add(sender)
            lot_of[copied[start]] = lots.setdefault(tuple(sorted(first)), len(lots))
        counts[np.delete(copied, starts)] = False
        used, numbered = np.unique(lot_of[counts], return_inverse=True)
        holders = list(lots)
        kept = [holders[lot] for lot in used]
        return cls(np.flatnonzero(counts), numbered, kept, count, repeated, dict(late))

    @property
    def shared(self) -> Bools:
        return np.array([len(holders) > 1 for holders in self.holders])

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.lots)

    def spread(self, by_lot: Floats, power: int = 1) -> Floats:
        """Divide each lot's figure equally among its holders. Variances take `power` 2."""
        counts = np.array([len(holders) for holders in self.holders])
        parts = np.repeat(by_lot / counts**power, counts)
        return np.bincount(np.concatenate(self.holders), parts, self.providers)

    def row_counts(self, chosen: Bools) -> list[Fraction]:
        """Each provider's exact part of the rows in the chosen lots."""
        counts = [Fraction(0)] * self.providers
        for holders, size in zip(self.holders, (self.sizes * chosen).tolist(), strict=True):
            for holder in holders:
                counts[holder] += Fraction(size, len(holders))
        return counts
