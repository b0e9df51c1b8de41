"""The ways to set the reward."""

from contextlib import suppress

from fairdue.arrays import Floats
from fairdue.mechanisms.checks import count, generator, number
from fairdue.mechanisms.outcome import NoEquilibriumError
from fairdue.mechanisms.reward.fixed_costs import best_entry, entry_equilibrium
from fairdue.mechanisms.reward.followers import equilibrium_speeds
from fairdue.mechanisms.reward.game import RewardGame, RewardOutcome
from fairdue.mechanisms.reward.leader import best_reward
from fairdue.mechanisms.reward.learning import RewardLearner

_SEVERAL = "With fixed costs, other groups of participants may be equilibria too."
_SEARCHED = "With fixed costs the reward is the best that a search found, not a proven optimum."


def exact(game: RewardGame, *, reward: float | None = None) -> RewardOutcome:
    """The equilibrium at the leader's best reward, or at a given one."""
    if reward is None and game.fixed_cost.any():
        return game.outcome(*best_entry(game), "exact", (_SEVERAL, _SEARCHED))
    if reward is None:
        reward = best_reward(game.speed_cost, game.max_speed, game.satisfaction)
    return _at(game, number("reward", reward, zero=True), "exact")


def fix(game: RewardGame, *, reward: float = 10.0) -> RewardOutcome:
    """The baseline that posts the same reward whatever the game."""
    return _at(game, number("reward", reward, zero=True), "fix")


def random(game: RewardGame, *, seed: int = 0) -> RewardOutcome:
    """The baseline that draws a reward between zero and the best."""
    return _at(game, generator(seed).uniform(0, exact(game).reward), "random")


def learning(
    game: RewardGame, *, steps: int = 60, noise: float = 0.0, seed: int = 0
) -> RewardOutcome:
    """Rehearse a `RewardLearner`, with totals that are off by a relative `noise`."""
    leader, errors = RewardLearner(game.satisfaction, noise=noise), generator(seed)
    for _ in range(count("number of steps", steps)):
        total = 0.0
        with suppress(NoEquilibriumError):
            total = _speeds(game, leader.choose()).sum()
        leader.learn(total * errors.lognormal(sigma=noise))
    return _at(game, leader.best(), "learning")


def _speeds(game: RewardGame, reward: float) -> Floats:
    if game.fixed_cost.any():
        return entry_equilibrium(game, reward)
    return equilibrium_speeds(game.speed_cost, game.max_speed, reward)


def _at(game: RewardGame, reward: float, method: str) -> RewardOutcome:
    notices = (_SEVERAL,) if game.fixed_cost.any() else ()
    return game.outcome(reward, _speeds(game, reward), method, notices)


METHODS = {"exact": exact, "learning": learning, "fix": fix, "random": random}
