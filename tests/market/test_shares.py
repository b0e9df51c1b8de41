import numpy as np
import pytest
from scipy.integrate import quad_vec

from fairdue import InputError
from fairdue.market import LinearEntropy, entropy_game, entropy_values


@pytest.mark.parametrize("shape", [(30, 4), (4, 30), (1, 1)])
def test_values_are_the_average_marginal_gain_and_sum_to_the_information(shape):
    rows = np.random.default_rng(0).normal(size=shape)

    def marginal(weight):
        precision = np.eye(shape[1]) / 4 + weight * rows.T @ rows
        return np.einsum("ij,ji->i", rows, np.linalg.solve(precision, rows.T)) / 2

    values = entropy_values(rows, prior_variance=2, noise_variance=0.5)
    np.testing.assert_allclose(values, quad_vec(marginal, 0, 1)[0])
    assert values.sum() == pytest.approx(LinearEntropy(shape[1], 2, 0.5).gain(rows))


def test_order_does_not_matter_and_copies_are_equal():
    random = np.random.default_rng(1)
    rows = random.normal(size=(9000, 4)) * [1e8, 1, 1e-3, 0]
    rows[-1] = rows[0]
    order, values = random.permutation(9000), entropy_values(rows, intercept=True)
    np.testing.assert_allclose(entropy_values(rows[order], intercept=True), values[order], 1e-6)
    assert values[-1] == pytest.approx(values[0], rel=1e-12)
    assert values.sum() == pytest.approx(LinearEntropy(4, intercept=True).update(rows))


def test_providers_get_their_rows_sum_or_play_as_wholes():
    rows, codes = np.random.default_rng(2).normal(size=(12, 3)), np.arange(12) % 3
    by_provider = entropy_values(rows).reshape(4, 3).sum(axis=0)
    np.testing.assert_allclose(entropy_values(rows, providers=codes), by_provider)
    scores = entropy_game(rows, codes)(np.array([[0, 0, 0], [1, 0, 1]], bool))
    np.testing.assert_allclose(scores, [0, LinearEntropy(3).gain(rows[codes != 1])])
    with pytest.raises(InputError, match="providers"):
        entropy_values(rows, providers=codes[1:])
