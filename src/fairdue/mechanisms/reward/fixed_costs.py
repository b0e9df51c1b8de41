"""Who takes part when taking part has a cost. There may be several equilibria, or none."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from fairdue.arrays import Bools, Floats
from fairdue.mechanisms.outcome import ROUNDING, NoEquilibriumError
from fairdue.mechanisms.reward.followers import equilibrium_speeds, total_speed
from fairdue.mechanisms.reward.game import RewardGame
from fairdue.mechanisms.reward.leader import best_reward
from fairdue.mechanisms.search import bisect

_ENUMERABLE = 12
_MOVES = 300
_REWARDS_TRIED = 48
_GROUPS_REFINED = 8


def entry_equilibrium(game: RewardGame, reward: float) -> Floats:
    """Speeds at which no member loses and no outsider would gain by entering."""
    speeds = _leave_and_enter(game, reward)
    if speeds is not None:
        return speeds
    able = np.flatnonzero(game.fixed_cost <= reward)
    if len(able) > _ENUMERABLE:
        raise NoEquilibriumError(
            f"No equilibrium was found at a reward of {reward:g}: participants keep leaving and "
            "coming back. Try another reward, or reimburse the fixed costs."
        )
    for size in range(len(able), 1, -1):
        for group in combinations(able, size):
            members = np.zeros(game.roster.size, bool)
            members[list(group)] = True
            if _stable(game, reward, speeds := _speeds(game, reward, members)):
                return speeds
    raise NoEquilibriumError(
        f"No equilibrium exists at a reward of {reward:g}: in every group, a member loses money "
        "or someone gains by acting otherwise. Try another reward, or reimburse the fixed costs."
    )


def best_entry(game: RewardGame) -> tuple[float, Floats]:
    """The best reward found, and its speeds.

    A grid of rewards shows which groups form. The best groups are then each moved towards their
    own best reward, as far as they stay an equilibrium.
    """

    def ceiling(reward: float) -> float:
        return game.leader_payoff(reward, total_speed(game.speed_cost, game.max_speed, reward))

    def payoff(found: tuple[float, Floats]) -> float:
        return game.leader_payoff(found[0], found[1].sum())

    top = game.satisfaction
    while ceiling(top) > 0:
        top *= 1.5
    rewards = np.concatenate(
        [np.linspace(0, top, _REWARDS_TRIED)[1:], np.geomspace(1e-4, 1, _REWARDS_TRIED) * top]
    )
    best = 0.0, np.zeros(game.roster.size)
    groups: list[tuple[float, float, Bools]] = []
    for bound, reward in sorted(((ceiling(r), r) for r in rewards), reverse=True):
        if len(groups) >= _GROUPS_REFINED and bound < payoff(best):
            break
        with suppress(NoEquilibriumError):
            found = reward, entry_equilibrium(game, reward)
            members = found[1] > 0
            best = max(best, found, key=payoff)
            if members.any() and not any(np.array_equal(members, g[2]) for g in groups):
                groups.append((payoff(found), reward, members))
    groups.sort(key=lambda group: -group[0])
    for _, reward, members in groups[:_GROUPS_REFINED]:
        best = max(best, _refine(game, reward, members), key=payoff)
    return best


def _refine(game: RewardGame, start: float, members: Bools) -> tuple[float, Floats]:
    def holds(reward: float) -> bool:
        # Just inside the edge, so that nobody's entry hangs on rounding.
        return _stable(game, reward, _speeds(game, reward, members), margin=0.0)

    reward = best_reward(game.speed_cost[members], game.max_speed[members], game.satisfaction)
    if reward == 0 or not holds(reward):
        reward = float(bisect(holds, start, reward, steps=36)[0])
    return reward, _speeds(game, reward, members)


def _speeds(game: RewardGame, reward: float, members: Bools) -> Floats:
    speeds = np.zeros(len(members))
    speeds[members] = equilibrium_speeds(game.speed_cost[members], game.max_speed[members], reward)
    return speeds


def _stable(game: RewardGame, reward: float, speeds: Floats, margin: float = ROUNDING) -> bool:
    payoffs, gains = game.payoffs_and_gains(reward, speeds)
    return bool(payoffs.min() >= 0 and gains[speeds == 0].max(initial=0) <= margin * reward)


def _leave_and_enter(game: RewardGame, reward: float) -> Floats | None:
    """Drop whoever loses most; with no losers, admit whoever gains most. Crowds move in batches."""
    members = game.fixed_cost <= reward
    batch, leaving, seen = len(members), True, set()
    for _ in range(_MOVES):
        speeds = _speeds(game, reward, members)
        if _stable(game, reward, speeds):
            return speeds
        payoffs, gains = game.payoffs_and_gains(reward, speeds)
        losing = payoffs < 0
        if losing.any() != leaving:
            leaving, batch = not leaving, max(1, batch // 2)
        movers = np.flatnonzero(losing if leaving else (gains > 0) & ~members)
        urge = payoffs[movers] if leaving else -gains[movers]
        state = hash(members.tobytes()), batch
        if state in seen or not len(movers):
            return None
        seen.add(state)
        if not leaving:
            members = speeds > 0 if speeds.any() else members
        batch = min(batch, max(1, len(movers) // 2 if len(movers) > _ENUMERABLE else 1) * 2)
        moved = 1 if len(movers) <= _ENUMERABLE else max(1, batch // 2)
        members[movers[np.argpartition(urge, moved - 1)[:moved]]] = not leaving
    return None
