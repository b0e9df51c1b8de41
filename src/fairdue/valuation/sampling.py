"""Rounds of independent batches, until the error, the evaluations or the time say stop.

A round's size and design depend only on earlier rounds, and each batch has its own seed, so the
values are unbiased and do not depend on who computes what.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from fairdue.arrays import Floats, Ints
from fairdue.errors import InputError
from fairdue.valuation.games import Game
from fairdue.valuation.result import Estimate
from fairdue.valuation.run import Run
from fairdue.valuation.settings import Settings
from fairdue.valuation.walks import Bands, Batch, Walked, walk
from fairdue.valuation.weights import Semivalue

ROW_PRECISION = 0.1
PROVIDER_PRECISION = 0.015
PATIENCE = 30.0  # modelled seconds of one core, when the user sets no limit
DEAR_PATIENCE = 120.0

_BATCHES = 32  # in a round: enough that two standard errors make a 95% interval
_LEAST_BATCH = 4
_USUAL_BATCH = 16
_LARGEST_BATCH = 200_000
_ROUND_SECONDS = 8.0  # modelled; the most that Ctrl-C or a crash can lose
_GROWTH = 4
_FEW_PLAYERS = 128


class Sampler(Protocol):
    least_batch: int  # evaluations
    tallies_shape: tuple[int, ...]

    def seconds(self, tallies: Floats) -> float:
        """The modelled time of one evaluation."""

    def sample(
        self, tallies: Floats, evaluations: int, seeds: list[tuple[int, ...]]
    ) -> Iterable[Walked]:
        """A batch of at most so many evaluations for each seed, whose last number is its split."""


class WalkSampler:
    least_batch = _LEAST_BATCH

    def __init__(self, game: Game, semivalue: Semivalue, owners: Ints | None, run: Run) -> None:
        self.game, self.semivalue, self.owners, self.run = game, semivalue, owners, run
        self.worth = game.utilities(np.ones((1, game.players), np.bool_), run)[:, 0] - game.empty
        self.bands = [Bands(game, split, semivalue) for split in range(len(game.splits))]
        self.tallies_shape: tuple[int, ...] = (3, max(len(bands.widths) for bands in self.bands))

    def seconds(self, tallies: Floats) -> float:
        return self.bands[0].seconds(tallies[0])

    def sample(
        self, tallies: Floats, evaluations: int, seeds: list[tuple[int, ...]]
    ) -> Iterable[Walked]:
        designs = [b.design(seen, evaluations) for b, seen in zip(self.bands, tallies, strict=True)]
        batches = [
            Batch(split, designs[split], self.semivalue, self.worth[split], self.owners, seed)
            for seed in seeds
            for split in seed[-1:]
        ]
        return self.game.map(walk, batches, self.run)


class _Totals(NamedTuple):
    """Sums over rounds, each weighted by the evaluations that it was allowed."""

    rounds: int
    weight: float
    evaluations: int
    samples: float
    values: Floats
    variance: Floats
    tallies: Floats

    def plus(self, batches: list[Walked], weight: float) -> "_Totals":
        splits = len(self.values)
        values = np.array([batch.values for batch in batches]).reshape(-1, *self.values.shape)
        variance = values.var(axis=0, ddof=1).sum(axis=0) / (len(values) * splits**2)
        tallies = self.tallies.copy()
        for position, batch in enumerate(batches):
            tallies[position % splits, :, : batch.tallies.shape[1]] += batch.tallies
        return _Totals(
            self.rounds + 1,
            self.weight + weight,
            self.evaluations + sum(batch.evaluations for batch in batches),
            self.samples + sum(batch.samples for batch in batches),
            self.values + weight * values.mean(axis=0),
            self.variance + weight**2 * variance,
            tallies,
        )

    def stderr(self, shares: Floats) -> Floats:
        """A player with few samples says little about its own error, so it borrows everyone's."""
        trust = self.samples * shares / (self.samples * shares + 1)
        pooled = self.variance.sum() * shares
        return np.sqrt(trust * self.variance + (1 - trust) * pooled) / self.weight

    @property
    def relative_error(self) -> float:
        size = float(np.linalg.norm(self.values.mean(axis=0)))
        return math.sqrt(self.variance.sum()) / size if size else math.inf


def sample(
    game: Game, sampler: Sampler, owners: Ints | None, settings: Settings, run: Run
) -> Estimate:
    splits = len(game.splits)
    shares = (np.ones(game.players) if owners is None else np.bincount(owners)) / game.players
    totals = _Totals(
        0,
        0.0,
        2,  # nobody, and everybody
        0.0,
        np.zeros((splits, len(shares))),
        np.zeros(len(shares)),
        np.zeros((splits, *sampler.tallies_shape)),
    )
    if saved := run.keep("sampling", lambda: totals._asdict()):
        totals = _Totals(**{name: part[()] for name, part in saved.items()})
    schedule = _Schedule(game, sampler, len(shares), settings, run, totals)
    interrupted = False
    try:
        while (wanted := schedule.next_round(totals)) >= 2 * splits * sampler.least_batch:
            usual = max(sampler.least_batch, _USUAL_BATCH)
            repeats = min(max(wanted // (splits * usual), 2), -(-_BATCHES // splits))
            each = wanted // (splits * repeats)
            seeds = [
                (settings.seed, totals.rounds, r, s) for r in range(repeats) for s in range(splits)
            ]
            batches = []
            for batch in sampler.sample(totals.tallies, each, seeds):
                batches.append(batch)
                run.advance(schedule.done(totals, each * len(batches)))
            totals = totals.plus(batches, each * len(batches))
    except KeyboardInterrupt:
        if not totals.rounds:
            raise
        interrupted = True
    if not totals.rounds:
        raise InputError(
            f"{settings.evaluations} evaluations are too few for an estimate with an error. "
            f"Allow at least {2 * splits * sampler.least_batch + 2}."
        )
    notices = () if interrupted else schedule.notices(totals)
    by_split = totals.values / totals.weight
    return Estimate(
        by_split, totals.stderr(shares), False, totals.evaluations, notices, interrupted
    )


class _Schedule:
    """How many evaluations the next round gets."""

    def __init__(
        self,
        game: Game,
        sampler: Sampler,
        results: int,
        settings: Settings,
        run: Run,
        start: _Totals,
    ) -> None:
        self.game, self.sampler, self.results, self.settings = game, sampler, results, settings
        self.run, self.resumed_at, self.began = run, start.evaluations, run.elapsed
        self.precision = settings.precision
        self.has_no_limits = (settings.evaluations, settings.seconds, settings.precision) == (
            None,
        ) * 3
        if self.has_no_limits:
            summed = results < game.players or settings.players == "providers"
            self.precision = (
                PROVIDER_PRECISION if summed or results <= _FEW_PLAYERS else ROW_PRECISION
            )
        self.goal = math.inf

    def next_round(self, totals: _Totals) -> int:
        cost = self.sampler.seconds(totals.tallies)
        least = _BATCHES * max(self.sampler.least_batch, _USUAL_BATCH)
        limit = self.settings.evaluations or math.inf
        if self.settings.evaluations is None and self.settings.seconds is None:
            patience = DEAR_PATIENCE if self.game.dear else PATIENCE
            if self.has_no_limits or totals.relative_error == math.inf:
                limit = max(patience / cost, 4 * self.results, least)
        self.goal = min(limit, self._for_precision(totals), self._for_time(totals))
        left = self.goal - totals.evaluations
        if not totals.rounds:
            first = (
                max(least, 0.02 / cost)
                if self.settings.seconds is None
                else self._first_timed(least)
            )
            return int(limit - totals.evaluations if limit < 2 * first else first)
        if left < max(0.02 * totals.evaluations, least / 8):
            return 0
        largest = min(_GROWTH * totals.evaluations, _BATCHES * _LARGEST_BATCH)
        largest = min(largest, max(_ROUND_SECONDS / cost, least))
        return int(left if left < 1.25 * largest else largest)

    def _first_timed(self, least: int) -> int:
        """Start small when the function's speed is unknown: a round cannot be cut short."""
        return 4 * len(self.game.splits) * self.sampler.least_batch if self.game.dear else least

    def _for_precision(self, totals: _Totals) -> float:
        if self.precision is None or totals.rounds < 2 or totals.relative_error == math.inf:
            return math.inf
        if totals.relative_error < 1e-9:
            return 1000 * self.results  # equal gains so far are weak evidence that all are equal
        if totals.relative_error <= self.precision:
            return totals.evaluations
        needed = 1.05 * totals.evaluations * (totals.relative_error / self.precision) ** 2
        return max(
            needed, totals.evaluations + _BATCHES * max(self.sampler.least_batch, _USUAL_BATCH)
        )

    def _for_time(self, totals: _Totals) -> float:
        if self.settings.seconds is None:
            return math.inf
        if totals.evaluations == self.resumed_at:
            return 2 * totals.evaluations
        rate = (totals.evaluations - self.resumed_at) / (self.run.elapsed - self.began)
        return totals.evaluations + rate * (self.settings.seconds - self.run.elapsed)

    def done(self, totals: _Totals, in_round: int) -> float:
        if self.settings.seconds is not None:
            return self.run.elapsed / self.settings.seconds
        return (totals.evaluations + in_round) / self.goal

    def notices(self, totals: _Totals) -> tuple[str, ...]:
        if self.precision is None or not self.precision < totals.relative_error < math.inf:
            return ()
        return (
            f"Sampling stopped at its limit, with an error of {totals.relative_error:.1%} of the "
            f"values' size against a goal of {self.precision:.1%}. For sharper values, set a "
            "precision, or allow more evaluations or seconds.",
        )
