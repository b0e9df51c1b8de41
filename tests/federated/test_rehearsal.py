from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairdue import InputError
from fairdue.federated import LocalData, Network, train
from fairdue.federated.rehearsal import federate
from fairdue.mechanisms import QuantityGame, RedistributionGame, make_plan, solve

OPTIONS = {"target": "sick", "provider": "site", "amount": "100", "rounds": 5}
ARGUMENTS = [word for name, given in OPTIONS.items() for word in (f"--{name}", given)]


def sites(seed=0, **sizes):
    random = np.random.default_rng(seed)
    names = np.repeat(list(sizes), list(sizes.values()))
    X = random.normal(size=(len(names), 3))
    sick = X @ [2, -1, 0] + random.normal(size=len(X)) > 0.5
    sick = np.where(names == "flipper", ~sick, sick)
    sick = np.where(names == "junk", random.permutation(sick), sick)
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(site=names, sick=sick.astype(int))


@pytest.fixture
def table(tmp_path):
    sites(big=300, mid=200, small=100).write_csv(tmp_path / "sites.csv")
    return tmp_path / "sites.csv"


@pytest.mark.parametrize("classes", [0, 3])
def test_the_trainer_reaches_scikit_learns_model(classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)).astype(np.float32)
    y = X @ [1, -1, 0.5] + random.normal(size=300)
    if classes:
        y = np.digitize(y, [-1, 1])
        wanted = LogisticRegression(C=1e6, tol=1e-9).fit(X, y).predict_proba(X)
    else:
        wanted = LinearRegression().fit(X, y).predict(X)[:, None]
    network = Network(3, classes, rate=0.2 if classes == 0 else 1.0, batch=150)
    clients = {str(i): LocalData(network, X[i::2], y[i::2]) for i in range(2)}
    *_, model = train(network.initial(), clients, 300)
    np.testing.assert_allclose(network.predict(model, X), wanted, atol=0.02)


def test_the_command_pays_reports_and_posts_once(cli, table, tmp_path):
    more = "--out", tmp_path / "out", "--db", f"sqlite:///{tmp_path}/ledger.db", "--json"
    first, second = (cli("federate", table, *ARGUMENTS, *more).json for _ in range(2))
    assert first["payouts"] == second["payouts"]
    assert [first["ledger"]["posted"], second["ledger"]["posted"]] == [True, False]
    big, mid, small = (Decimal(payment["amount"]) for payment in first["payouts"])
    assert big > mid > small > 0
    assert big + mid + small == 100
    owed = cli("ledger", "balances", *more[2:]).json["owed"]
    assert owed == {payment["provider"]: payment["amount"] for payment in first["payouts"]}
    gains = [sum(round["values"].values()) for round in first["rounds"]]
    assert np.cumsum(gains) == pytest.approx([r["score"] for r in first["rounds"]], abs=1e-6)
    assert first["rounds"][-1]["accuracy"] > 0.8
    assert (tmp_path / "out/report.html").read_text().count("<svg") == 2
    assert pl.read_csv(tmp_path / "out/rounds.csv").shape == (15, 4)


@pytest.mark.parametrize("validation", [None, sites(1, trusted=300).drop("site")])
def test_bad_labels_earn_nothing(validation):
    frame = sites(a=300, b=300, c=300, flipper=150, junk=150)
    payouts = federate(frame, **OPTIONS, validation=validation).payout.payouts
    assert [payment.share > 0.01 for payment in payouts] == [1, 1, 1, 0, 0]


def test_the_order_of_rows_does_not_matter_and_copies_are_held():
    frame = sites(a=150, b=150)
    frame = pl.concat([frame, frame.filter(site="a").with_columns(site=pl.lit("copier"))])
    payout = federate(frame, **OPTIONS).payout
    assert payout.payouts == federate(frame.reverse(), **OPTIONS).payout.payouts
    assert [payment.held == payment.amount for payment in payout.payouts] == [1, 0, 1]


def test_pay_does_not_drift_once_the_model_has_converged():
    frame = sites(a=300, b=300, severe=300).filter((pl.col("site") != "severe") | (pl.col("c") > 0))
    frame = frame.with_columns(
        sick=(pl.col("sick") == 1) | (pl.col("site") == "severe") & (pl.col("b") < 1)
    )
    short, long = (federate(frame, **OPTIONS | {"rounds": rounds}) for rounds in (15, 100))
    shares = [[payment.share for payment in run.payout.payouts] for run in (short, long)]
    assert shares[1] == pytest.approx(shares[0], abs=0.04)
    assert long.weighted.sum(axis=0) == pytest.approx([p.value for p in long.payout.payouts])
    assert abs(long.by_round[15:].sum(axis=0)).max() > 0.1  # as the plain sums would have


def test_numbers_and_a_hidden_layer():
    frame = sites(x=400, y=400).with_columns(sick=1e6 * pl.col("a") * pl.col("b") + 5e7)
    result = federate(frame, **OPTIONS | {"rounds": 15}, hidden=16)
    assert result.accuracy is None
    assert result.scores[-1] > 0.6


def test_clients_follow_a_plan(cli, table, tmp_path):
    game = RedistributionGame(
        names=["small", "mid", "big"],
        samples=[100, 200, 300],
        profit=1000,
        levels=[1e9, 2e9],
        deadline=40,
    )
    outcome = solve(game)
    assert outcome.fractions.min() < 0.9
    (tmp_path / "plan.json").write_text(make_plan(outcome).to_json())
    result = cli("federate", table, *ARGUMENTS, "--plan", tmp_path, "--json").json
    rows = np.array([use["rows"] for use in result["plan"]])[::-1]
    assert rows == pytest.approx(0.8 * outcome.fractions * game.samples, abs=1.5)
    actions = rows / game.samples, outcome.frequencies
    assert result["rounds"][0]["seconds"] == pytest.approx(game.seconds(*actions).max())
    assert result["rounds"][0]["joules"] == pytest.approx(game.joules(*actions).sum())


def test_a_plan_may_leave_someone_out_but_must_name_everyone(table):
    plan = make_plan(solve(QuantityGame(costs=[4, 4, 90], names=["big", "mid", "small"])))
    result = federate(table, **OPTIONS, plan=plan)
    assert result.payout.payouts[2].value == 0
    assert result.round_seconds is None
    with pytest.raises(InputError, match="does not name 'small'"):
        federate(table, **OPTIONS, plan=replace(plan, participants=plan.participants[:2]))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--plan", "absent.json"], "Cannot read the plan"),
        (["--hidden=-1"], "hidden"),
        (["--rate", "0"], "rate"),
        (["--evaluations", "4"], "at least 8"),
        (["--id", "again"], "--db"),
    ],
)
def test_bad_options(cli, table, more, message):
    finished = cli("federate", table, *ARGUMENTS, *more)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err


def test_noise_and_too_many_providers_are_refused():
    with pytest.raises(InputError, match="not clearly better"):
        federate(sites(junk=300).with_columns(site=pl.Series(["a", "b"] * 150)), **OPTIONS)
    with pytest.raises(InputError, match="at most 128"):
        federate(sites(**{f"s{i}": 20 for i in range(129)}), **OPTIONS)
