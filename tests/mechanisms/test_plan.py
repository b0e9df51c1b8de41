from pathlib import Path

import numpy as np
import pytest

from fairdue import InputError
from fairdue.mechanisms import (
    Plan,
    QuantityGame,
    make_plan,
    random_devices,
    random_redistribution_game,
    solve,
)

FIRST_VERSION = Path(__file__).with_name("plan-v1.json")


@pytest.mark.parametrize("currency", ["USD", "JPY", "ETH"])
@pytest.mark.parametrize("seed", range(5))
def test_transfers_balance_to_the_unit(seed, currency):
    outcome = solve(random_redistribution_game(9, seed))
    plan = make_plan(outcome, currency)
    amounts, unit = [p.amount for p in plan.participants], 10.0**-plan.currency.decimals
    assert sum(amounts) == plan.outlay == 0
    assert np.array(amounts, float) * unit == pytest.approx(
        outcome.transfers, abs=1.5 * unit + 1e-9
    )
    assert Plan.from_json(plan.to_json()) == plan


def test_rounding_makes_no_supplier_lose():
    outcome = solve(QuantityGame(costs=[4, 4.1, 5.3]))
    for participant, cost in zip(
        make_plan(outcome, "JPY").participants, [4, 4.1, 5.3], strict=True
    ):
        assert participant.amount >= cost * participant.quantity


def test_a_plan_carries_time_and_energy():
    devices = random_devices(8)
    outcome = solve(devices.game())
    people = make_plan(outcome).participants
    rounds = [(p.seconds(n), p.joules(n)) for p, n in zip(people, devices.samples, strict=True)]
    expected = devices.seconds(outcome.frequencies), devices.joules(outcome.frequencies)
    assert pytest.approx(np.array(expected)) == np.array(rounds).T
    costs = devices.cost * outcome.frequencies + devices.upload_cost * (outcome.frequencies > 0)
    assert [p.amount / 100 - p.payoff for p in people] == pytest.approx(costs)


def test_a_plan_of_the_first_version_opens():
    plan = Plan.from_json(FIRST_VERSION.read_bytes())
    game = plan.redistribution_game()
    outcome = solve(game)
    assert [p.fraction for p in plan.participants] == pytest.approx(outcome.fractions)
    seconds = [
        p.seconds(n * p.fraction) for p, n in zip(plan.participants, game.samples, strict=True)
    ]
    assert seconds == pytest.approx(game.seconds(outcome.fractions, outcome.frequencies))


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": "fairdue-plan", "version": 2}'])
def test_what_is_no_plan_is_refused(text):
    with pytest.raises(InputError, match="not a plan"):
        Plan.from_json(text)


def test_an_outcome_shows_itself():
    outcome = solve(random_redistribution_game(3))
    assert outcome.to_frame().columns == ["name", "fraction", "frequency", "payment", "payoff"]
    assert "individually_rational=True" in repr(outcome)
