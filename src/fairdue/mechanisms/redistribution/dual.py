"""The dual search: the potential's maximum, with a certificate."""

import heapq
from itertools import count

import numpy as np
from numba import njit

from fairdue.arrays import Bools, Floats, Ints
from fairdue.errors import InputError
from fairdue.mechanisms.redistribution.curves import Curve
from fairdue.mechanisms.redistribution.dbr import settle
from fairdue.mechanisms.redistribution.game import RedistributionGame, RedistributionOutcome
from fairdue.mechanisms.redistribution.options import Options, Profile
from fairdue.mechanisms.redistribution.relaxation import Relaxed, relax

_MONEY = 1e-9  # a gain that no client would notice
_NODES = 3000
_NODE_WORK = 2_000_000  # clients looked at, over all nodes


def dual(game: RedistributionGame) -> RedistributionOutcome:
    """For an organiser who knows every client's costs."""
    require_concave(game.accuracy, "The dual search")
    tolerance = _MONEY / max(1e3, game.profit.max())
    profile, certificate = maximum(game.options, game.accuracy, tolerance)
    if certificate > tolerance:  # not proven best, so make sure that it is an equilibrium
        before = game.options.potential(game.accuracy, profile)
        profile = settle(game, profile)
        certificate -= game.options.potential(game.accuracy, profile) - before
    return game.outcome(profile, "dual", certificate=max(certificate, 0.0))


def require_concave(curve: Curve, solver: str) -> None:
    if not curve.concave:
        raise InputError(
            f"{solver} needs a concave accuracy curve, and this one is not. "
            "Use the method dbr, masl or mad-pg."
        )


def maximum(options: Options, curve: Curve, tolerance: float) -> tuple[Profile, float]:
    """The best profile found, and a bound on what any other can add to its potential."""
    root = relax(options, curve)
    if root.slack <= tolerance:
        return root.profile, root.slack
    levels, amounts = root.profile
    core = np.flatnonzero(
        _undecided(*options, levels, root.price, root.slack, *_prices(curve, root))
    )
    others = float(amounts.sum() - amounts[core].sum())
    found, certificate = _branch(options.of(core), curve, others, tolerance)
    levels[core], amounts[core] = found
    return root.profile, certificate


def _branch(
    options: Options, curve: Curve, others: float, tolerance: float
) -> tuple[Profile, float]:
    """Branch and bound on the levels of torn clients, best bound first."""
    order = count()
    nodes: list[tuple[float, int, Floats, tuple[int, int]]] = []
    best, chosen = -np.inf, None
    children = [options.bonus]
    budget = min(_NODES, 10 + _NODE_WORK // len(options.low))
    while True:
        for bonus in children:
            node = relax(options._replace(bonus=bonus), curve, others)
            value = options.potential(curve, node.profile, others)
            if value > best:
                best, chosen = value, node.profile
            if node.torn:
                heapq.heappush(nodes, (-value - node.slack, next(order), bonus, node.torn))
            budget -= 1
        certificate = max(0.0, -nodes[0][0] - best) if nodes else 0.0
        if certificate <= tolerance or budget <= 0:
            assert chosen is not None
            return chosen, certificate
        *_, bonus, (client, level) = heapq.heappop(nodes)
        children = [bonus.copy(), bonus.copy()]
        children[0][client, level + 1 :] = children[1][client, : level + 1] = -np.inf


def _prices(curve: Curve, root: Relaxed) -> tuple[float, float]:
    """Limits on the curve's slope at any total that could beat the root's profile."""
    top = curve(root.total) - root.price * root.total
    ends = []
    for sign in 1, -1:
        step = max(abs(root.profile.amounts.sum() - root.total), 1e-9 * root.total)
        end = root.total
        while 0 < end < 1e3 * root.total and top - curve(end) + root.price * end <= root.slack:
            step *= 1.5
            end = max(0.0, root.total + sign * step)
        ends.append(float(curve.slope(end)) if 0 < end < 1e3 * root.total else -sign * np.inf)
    return ends[0], ends[1]


@njit(cache=True, nogil=True)
def _undecided(
    low: Floats,
    high: Floats,
    slope: Floats,
    bonus: Floats,
    levels: Ints,
    price: float,
    slack: float,
    cheapest: float,
    dearest: float,
) -> Bools:
    """Who might act otherwise at the maximum: by another level, or by another amount."""
    undecided = np.zeros(len(levels), np.bool_)
    for client, chosen in enumerate(levels):
        own, rival = 0.0, -np.inf
        for level in range(slope.shape[1]):
            margin = slope[client, level] + price
            value = margin * (high[client, level] if margin > 0 else low[client, 0])
            value += bonus[client, level]
            own, rival = (value, rival) if level == chosen else (own, max(rival, value))
        undecided[client] = (
            own - rival <= slack + 1e-14 * abs(own) or cheapest <= -slope[client, chosen] <= dearest
        )
    return undecided
