"""One unbiased estimate of any semivalue, from walks through random orders of the players.

A walk adds players one by one, and each gain is a sample of what that player adds at that size.
Sizes are grouped in bands, and a design says how many walks to score at each: many where gains
are weighty, varied and cheap, and at other sizes so few that most are skipped.
"""

from dataclasses import dataclass

import numpy as np

from fairdue.arrays import Floats, Ints
from fairdue.coalitions import Plan
from fairdue.valuation.games import Game
from fairdue.valuation.weights import Semivalue

_BAND_GROWTH = 1.25
_PRIOR_SHARE = 0.1  # of the effort, so that gains which were all equal so far are still sampled
_SMOOTHING = np.array([1.0, 4.0, 1.0])


@dataclass(frozen=True)
class Design:
    edges: Ints  # band b holds the sizes edges[b]:edges[b + 1]
    rates: Floats  # expected walks at each size of a band; whole numbers from 1 up
    centres: Floats  # a guess at each band's mean gain, known before the walks are drawn

    @property
    def evaluations(self) -> int:
        """The most coalitions that a batch scores. A gain needs two, unless one is shared."""
        widths, dense = np.diff(self.edges), np.floor(self.rates)
        rises = np.maximum(np.diff(dense), 0).sum()
        return int(dense @ widths + rises) + 2 * round((self.rates - dense) @ widths)

    def draw_sizes(self, random: np.random.Generator) -> tuple[Ints, Ints]:
        """The sizes at which to sample a gain, and how many walks do so."""
        widths, dense = np.diff(self.edges), np.floor(self.rates).astype(np.int64)
        cumulative = np.concatenate([[0.0], np.cumsum((self.rates - dense) * widths)])
        points = random.random() + np.arange(round(cumulative[-1]))
        sparse = np.interp(points, cumulative, self.edges).astype(np.int64)
        bands = np.flatnonzero(dense)
        regular = self.edges[bands].repeat(widths[bands]) + _ragged_range(widths[bands])
        sizes, where = np.unique(
            np.concatenate([regular, np.minimum(sparse, self.edges[-1] - 1)]), return_inverse=True
        )
        walks = np.concatenate([dense[bands].repeat(widths[bands]), np.ones(len(sparse))])
        return sizes, np.bincount(where, walks).astype(np.int64)


class Bands:
    """One split's bands of sizes, and the best design given the gains seen so far."""

    def __init__(self, game: Game, split: int, semivalue: Semivalue) -> None:
        players = len(game.active[split])
        weights = semivalue.size_weights(players)
        steps = np.arange(np.log(players) / np.log(_BAND_GROWTH) + 1)
        from_end = (_BAND_GROWTH**steps).astype(np.int64)
        from_middle = (players + np.sqrt(players) * np.arange(-6, 6.1, 0.5)) / 2  # for Banzhaf
        edges = np.concatenate([[0, players], from_end, players - from_end[::3], from_middle])
        self.edges = np.unique(edges.astype(np.int64).clip(0, players))
        self.widths = np.diff(self.edges)
        self.weights = np.sqrt(np.add.reduceat(weights**2, self.edges[:-1]) / self.widths)
        middles = self.edges[:-1] + (self.widths - 1) / 2
        self.costs = game.splits[split].seconds(middles + 1)
        # Gains in a learning game shrink with size; the rest allows for games of other kinds.
        self.prior = 1 / (middles + 4) + 0.5 / players

    def design(self, tallies: Floats, evaluations: int) -> Design:
        count, total, _ = tallies[:, : len(self.widths)]
        effort, centres = self._effort(tallies), total / (count + 1)
        low, high = 0.0, float(evaluations)
        for _ in range(8):
            middle = (low + high) / 2
            design = Design(self.edges, self._rates(effort * middle), centres)
            low, high = (middle, high) if design.evaluations <= evaluations else (low, middle)
        return Design(self.edges, self._rates(effort * max(low, 1e-9)), centres)

    def seconds(self, tallies: Floats) -> float:
        """The modelled time of one evaluation under the best design."""
        return float(self.costs @ (self._effort(tallies) * self.widths))

    def _effort(self, tallies: Floats) -> Floats:
        """Neyman's allocation: walks in proportion to weight × deviation / √cost."""
        count, total, squares = tallies[:, : len(self.widths)]
        excess = (squares - total**2 / (count + 1)).clip(0) / self.prior**2
        nearby = _smooth(count)
        surprise = np.sqrt(_smooth(excess) / (nearby + 1))
        effort = self._normalised(self.prior)
        if not surprise.any():
            return effort
        trust = nearby / (nearby + 30)
        deviation = self.prior * (trust * surprise + (1 - trust) * (surprise @ count / count.sum()))
        return _PRIOR_SHARE * effort + (1 - _PRIOR_SHARE) * self._normalised(deviation)

    def _normalised(self, deviation: Floats) -> Floats:
        effort = self.weights * deviation / np.sqrt(self.costs)
        return effort / (effort @ self.widths)

    def _rates(self, wanted: Floats) -> Floats:
        """Whole numbers where sizes are dense, and elsewhere fractions with a whole total."""
        dense = wanted >= 0.5
        sparse = np.where(dense, 0.0, wanted)
        if (total := sparse @ self.widths) > 0:
            sparse *= np.ceil(total) / total
        if sparse.max() >= 1:  # so few sparse sizes that one walk through them all is cheaper
            return np.where(dense, np.rint(wanted).clip(1), np.ceil(sparse).clip(max=1))
        return np.where(dense, np.rint(wanted).clip(1), sparse)


@dataclass(frozen=True)
class Batch:
    split: int
    design: Design
    semivalue: Semivalue
    worth: float  # of all players together
    owners: Ints | None
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Walked:
    values: Floats
    tallies: Floats  # the count, sum and sum of squares of the gains in each band
    evaluations: int
    samples: float  # the number of equally weighted gains that would tell as much


def walk(game: Game, batch: Batch) -> Walked:
    random = np.random.default_rng(batch.seed)
    design, active = batch.design, game.active[batch.split]
    sizes, walks = design.draw_sizes(random)
    plan, reached, sampled = _plan_walks(active, sizes, walks, random)
    utilities = game.play(plan, batch.split)
    before = np.where(plan.source == 0, game.empty, np.roll(utilities, 1))
    gains, joined = (utilities - before)[sampled], reached[sampled] - 1
    players = plan.members[plan.offsets[1:][sampled] - 1]

    bands = np.searchsorted(design.edges, joined, side="right") - 1
    weights = batch.semivalue.size_weights(len(active))
    leverage = weights[joined] * len(active) / design.rates[bands]
    terms = leverage * (gains - design.centres[bands])
    values = np.bincount(players, terms, minlength=game.players)
    if batch.semivalue.is_shapley:
        values[active] += (batch.worth - terms.sum()) / len(active)
    else:
        values[active] += np.add.reduceat(weights, design.edges[:-1]) @ design.centres
    if batch.owners is not None:
        values = np.bincount(batch.owners, values)
    tallies = np.array([np.bincount(bands, gains**p, len(design.rates)) for p in range(3)])
    samples = float((terms @ terms) ** 2 / (terms**2 @ terms**2)) if terms.any() else 0.0
    return Walked(values, tallies, len(utilities), samples)


def _plan_walks(
    active: Ints, sizes: Ints, walks: Ints, random: np.random.Generator
) -> tuple[Plan, Ints, Ints]:
    """Walk j samples every size that wants more than j walks, and leaps over the others.

    Returns the plan, the size that each step reaches, and the steps whose gain is a sample.
    """
    stops = np.setdiff1d(np.concatenate([sizes, sizes + 1]), [0])
    ending, starting = np.zeros((2, len(stops)), np.int64)
    ending[np.searchsorted(stops, sizes + 1)] = walks
    starting[np.searchsorted(stops, sizes[sizes > 0])] = walks[sizes > 0]
    visits = np.maximum(ending, starting)
    walk_of, stop_of = _ragged_range(visits), np.arange(len(stops)).repeat(visits)
    order = np.argsort(walk_of, kind="stable")
    walk_of, stop_of = walk_of[order], stop_of[order]
    reached = stops[stop_of]
    restarts = np.diff(walk_of, prepend=-1) > 0
    added = np.where(restarts, reached, np.diff(reached, prepend=0))
    members = active[_latin_orders(len(active), reached[np.roll(restarts, -1)], random)]
    sampled = np.flatnonzero(walk_of < ending[stop_of])
    return Plan.of_walks(members, added, restarts), reached, sampled


def _latin_orders(players: int, lengths: Ints, random: np.random.Generator) -> Ints:
    """The starts of random orders, end to end. Each run of `players` orders is a Latin square."""
    squares = -(-len(lengths) // players)
    shuffles = random.permuted(np.tile(np.arange(players), (2, squares, 1)), axis=2)
    square, row = np.divmod(np.arange(len(lengths)), players)
    base = (square * players).repeat(lengths)
    column = shuffles[0].ravel()[base + _ragged_range(lengths)] + row.repeat(lengths)
    return shuffles[1].ravel()[base + column - players * (column >= players)]


def _ragged_range(lengths: Ints) -> Ints:
    """arange(length) for each length, end to end."""
    return np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)


def _smooth(by_band: Floats) -> Floats:
    return np.convolve(by_band, _SMOOTHING / _SMOOTHING.max())[1:-1]
