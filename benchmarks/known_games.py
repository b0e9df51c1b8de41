"""Games that are nothing like learning, each as a utility function and its Shapley values."""

import math

import numpy as np


def voting(players, seed=0):
    """A weighted majority. A player's value is its chance of casting the deciding vote."""
    votes = np.random.default_rng(seed).geometric(0.25, players)
    quota = votes.sum() // 2 + 1
    chances = [1 / (players * math.comb(players - 1, size)) for size in range(players)]
    values = {}
    for own in set(votes):
        ways = np.zeros((players, quota))  # by the number of other voters, and their votes
        ways[0, 0] = 1
        for other in np.delete(votes, np.argmax(votes == own)):
            ways[1:, other:] += ways[:-1, : max(quota - other, 0)].copy()
        values[own] = chances @ ways[:, max(quota - own, 0) :].sum(axis=1)
    return lambda present: 1.0 * (present @ votes >= quota), np.array([values[v] for v in votes])


def unanimity(players, teams=1, seed=0):
    """Teams of two to five earn only when complete. Players in no team are null."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 6, teams)
    members = np.array([random.permutation(players) < size for size in sizes]).astype(float)
    prizes = random.uniform(0.5, 1.5, teams)
    return lambda present: (present @ members.T == sizes) @ prizes, prizes / sizes @ members


def additive(players, seed=0):
    worth = np.random.default_rng(seed).normal(size=players)
    return lambda present: present @ worth, worth


def airport(players, seed=0):
    """A coalition is worth as much as its best member."""
    needs = np.sort(np.random.default_rng(seed).lognormal(size=players))
    values = np.cumsum(np.diff(needs, prepend=0) / np.arange(players, 0, -1))
    return lambda present: (present * needs).max(axis=1), values


def coverage(players, seed=0):
    """Each member knows each of 30 facts with some chance; a fact pays once."""
    random = np.random.default_rng(seed)
    knows = random.beta(0.5, 3, (players, 30)) * random.random((players, 1))
    nodes, weights = np.polynomial.legendre.leggauss(players)
    misses = 1 - (nodes[:, None, None] + 1) / 2 * knows
    values = weights / 2 @ (knows * misses.prod(axis=1, keepdims=True) / misses).mean(axis=2)
    return lambda present: 1 - np.exp(present @ np.log1p(-knows)).mean(axis=1), values


def noisy(players, seed=0):
    """An additive game plus independent noise on every coalition."""
    random = np.random.default_rng(seed)
    table = every_coalition(players) @ random.random(players) + random.normal(size=2**players)
    return look_up(table), shapley_of_table(table)


def every_coalition(players):
    """Row k holds the bits of k."""
    return (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)


def look_up(table):
    """Utilities in the order of `every_coalition`, as a function."""
    bits = 1 << np.arange(len(table).bit_length() - 1)
    return lambda present: table[present @ bits]


def shapley_of_table(table):
    players = len(table).bit_length() - 1
    present = every_coalition(players)
    chances = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])
    without = [np.flatnonzero(~present[:, player]) for player in range(players)]
    sizes = present.sum(axis=1)
    return np.array(
        [chances[sizes[s]] @ (table[s + 2**i] - table[s]) for i, s in enumerate(without)]
    )
