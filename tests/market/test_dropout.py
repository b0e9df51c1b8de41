import numpy as np
import pytest

from fairdue import InputError, market

pytestmark = pytest.mark.torch
ROWS = np.random.default_rng(0).normal(size=(200, 3))


def network(outputs):
    import torch
    from torch import nn

    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, outputs))


def test_regression_gain_matches_the_closed_form_variance_of_a_last_layer():
    import torch

    model = network(1)
    with torch.no_grad():
        terms = (model[:2](torch.tensor(ROWS[:5]).float()) * model[3].weight).numpy()
    covariance = terms @ terms.T * 0.2 / 0.8 / 0.01
    valuer = market.DropoutEntropy(model, 3, noise_variance=0.01, samples=8000)
    np.testing.assert_allclose(valuer.gains(ROWS[:5]), np.log1p(np.diag(covariance)) / 2, 0.05)
    joint = np.linalg.slogdet(np.eye(5) + covariance)[1] / 2
    assert valuer.gain(ROWS[:5]) == pytest.approx(joint, rel=0.05)


def test_class_gain_is_mutual_information_and_not_plain_entropy():
    import torch

    model = network(3).train()
    with torch.no_grad():
        chances = model(torch.tensor(ROWS[:1]).float().repeat(20000, 1)).double().softmax(1)
    expected = torch.special.entr(chances.mean(0)).sum() - torch.special.entr(chances).sum(1).mean()
    valuer = market.DropoutEntropy(model, 3, classes=3, samples=8000)
    assert valuer.gain(ROWS[:1]) == pytest.approx(float(expected), rel=0.06)
    assert valuer.gains(ROWS[2::-1])[2] == pytest.approx(valuer.gain(ROWS[:1]), rel=1e-4)


@pytest.mark.parametrize("classes", [None, 3])
def test_it_learns_in_bounded_memory_and_leaves_the_caller_alone(classes):
    import torch

    model, labels = network(classes or 1), ROWS.argmax(axis=1) if classes else ROWS.sum(axis=1)
    weights, random = model[0].weight.clone(), torch.get_rng_state()
    valuer = market.DropoutEntropy(model, 3, classes=classes, learning_rate=0.01, capacity=60)
    for part in np.array_split(np.arange(150), 20):
        valuer.update(ROWS[part], labels[part])
    assert valuer.score(ROWS[150:], labels[150:]) > 0.8
    assert len(valuer.state()["kept"]) == 60
    assert torch.equal(model[0].weight, weights)
    assert torch.equal(torch.get_rng_state(), random)


def test_a_campaign_continues_exactly_given_the_network_again():
    def fresh():
        return market.DropoutEntropy(network(1), 3, noise_variance=0.01)

    def buy(campaign, rows):
        for row in rows:
            campaign.accept(campaign.quote([row]), [row.sum()])
        return campaign.to_bytes()

    campaign = market.Campaign(fresh(), revenue_per_nat=1000)
    saved = buy(campaign, ROWS[:3])
    restored = market.Campaign.from_bytes(saved, valuer=fresh())
    assert buy(restored, ROWS[3:6]) == buy(campaign, ROWS[3:6])
    with pytest.raises(InputError, match="valuer="):
        market.Campaign.from_bytes(saved)


def test_an_unfit_network_is_refused():
    with pytest.raises(InputError, match="Dropout"):
        market.DropoutEntropy(network(1)[:2], 3)
    with pytest.raises(InputError, match="cannot take 4"):
        market.DropoutEntropy(network(1), 4)
    with pytest.raises(InputError, match="3 outputs"):
        market.DropoutEntropy(network(3), 3)
