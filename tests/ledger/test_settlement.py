import csv
import random
import signal
import subprocess
import sys

import pytest
from eth_account import Account

from fairdue import InputError
from fairdue.ledger import Balance, Ledger, contract, settlement
from fairdue.ledger.chain import Chain
from fairdue.ledger.settlement import settle_by_bank, settle_on_chain

STEPS = "fairdue.ledger.settlement"


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def settle_and_die_at(step, *arguments):
    """Run the command in a process that gets SIGKILL when it reaches the named function."""
    program = (
        "import os, sys; from unittest.mock import patch; from fairdue.cli import main\n"
        "with patch(sys.argv[1], lambda *_: os.kill(os.getpid(), 9)): main(sys.argv[2:])"
    )
    command = [sys.executable, "-c", program, step, "ledger", "settle", *arguments]
    assert subprocess.run(command, timeout=120).returncode == -signal.SIGKILL


def test_a_bank_batch_pays_what_is_payable_once(url, tmp_path):
    with Ledger(url, "EUR") as ledger:
        ledger.post_payout("p", {"Zoë, Inc": 1234, "=cmd()": 5, "cy": 9}, {"cy": 100})
        ledger.post_transfers("t", {"cy": -10, "=cmd()": 10})
        assert settle_by_bank(ledger, tmp_path / "a.csv", advance=True).total == 1249
        assert settle_by_bank(ledger, tmp_path / "b.csv") is None
        assert ledger.balance("cy") == Balance(held=100, payable=-1)
        ledger.release("cy")
        with pytest.raises(InputError, match="exists"):
            settle_by_bank(ledger, tmp_path / "a.csv")
        assert ledger.balance("cy") == Balance(payable=99)
        assert ledger.verify()
    paid = [(row["contributor"], row["amount"]) for row in rows(tmp_path / "a.csv")]
    assert paid == [("'=cmd()", "0.15"), ("Zoë, Inc", "12.34")]


def test_creditors_wait_for_their_debtors(url, tmp_path, cli):
    def settle(name):
        result = cli("ledger", "settle", "--db", url, "--out", tmp_path / name)
        assert result.code == 0
        return {row["contributor"]: row["amount"] for row in rows(tmp_path / name)}

    with Ledger(url, "EUR") as ledger:
        ledger.post_payout("p", {"ann": 100, "di": 700})
        ledger.post_transfers("t", {"ann": 300, "bo": 600, "cy": -900})
        assert settle("a.csv") == {"ann": "1.00", "di": "7.00"}
        ledger.post_receipt("first", "cy", 300)
        assert settle("b.csv") == {"ann": "1.00", "bo": "2.00"}
        assert settle_by_bank(ledger, tmp_path / "none.csv") is None
        ledger.post_receipt("rest", "cy", 600)
        assert settle("c.csv") == {"ann": "2.00", "bo": "4.00"}


def test_exactly_the_money_that_came_in_goes_out(tmp_path):
    rng, funds = random.Random(0), 0
    with Ledger(tmp_path / "l.db", "EUR") as ledger:
        for step in range(60):
            one, other, third = rng.sample("abcde", 3)
            x, y = rng.randint(1, 99), rng.randint(1, 99)
            ledger.post_transfers(f"t{step}", {one: x, other: y, third: -x - y})
            ledger.post_receipt(f"r{step}", third, x) if step % 2 else ledger.post_payout(
                f"p{step}", {one: x}
            )
            batch = settle_by_bank(ledger, tmp_path / f"{step}.csv")
            funds += x - (batch.total if batch else 0)
            assert funds == 0


@pytest.mark.parametrize("step", [f"{STEPS}._insert", "pathlib.Path.rename", f"{STEPS}._close"])
def test_a_killed_bank_settlement_does_not_pay_again(url, tmp_path, step):
    with Ledger(url, "USD") as ledger:
        ledger.post_payout("p", {"ann": 500})
    outbox, sent = tmp_path / "outbox", []

    def bank_collects():
        for path in outbox.glob("*.csv"):
            sent.extend(row["amount"] for row in rows(path))
            path.unlink()

    settle_and_die_at(step, "--db", url, "--out", outbox / "first.csv")
    with Ledger(url) as ledger:
        for name in ("second.csv", "third.csv"):
            bank_collects()
            settle_by_bank(ledger, outbox / name)
        bank_collects()
        assert sent == ["5.00"]
        assert ledger.balance("ann") == Balance(paid=500)


@pytest.fixture
def owed(tmp_path):
    """A ledger in ether, and the addresses of two of its three contributors."""
    with Ledger(tmp_path / "eth.db", "ETH") as ledger:
        ledger.post_payout("p", {"ann": 10**19 + 1, "bo": 3, "cy": 4})
        yield ledger, {name: Account.create().address for name in ("ann", "bo")}


def test_a_chain_settlement_stopped_after_sending_does_not_pay_again(network, owed, monkeypatch):
    ledger, addresses = owed
    monkeypatch.setattr(contract, "MAX_PAYMENTS", 1)
    with monkeypatch.context() as patch:
        patch.setattr(settlement, "_close", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            settle_on_chain(ledger, network.chains[0], addresses, network.address)
    assert ledger.balance("ann").sending == network.balance(addresses["ann"]) == 10**19 + 1
    with pytest.raises(InputError, match="unfinished"):
        settle_on_chain(ledger, network.chains[1], addresses)
    done = settle_on_chain(ledger, network.chains[0], addresses)
    assert [batch.route["contract"] for batch in done] == [network.address] * 2
    assert settle_on_chain(ledger, network.chains[0], addresses) == []
    assert [network.balance(address) for address in addresses.values()] == [10**19 + 1, 3]
    assert [balance.owed for balance in ledger.balances().values()] == [0, 0, 4]


@pytest.mark.anvil
@pytest.mark.parametrize("step", ["fairdue.ledger.contract.Contract.pay", f"{STEPS}._close"])
def test_a_killed_chain_settlement_does_not_pay_again(
    anvil, owed, step, tmp_path, cli, monkeypatch
):
    ledger, addresses = owed
    payees = tmp_path / "payees.csv"
    payees.write_text("contributor,address\n" + "\n".join(map(",".join, addresses.items())))
    monkeypatch.setenv("FAIRDUE_PRIVATE_KEY", anvil.keys[0].key.hex())
    arguments = "--db", ledger.database.name, "--rpc", anvil.url, "--payees", payees
    settle_and_die_at(step, *arguments)
    assert "cy has no details" in cli("ledger", "settle", *arguments).out
    assert [anvil.balance(address) for address in addresses.values()] == [10**19 + 1, 3]
    assert ledger.balance("bo") == Balance(paid=3)


@pytest.mark.anvil
def test_a_batch_still_waiting_for_a_block_is_not_paid_twice(anvil, owed):
    ledger, addresses = owed
    hasty = Chain(anvil.url, anvil.keys[0], timeout=0.1)
    request = anvil.web3.provider.make_request
    request("evm_setAutomine", [False])
    try:
        for _ in range(2):
            with pytest.raises(InputError):
                settle_on_chain(ledger, hasty, addresses, anvil.address)
        request("evm_mine", [])
    finally:
        request("evm_setAutomine", [True])
    settle_on_chain(ledger, hasty, addresses)
    assert anvil.balance(addresses["bo"]) == ledger.balance("bo").paid == 3


def test_a_batch_is_recorded_only_after_its_confirmations(in_process, owed):
    ledger, addresses = owed
    chain = Chain(in_process.web3, in_process.keys[0], confirmations=3, timeout=0.1)
    with pytest.raises(InputError, match="under 3 confirmations"):
        settle_on_chain(ledger, chain, addresses, in_process.address)
    assert ledger.balance("bo") == Balance(sending=3)
    in_process.web3.testing.mine(2)
    settle_on_chain(ledger, chain, addresses)
    assert in_process.balance(addresses["bo"]) == ledger.balance("bo").paid == 3


def test_nothing_is_reserved_for_a_settlement_that_cannot_work(in_process, owed, tmp_path):
    ledger, addresses = owed
    chain = in_process.chains[0]
    mistyped = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAee"
    for address, reason in [(mistyped, "checksum"), ("0x12", "40 hex"), ("0x" + "0" * 40, "zero")]:
        with pytest.raises(InputError, match=reason):
            settle_on_chain(ledger, chain, addresses | {"cy": address})
    with pytest.raises(InputError, match="Fund it"):
        settle_on_chain(ledger, Chain(in_process.web3, Account.create()), addresses)
    with Ledger(tmp_path / "usd.db", "USD") as dollars, pytest.raises(InputError, match="in USD"):
        settle_on_chain(dollars, chain, addresses)
    assert settlement.batches(ledger) == []
