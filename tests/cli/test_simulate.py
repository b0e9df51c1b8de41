import re
from decimal import Decimal

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    age, dose, noise = random.normal(size=(3, 300)).round(3)
    path = tmp_path / "<b>trial.csv"
    pl.DataFrame(
        {
            "age": age,
            "dose": dose,
            "ask": np.where(noise > 0, 0.25, 7.0),
            "ill": np.where(age + dose + noise > 0, "yes", "no"),
            "cost": 5000 + 900 * (age - dose + random.normal(size=300) / 2).round(3),
        }
    ).write_csv(path)
    return path


@pytest.fixture
def simulate(cli, table):
    def run(*arguments, target="ill"):
        quick = ["--arrivals", 80, "--runs", 2]
        return cli("market", "simulate", table, "--target", target, *quick, *arguments)

    return run


def test_a_budget_alone_is_enough(simulate):
    result = simulate("--budget", "8.00", "--json").json
    lines = {line["policy"]: line for line in result["policies"]}
    assert set(lines) == {"planner", "vap", "vap-budget", "oracle"}
    assert all(4 < Decimal(line["spent"]) <= 8 for line in lines.values())
    assert lines["planner"]["score"] > 0.65
    assert result == simulate("--budget", "8.00", "--json").json


def test_numbers_are_learnt_whatever_their_scale(simulate):
    arguments = "--point-worth", 50, "--policy", "planner", "--rows-each", 2, "--json"
    result = simulate(*arguments, target="cost").json
    assert result["metric"] == "r2"
    assert result["policies"][0]["score"] > 0.8


def test_supplied_reserves_decide_who_sells(simulate):
    def rows_bought(*reserves):
        arguments = "--revenue-per-nat", 30, "--policy", "half-fix", "--json"
        return simulate(*arguments, *reserves).json["policies"][0]["rows"]

    assert rows_bought("--reserves", "0.1", "0.5") == 80
    assert rows_bought("--reserves", "0.51") == 0
    assert 25 < rows_bought("--reserve-column", "ask") < 55


def test_a_validation_table_and_a_gaussian_process(simulate, table):
    arguments = "--validation", table, "--model", "gaussian-process", "--policy", "planner"
    result = simulate(*arguments, "--revenue-per-nat", 30, "--json").json
    assert result["policies"][0]["score"] > 0.7


def test_the_report_has_its_charts_and_escapes_the_name(simulate, tmp_path):
    finished = simulate("--out", tmp_path / "out")
    assert "only an example" in finished.out
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("<svg") == 7
    assert "&lt;b&gt;trial.csv" in page
    last = pl.read_csv(tmp_path / "out" / "history.csv").filter(policy="planner", arrival=80)
    assert re.search(rf"planner +{last['profit'][0]:.2f}", finished.out)


def test_a_market_in_which_nothing_is_offered_still_has_a_report(simulate, tmp_path):
    result = simulate("--revenue-per-nat", "0.00001", "--out", tmp_path, "--json").json
    assert {line["spent"] for line in result["policies"]} == {"0.00"}
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--revenue-per-nat", 1, "--point-worth", 1], "Give one"),
        (["--reserves", "wide", "--reserve-column", "ask"], "Give one"),
        (["--reserves", "cheap"], "Unknown reserves"),
        (["--reserves", "0,5"], "'0,5'"),
        (["--reserves", "5"], "Nobody sells"),
        (["--reserve-column", "age"], "line"),
        (["--policy", "best"], "Unknown policy"),
        (["--budget", "1.005"], "smallest unit"),
    ],
)
def test_bad_options_are_explained(simulate, arguments, message):
    finished = simulate(*arguments)
    assert finished.code == 2
    assert message in finished.err
