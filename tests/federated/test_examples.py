import re
import runpy
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from flower_support import LocalGrid

from fairdue.federated import Contributions
from fairdue.ledger import Ledger

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_recommender_learns_made_up_ratings(tmp_path, capsys):
    random = np.random.default_rng(0)
    users, films = np.nonzero(random.random((120, 60)) < 0.8)
    ratings = 3 + random.normal(0, 0.7, 60)[films] + random.normal(0, 0.3, len(films))
    pl.DataFrame({"userId": users, "movieId": films, "rating": ratings}).write_csv(
        tmp_path / "r.csv"
    )
    runpy.run_path(EXAMPLES / "recommender.py")["main"](tmp_path / "r.csv", 6)
    before, after = re.search(r"from (\S+) to (\S+)\.\n", capsys.readouterr().out).groups()
    assert float(after) < 0.8 * float(before)


def test_the_walk_through_pays_out_on_a_chain(tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(300, 3))
    frame = pl.DataFrame(X).with_columns(y=X.sum(axis=1) > 0, site=pl.Series(list("abc") * 100))
    frame.write_csv(tmp_path / "t.csv")
    main = runpy.run_path(EXAMPLES / "plan_train_settle.py")["main"]
    main(tmp_path / "t.csv", target="y", provider="site")
    received = re.findall(r"received (\S+) ETH", capsys.readouterr().out)
    assert len(received) == 3
    assert sum(map(Decimal, received)) == 2


@pytest.mark.torch
def test_the_flower_app_resumes_and_pays(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "flower_app")
    client, server = import_module("digits.client"), import_module("digits.server")

    def node(partition):
        context = SimpleNamespace(node_config={"partition-id": partition, "num-partitions": 3})
        return lambda message: client.app(message, context).content

    grid = LocalGrid({i + 2: node(i) for i in range(3)}, {2: "a", 3: "b", 4: "c"})
    context = SimpleNamespace(run_config={"rounds": 3, "amount": "90.00", "out": str(tmp_path)})
    send, calls = grid.send_and_receive, []

    def crash_in_round_two(messages, timeout):
        calls.append(1)
        return send(messages) if len(calls) != 3 else 1 / 0

    grid.send_and_receive = crash_in_round_two
    with pytest.raises(ZeroDivisionError):
        server.main(grid, context)
    server.main(grid, context)

    book = Contributions.load(tmp_path / "accounts.json")
    assert (len(book.rounds), book.notices) == (3, [])
    assert book.valuation().values.sum() == pytest.approx(
        book.rounds[2].after - book.rounds[0].before
    )
    with Ledger(tmp_path / "ledger.db") as ledger:
        owed = [balance.payable for balance in ledger.balances().values()]
    assert sum(owed) == 9000
    assert min(owed) > 2000
