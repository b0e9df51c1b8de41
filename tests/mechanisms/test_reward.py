from itertools import combinations

import numpy as np
import pytest

from fairdue import InputError
from fairdue.mechanisms import (
    Devices,
    NoEquilibriumError,
    RewardGame,
    RewardLearner,
    random_devices,
    solve,
)

SEEDS = range(25)


def random_game(seed, fixed=0.0):
    random = np.random.default_rng(seed)
    size = random.integers(2, 8)
    caps = np.where(random.random(size) < 0.7, random.uniform(0.1, 3, size), np.inf)
    cycles = random.uniform(0.5, 2, size)
    return RewardGame(
        cycles=cycles,
        cost=random.choice([0.3, 1.0, *random.uniform(0.2, 4, 4)], size) / cycles,
        max_frequency=caps * cycles,
        satisfaction=random.uniform(3, 30),
        fixed_cost=fixed * random.random(size),
    )


def gain_on_a_grid(game, reward, frequencies):
    speeds, gains = frequencies / game.cycles, []
    for n, own in enumerate(frequencies):
        top = min(game.max_frequency[n], reward / game.cost[n])
        tried = np.concatenate([[own, 0, 1e-9 * top], np.linspace(0, top, 4001)])
        others = speeds.sum() - speeds[n]
        share = tried / np.maximum(tried + others * game.cycles[n], 1e-300)
        payoffs = reward * share - game.cost[n] * tried - game.fixed_cost[n] * (tried > 0)
        gains.append(payoffs.max() - payoffs[0])
    return max(gains)


def test_identical_users_match_the_closed_form():
    outcome = solve(RewardGame(cycles=2, cost=[0.25] * 5, satisfaction=10))
    assert outcome.reward == pytest.approx(10 - 0.5 * 5 / 4)
    assert outcome.frequencies == pytest.approx([outcome.reward * 4 / 25 / 0.25] * 5)


@pytest.mark.parametrize("seed", SEEDS)
def test_nobody_gains_by_deviating_and_no_reward_is_better(seed):
    game = random_game(seed)
    outcome = solve(game)
    assert gain_on_a_grid(game, outcome.reward, outcome.frequencies) < 1e-9
    assert outcome.nash_gap < 1e-9
    assert outcome.budget_balanced
    assert outcome.individually_rational
    rewards = np.linspace(0, 1.5 * game.satisfaction, 200)
    assert max(solve(game, reward=r).leader_payoff for r in rewards) <= outcome.leader_payoff + 1e-9


def test_the_best_reward_in_a_capped_crowd_beats_its_neighbours():
    game = random_devices(5000, max_frequency=2e6).game()
    outcome = solve(game)
    assert np.count_nonzero(outcome.frequencies) > 100
    assert outcome.nash_gap < 1e-10
    for reward in outcome.reward * np.linspace(0.9, 1.1, 41):
        assert solve(game, reward=reward).leader_payoff <= outcome.leader_payoff + 1e-10


def test_the_gap_of_a_profile_that_is_no_equilibrium():
    game, speeds = RewardGame(cycles=1, cost=[1, 2, 3], fixed_cost=0.1), np.array([0.2, 1.0, 0.0])
    gap = game.outcome(9.0, speeds, "given").nash_gap
    assert gap == pytest.approx(gain_on_a_grid(game, 9.0, speeds), rel=1e-5)


def equilibria_by_enumeration(game, reward):
    everyone = range(game.roster.size)
    for group in (list(g) for size in everyone[1:] for g in combinations(everyone, size + 1)):
        alone = RewardGame(
            cycles=game.cycles[group],
            cost=game.cost[group],
            max_frequency=game.max_frequency[group],
        )
        frequencies = np.zeros(len(everyone))
        frequencies[group] = solve(alone, reward=reward).frequencies
        if gain_on_a_grid(game, reward, frequencies) < 1e-9:
            yield frequencies


@pytest.mark.parametrize("seed", SEEDS)
def test_with_fixed_costs_an_equilibrium_is_found_when_there_is_one(seed):
    game = random_game(seed, fixed=2.0)
    if next(equilibria_by_enumeration(game, 5.0), None) is None:
        with pytest.raises(NoEquilibriumError, match="No equilibrium exists"):
            solve(game, reward=5.0)
    else:
        assert gain_on_a_grid(game, 5.0, solve(game, reward=5.0).frequencies) < 1e-9


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_the_leader_with_fixed_costs_is_close_to_a_fine_grid(seed):
    game = random_game(seed, fixed=0.8)
    outcome = solve(game)
    assert outcome.individually_rational
    assert gain_on_a_grid(game, outcome.reward, outcome.frequencies) < 1e-9
    for reward in np.linspace(0.1, 1.5 * game.satisfaction, 60):
        try:
            assert solve(game, reward=reward).leader_payoff <= outcome.leader_payoff + 1e-6
        except NoEquilibriumError:
            continue


def test_a_crowd_with_fixed_costs():
    game = random_devices(2000, max_frequency=2e7, model_bits=2e3).game(reimbursed=False)
    outcome = solve(game)
    assert np.count_nonzero(outcome.frequencies) > 20
    assert outcome.individually_rational
    assert outcome.nash_gap < 1e-9


def test_no_trade_when_speed_is_worth_too_little():
    outcome = solve(RewardGame(cycles=1, cost=[3, 4], satisfaction=5))
    assert (outcome.reward, outcome.leader_payoff, outcome.frequencies.sum()) == (0, 0, 0)


@pytest.mark.parametrize("seed", SEEDS[:8])
@pytest.mark.parametrize(("noise", "share"), [(0.0, 0.995), (0.05, 0.95)])
def test_a_leader_learns_its_reward_from_totals(seed, noise, share):
    game = random_game(seed)
    learnt = solve(game, "learning", noise=noise).leader_payoff
    assert learnt >= share * solve(game).leader_payoff - 5 * noise


def test_a_learner_needs_a_posted_reward():
    with pytest.raises(InputError, match="choose"):
        RewardLearner(10).learn(1.0)


def test_baselines():
    game = random_devices(30).game()
    best = solve(game)
    assert solve(game, "fix").reward == 10
    assert 0 < solve(game, "random", seed=1).reward < best.reward


def test_a_device_pays_for_the_energy_of_all_rounds():
    devices = Devices(
        samples=[100, 200], local_accuracy=[0.5, 0.8], power=0.1, distance=100, energy_price=2
    )
    upload = 1.6e5 / (3e4 * np.log2(1 + 1e6))
    frequencies = np.array([1e9, 2e9])
    seconds = np.log([2, 1.25]) * 2e8 * np.array([100, 200]) / frequencies
    assert devices.seconds(frequencies) == pytest.approx(seconds + upload)
    joules = 5e-20 * frequencies**2 * seconds + 0.1 * upload
    assert devices.joules(frequencies) == pytest.approx(joules)
    money = 2 * np.log(2) / 0.2 * joules
    assert devices.cost * frequencies + devices.upload_cost == pytest.approx(money)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost": [1, -2], "names": ["a", "b"]}, r"Row 2 \(b\): the cost is negative"),
        ({"cost": [1, np.nan]}, "Row 2: the cost is missing"),
        ({"cost": [1]}, "Row 1 is the only participant"),
        ({"cost": []}, "no participants"),
        ({"cost": [1, 2], "names": ["a", "a"]}, "both named 'a'"),
        ({"cost": [1, 2], "max_frequency": [1, 2, 3]}, "each of the 3"),
        ({"cost": [1, 2], "satisfaction": 0}, "satisfaction is zero"),
        ({"cost": [1, "dear"]}, "in numbers"),
    ],
)
def test_bad_games(settings, message):
    with pytest.raises(InputError, match=message):
        RewardGame(cycles=1, **settings)


def test_unknown_methods_and_options_are_refused():
    game = RewardGame(cycles=1, cost=[1, 2])
    with pytest.raises(InputError, match="Unknown method"):
        solve(game, "dual")
    with pytest.raises(InputError, match="no option 'steps'"):
        solve(game, steps=3)
