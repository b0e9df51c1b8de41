"""A state machine over the ledger, beside a model made of plain dictionaries."""

import csv
import itertools
from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from fairdue import InputError
from fairdue.ledger import Balance, Ledger, settlement
from fairdue.ledger.accounts import FUNDING, HELD
from fairdue.ledger.journal import Move

NAMES = ["ann", "bo", "cy"]
names = st.sampled_from(NAMES)
amounts = st.integers(1, 9) | st.integers(2**63, 10**24)
shares = st.dictionaries(names, amounts)


def test_the_ledger_conserves_money(url, tmp_path):
    runs = itertools.count()

    class Books(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.ledger, self.run = Ledger(url, "JPY"), f"{next(runs)}/"
            self.payable, self.held, self.paid = Counter(), Counter(), Counter()
            self.posted, self.funded = {}, 0

        def teardown(self):
            assert self.ledger.verify()
            self.ledger.close()

        def own(self, parts):
            return {self.run + name: amount for name, amount in parts.items()}

        @rule(id=st.sampled_from("abcdef"), payable=shares, held=shares)
        def payout(self, id, payable, held):
            arguments = self.run + id, self.own(payable), self.own(held)
            if id not in self.posted:
                if self.ledger.post_payout(*arguments):
                    self.posted[id] = payable, held
                self.payable.update(payable)
                self.held.update(held)
                self.funded += sum(payable.values()) + sum(held.values())
            elif self.posted[id] != (payable, held):
                with pytest.raises(InputError):
                    self.ledger.post_payout(*arguments)

        @rule()
        def retry_everything_after_a_restart(self):
            self.ledger.close()
            self.ledger = Ledger(url)
            for id, parts in self.posted.items():
                assert not self.ledger.post_payout(self.run + id, *map(self.own, parts))

        @rule(pair=st.permutations(NAMES), amount=amounts)
        def transfer(self, pair, amount):
            moved = {pair[0]: -amount, pair[1]: amount}
            self.ledger.post_transfers(f"t{next(runs)}", self.own(moved))
            self.payable.update(moved)

        @rule(name=names, amount=amounts, crash=st.booleans())
        def earn_with_the_review_over(self, name, amount, crash):
            move = Move("hold", FUNDING, HELD + self.run + name, amount, due=1)
            try:
                with self.ledger.writing() as journal:
                    journal.post(f"e{next(runs)}", [move])
                    journal.flush()
                    if crash:
                        raise KeyboardInterrupt
            except KeyboardInterrupt:
                return
            self.payable[name] += amount
            self.funded += amount

        @rule(name=names, release=st.booleans())
        def end_holds(self, name, release):
            if held := self.held.pop(name, 0):
                end = self.ledger.release if release else self.ledger.void
                assert end(self.run + name) == held
                self.payable[name] += held * release
                self.funded -= held * (not release)

        @rule(interrupted=st.booleans())
        def settle(self, interrupted):
            path, payees = tmp_path / f"{next(runs)}.csv", self.own({name: {} for name in NAMES})
            if interrupted and +self.payable:
                with (
                    patch.object(settlement, "_close", side_effect=KeyboardInterrupt),
                    pytest.raises(KeyboardInterrupt),
                ):
                    settlement.settle_by_bank(self.ledger, path, payees, advance=True)
            if settlement.settle_by_bank(self.ledger, path, payees, advance=True):
                for row in csv.DictReader(path.read_text().splitlines()):
                    self.paid[row["contributor"].removeprefix(self.run)] += int(row["amount"])
            self.payable = Counter({name: min(0, n) for name, n in self.payable.items()})

        @invariant()
        def agrees_with_the_model(self):
            balances = self.ledger.balances()
            found = {name: balances.get(self.run + name, Balance()) for name in NAMES}
            assert found == {
                name: Balance(self.held[name], self.payable[name], 0, self.paid[name])
                for name in NAMES
            }
            assert sum(balance.owed + balance.paid for balance in found.values()) == self.funded

    run_state_machine_as_test(Books, settings=settings(max_examples=20, stateful_step_count=25))
