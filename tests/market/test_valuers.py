import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import entr
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge, RidgeClassifier

from fairdue import InputError
from fairdue.market import GaussianProcessEntropy, LinearEntropy

EXACT = {
    "regression": lambda: LinearEntropy(3, 2.0, 0.5),
    "ridge classes": lambda: LinearEntropy(3, classes=3, intercept=True),
    "gaussian process": lambda: GaussianProcessEntropy(3, 2.0, 0.5),
}
exact_valuers = pytest.mark.parametrize("make", EXACT.values(), ids=EXACT)
seeds = st.integers(0, 2**32)


def sample(seed, size=12):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(size, 3)) * random.choice([0.1, 1, 10])
    rows[-1] = rows[0]
    return rows, random


@exact_valuers
@given(seed=seeds)
def test_gains_are_positive_and_diminish(make, seed):
    rows, _ = sample(seed)
    valuer = make()
    before = valuer.gains(rows)
    for i, row in enumerate(rows):
        valuer.update([row])
        after = valuer.gains(rows)
        assert (after > 0).all()
        assert (after <= before + 1e-9).all()
        assert after[i] < before[i]
        before = after


@exact_valuers
@given(seed=seeds)
def test_gains_sum_to_the_same_total_in_any_order_and_batching(make, seed):
    rows, random = sample(seed)
    total, valuer = make().gain(rows), make()
    for batch in np.array_split(random.permutation(rows), random.integers(1, 13)):
        quoted = valuer.gain(batch)
        assert valuer.update(batch) == pytest.approx(quoted, rel=1e-8)
    assert valuer.information == pytest.approx(total, rel=1e-7)


@pytest.mark.parametrize("intercept", [False, True])
def test_linear_posterior_matches_a_fresh_solve(intercept):
    rows = np.random.default_rng(0).normal(size=(3000, 4))
    design = np.c_[rows, np.ones(3000)] if intercept else rows
    valuer = LinearEntropy(4, 2.0, 0.5, intercept=intercept)
    valuer.update(rows[:50])
    precision = np.eye(design.shape[1]) / 2 + design[:50].T @ design[:50] / 0.5
    leverage = np.einsum("ij,ji->i", design, np.linalg.solve(precision, design.T)) / 0.5
    np.testing.assert_allclose(valuer.precision, precision, atol=1e-11)
    np.testing.assert_allclose(valuer.covariance @ precision, np.eye(len(precision)), atol=1e-12)
    np.testing.assert_allclose(valuer.gains(rows), np.log1p(leverage) / 2)
    assert valuer.gain(rows[7:8]) == pytest.approx(np.log1p(leverage[7]) / 2)
    assert valuer.information == pytest.approx(np.linalg.slogdet(2 * precision)[1] / 2)


def test_linear_predictions_are_ridge_on_the_labelled_rows():
    random = np.random.default_rng(1)
    rows = random.normal(size=(80, 3))
    numbers, classes = rows @ [1, 2, 3] + random.normal(size=80), rows.argmax(axis=1)
    regression, classification = LinearEntropy(3, 0.5, 4.0), LinearEntropy(3, 0.5, 4.0, classes=3)
    regression.update(rows, numbers)
    regression.update(rows)
    classification.update(rows, classes)
    ridge = Ridge(alpha=8, fit_intercept=False).fit(rows, numbers)
    np.testing.assert_allclose(regression.predict(rows), ridge.predict(rows))
    assert regression.score(rows, numbers) == pytest.approx(ridge.score(rows, numbers))
    expected = RidgeClassifier(alpha=8, fit_intercept=False).fit(rows, classes).predict(rows)
    np.testing.assert_array_equal(classification.predict(rows), expected)


def test_gaussian_process_regression_matches_scikit_learn():
    random = np.random.default_rng(2)
    rows, fresh = random.normal(size=(40, 2)), random.normal(size=(9, 2))
    labels = np.sin(rows).sum(axis=1)
    valuer = GaussianProcessEntropy(2, 2.0, 0.1, length_scale=0.8)
    for part in np.array_split(np.arange(40), 15):
        valuer.update(rows[part], labels[part])
    reference = GaussianProcessRegressor(2.0 * RBF(0.8), alpha=0.1, optimizer=None)
    mean, covariance = reference.fit(rows, labels).predict(fresh, return_cov=True)
    np.testing.assert_allclose(valuer.predict(fresh), mean, atol=1e-7)
    np.testing.assert_allclose(valuer.gains(fresh), np.log1p(np.diag(covariance) / 0.1) / 2)
    assert valuer.gain(fresh) == pytest.approx(
        np.linalg.slogdet(np.eye(9) + covariance / 0.1)[1] / 2
    )


def test_a_full_gaussian_process_keeps_learning_in_the_same_memory():
    random = np.random.default_rng(3)
    rows = random.normal(size=(400, 2))
    labels = np.sin(rows).sum(axis=1) + random.normal(size=400)
    bounded, exact = GaussianProcessEntropy(2, capacity=50), GaussianProcessEntropy(2)
    for part in np.array_split(np.arange(400), 11):
        assert bounded.gain(rows[part]) == pytest.approx(bounded.update(rows[part], labels[part]))
    exact.update(rows, labels)
    assert bounded.state()["roots"].shape == (1, 50, 50)
    assert bounded.information == pytest.approx(exact.information, rel=0.01)
    assert np.abs(bounded.predict(rows) - exact.predict(rows)).mean() < 0.01


def test_a_first_class_label_gains_its_mutual_information():
    def noise_entropy(f):
        return (entr(stats.norm.cdf(f)) + entr(stats.norm.sf(f))) * stats.norm.pdf(f, scale=2**0.5)

    expected = np.log(2) - integrate.quad(noise_entropy, -15, 15)[0]
    valuer = GaussianProcessEntropy(1, 2.0, classes=2)
    assert valuer.update([[0.0]], [1]) == pytest.approx(expected, rel=1e-5)
    # The exact posterior mean after one probit observation.
    assert valuer.outputs(np.zeros((1, 1)))[0, 1] == pytest.approx(2 * (2 / np.pi / 3) ** 0.5)


@pytest.mark.parametrize("classes", [2, 3])
def test_gaussian_process_classes_learn_rings_as_well_as_scikit_learn(classes):
    rows = np.random.default_rng(4).normal(size=(500, 2))
    radius = np.hypot(*rows.T)
    labels = np.searchsorted(np.quantile(radius, np.arange(1, classes) / classes), radius)
    valuer = GaussianProcessEntropy(2, 4.0, length_scale=1.0, classes=classes, capacity=80)
    before = valuer.gains(rows[-20:])
    valuer.update(rows[:200], labels[:200])
    reference = GaussianProcessClassifier(4.0 * RBF(1.0), optimizer=None)
    expected = reference.fit(rows[:200], labels[:200]).score(rows[200:], labels[200:])
    assert valuer.score(rows[200:], labels[200:]) > expected - 0.03
    assert (valuer.gains(rows[-20:]) < before).all()


@pytest.mark.parametrize("cell", [np.nan, np.inf, 1e200])
def test_gains_name_the_bad_row(cell):
    rows = np.ones((5, 3))
    rows[3, 2] = cell
    with pytest.raises(InputError, match="Row 3"):
        LinearEntropy(3).gains(rows)


@pytest.mark.parametrize(
    "settings", [{"features": 0}, {"prior_variance": 0}, {"noise_variance": np.nan}, {"classes": 1}]
)
@pytest.mark.parametrize("kind", [LinearEntropy, GaussianProcessEntropy])
def test_bad_settings_are_named(kind, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        kind(**{"features": 3} | settings)
