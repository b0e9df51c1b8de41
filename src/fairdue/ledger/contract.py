"""Fairdue.vy from Python. Amounts are in wei."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any, Self

from fairdue.errors import InputError, needs_extra
from fairdue.ledger.chain import Chain, check_address

MAX_PAYMENTS = MAX_MEMBERS = 100


@cache
def compiled() -> dict[str, Any]:
    with needs_extra("chain"):
        import vyper

    source = files(__package__).joinpath("Fairdue.vy").read_text()
    return vyper.compile_code(source, output_formats=["abi", "bytecode", "bytecode_runtime"])


@dataclass(frozen=True)
class Member:
    address: str
    deposit: int
    submitted: bool
    samples: int
    frequency: int
    attested: bool
    transfer: int
    withdrawn: bool


@dataclass(frozen=True)
class Round:
    """`state` is open, redistributed, or expired: past its deadline, with deposits to refund."""

    number: int
    state: str
    coordinator: str
    margin: int
    sample_price: int
    hertz_price: int
    deadline: datetime
    members: tuple[Member, ...]


class Contract:
    """A deployed contract, as the chain's key sees it. Any other code at the address is refused."""

    def __init__(self, chain: Chain, address: str) -> None:
        self.chain = chain
        self.address = check_address(address, "the contract")
        if not self.is_at(chain, self.address):
            raise InputError(
                f"{self.address} on chain {chain.id} is not fairdue's contract. "
                "Check the address and the node."
            )
        self._contract = chain.eth.contract(self.address, abi=compiled()["abi"])
        self._functions = self._contract.functions

    @staticmethod
    def is_at(chain: Chain, address: Any) -> bool:
        with chain.plain_errors():
            return bool(chain.eth.get_code(address).to_0x_hex() == compiled()["bytecode_runtime"])

    @classmethod
    def deploy(cls, chain: Chain) -> Self:
        factory = chain.eth.contract(abi=compiled()["abi"], bytecode=compiled()["bytecode"])
        return cls(chain, chain.send(factory.constructor())["contractAddress"])

    def pay(self, batch: bytes, payments: Sequence[tuple[str, int]]) -> None:
        """Pay a batch unless this key has paid it already, and wait for the confirmations."""
        if not self._paid(batch):
            payees, amounts = map(list, zip(*payments, strict=True))
            try:
                self.chain.send(self._functions.pay(batch, payees, amounts), sum(amounts))
            except InputError:
                if not self._paid(batch):  # an earlier attempt may have just arrived
                    raise
        give_up = time.monotonic() + self.chain.timeout
        while not self._paid(batch, self.chain.confirmations):
            if time.monotonic() > give_up:
                raise InputError(
                    f"The batch is sent but has under {self.chain.confirmations} confirmations. "
                    "Run this again later: it will not be paid twice."
                )
            time.sleep(min(1, self.chain.timeout))

    def _paid(self, batch: bytes, confirmations: int = 1) -> bool:
        with self.chain.plain_errors():
            block = self.chain.eth.block_number - confirmations + 1
            if block < 0 or not self.chain.eth.get_code(self.address, block):
                return False
            return bool(self._functions.paid(self.chain.address, batch).call(None, block))

    def unclaimed(self, address: str) -> int:
        with self.chain.plain_errors():
            return int(self._functions.unclaimed(check_address(address, "the payee")).call())

    def claim(self, to: str | None = None) -> None:
        self.chain.send(self._functions.claim(self._recipient(to)))

    def open_round(
        self,
        members: Sequence[str],
        *,
        margin: int,
        sample_price: int,
        hertz_price: int = 0,
        seconds: int,
    ) -> int:
        """Open a round that ends in `seconds`, and give its number.

        A contribution is worth sample_price·samples + hertz_price·frequency. In the symbols of
        Yuan et al., the two prices are γ and γλ.
        """
        if len(members) > MAX_MEMBERS:
            raise InputError(f"A round has at most {MAX_MEMBERS} members.")
        call = self._functions.open_round(
            [check_address(member, f"member {i}") for i, member in enumerate(members, 1)],
            _whole(margin, "margin", 128),
            _whole(sample_price, "price of a sample", 80),
            _whole(hertz_price, "price of a hertz", 80),
            self.chain.time() + _whole(seconds, "duration", 64),
        )
        (opened,) = self._contract.events.RoundOpened().process_receipt(self.chain.send(call))
        return int(opened["args"]["round"])

    def deposit(self, round: int, amount: int) -> None:
        self.chain.send(self._functions.deposit(_whole(round, "round", 64)), amount)

    def submit(self, round: int, samples: int, frequency: int = 0) -> None:
        report = _report(samples, frequency)
        self.chain.send(self._functions.submit(_whole(round, "round", 64), *report))

    def attest(self, round: int, member: str, samples: int, frequency: int = 0) -> None:
        report = check_address(member, "the member"), *_report(samples, frequency)
        self.chain.send(self._functions.attest(_whole(round, "round", 64), *report))

    def withdraw(self, round: int, to: str | None = None) -> None:
        self.chain.send(self._functions.withdraw(_whole(round, "round", 64), self._recipient(to)))

    def round(self, number: int) -> Round:
        with self.chain.plain_errors():
            terms = self._functions.rounds(_whole(number, "round", 64)).call()
            members = tuple(
                Member(address, *self._functions.members(number, address).call()[1:])
                for address in self._functions.roster(number).call()
            )
        if not members:
            raise InputError(f"The contract has no round {number}.")
        coordinator, margin, sample_price, hertz_price, deadline, waiting = terms
        unfinished = "open" if self.chain.time() < deadline else "expired"
        return Round(
            number,
            unfinished if waiting else "redistributed",
            coordinator,
            margin,
            sample_price,
            hertz_price,
            datetime.fromtimestamp(deadline, UTC),
            members,
        )

    def _recipient(self, to: str | None) -> Any:
        return self.chain.address if to is None else check_address(to, "the recipient")


def _report(samples: int, frequency: int) -> tuple[int, int]:
    return _whole(samples, "number of samples", 48), _whole(frequency, "frequency", 48)


def _whole(number: int, what: str, bits: int) -> int:
    if not isinstance(number, int) or not 0 <= number < 2**bits:
        raise InputError(f"The {what} must be a whole number from 0 to 2^{bits} − 1, not {number}.")
    return number
