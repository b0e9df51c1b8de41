from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import fairdue
from fairdue.tables import read_table

QUICK = ["--target", "y", "--jobs", 1]


@pytest.fixture
def path(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 3)).round(3)
    y = np.where(X.sum(axis=1) + random.normal(size=150) / 2 > 0, "ill", "well")
    y[5] = "?"
    columns = {"id": [f"{i:04}" for i in range(150)], "site": ["=1+1", "<script>", "007"] * 50}
    frame = pl.DataFrame(X, schema=["a", "b", "value"]).with_columns(pl.DataFrame(columns), y=y)
    frame.write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_rows_come_back_with_the_librarys_values(cli, path, suffix):
    out = path.with_name(f"values.{suffix}")
    result = cli("value", path, *QUICK, "--evaluations", 9000, "--out", out, "--json").json
    expected = fairdue.value(path, "y", evaluations=9000, jobs=1)
    assert [row["value"] for row in result["values"]] == expected.values.tolist()
    assert result["values"][5]["line"] == 8
    saved, given = (read_table(p, text=["id", "site"]).frame for p in (out, path))
    assert saved[given.columns].equals(given)
    assert saved["fairdue_value"][5] is None
    np.testing.assert_allclose(saved["fairdue_value"].drop_nulls(), expected.values)
    np.testing.assert_allclose(saved["stderr"].drop_nulls(), expected.stderr)
    report = out.with_suffix(".html").read_text()
    assert report.count("<svg") == 2
    assert "<script>" not in report


def test_providers(cli, path):
    words = ["value", path, *QUICK, "--provider", "site", "--players", "providers"]
    result = cli(*words, "--out", path.with_name("v.csv"), "--json").json
    assert [row["provider"] for row in result["values"]] == ["007", "<script>", "=1+1"]
    assert result["exact"]
    total = sum(row["value"] for row in result["values"])
    assert total == pytest.approx(result["score"] - result["baseline"])
    assert "'=1+1,50," in path.with_name("v.csv").read_text()
    assert "=1+1" in cli(*words).out


@pytest.mark.parametrize(
    "words",
    [
        ["--method", "entropy"],
        [*QUICK, "--method", "entropy"],
        [*QUICK, "--method", "loo"],
        [*QUICK, "--method", "oob", "--evaluations", 30],
        [*QUICK, "--method", "beta", "--beta", 4, 1, "--evaluations", 9000],
        [*QUICK, "--model", "knn"],
    ],
)
def test_other_methods_write_their_report(cli, path, words):
    finished = cli("value", path, *words, "--out", path.with_name("v.csv"))
    assert finished.code == 0, finished.err
    assert "no removal curves" not in finished.out
    assert path.with_name("v.html").read_text().count("<svg") == 1 + ("--target" in words)


def test_ctrl_c_writes_what_there_is(cli, path, monkeypatch):
    def interrupt(done):
        if done > 0.3:
            raise KeyboardInterrupt

    monkeypatch.setattr("fairdue.cli.value.working", contextmanager(lambda _: iter([interrupt])))
    finished = cli(
        "value", path, *QUICK, "--evaluations", 200_000, "--out", path.with_name("v.csv")
    )
    assert finished.code == 130
    assert "Interrupted" in finished.out
    assert pl.read_csv(path.with_name("v.csv"))["fairdue_value"].count() == 149


def test_bad_requests_write_nothing(cli, path):
    before = path.read_bytes()
    for words, message in [
        ([], "--target"),
        ([*QUICK, "--out", path], "replace the input"),
        ([*QUICK, "--out", path.with_name("v.html")], "End it in"),
        ([*QUICK, "--validation", path, "--group", "site"], "not both"),
        ([*QUICK, "--model", "oracle", "--out", path.with_name("v.csv")], "Unknown model"),
    ]:
        finished = cli("value", path, *words)
        assert (finished.code, finished.out) == (2, "")
        assert message in finished.err
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
