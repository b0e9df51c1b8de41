import random
from pathlib import Path

import pytest
from service_support import (
    NO_LIMIT,
    check_books,
    features,
    limit_file_size,
    new_row,
    sell_through_kills,
    start_campaign,
)

from fairdue.ledger import Ledger
from fairdue.service.client import Client, Unavailable


@pytest.mark.parametrize("tight", [False, True])
def test_hard_kills_lose_no_sale_and_repeat_none(servers, url, tight):
    processes = 1 if url.startswith("sqlite") else 2
    result = sell_through_kills(servers, url, kills=3, processes=processes, tight=tight)
    assert result["sales"] >= 3
    assert result["retries"] > 0


def test_a_disk_that_takes_no_more_gives_errors_and_no_loss(servers, tmp_path):
    path, rng, acknowledged = tmp_path / "market.db", random.Random(1), {}
    with Ledger(path, "USD") as ledger:
        token = start_campaign(ledger, revenue_per_nat=1000)["ann"]
    pid, port = servers.start(str(path), **NO_LIMIT)
    client = Client(f"http://127.0.0.1:{port}", token, "trial", patience=0)

    def sell(row):
        quote = client.quote([features(row)])
        acknowledged[quote.id] = str(client.accept(quote, [row])), list(row.values())

    sell(new_row(rng))
    for room in (0, 150_000, 230_000):
        limit_file_size(pid, Path(f"{path}-wal").stat().st_size + room)
        with pytest.raises(Unavailable, match="cannot use its database"):  # noqa: PT012
            for _ in range(100):
                sell(row := new_row(rng))
        assert client.balance().owed > 0
        limit_file_size(pid)
        sell(row)
    client.close()
    servers.kill(pid)
    with Ledger(path) as ledger:
        check_books(ledger, acknowledged)
