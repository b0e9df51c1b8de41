"""An outcome as an organiser keeps it: named participants, whole money, and a format version."""

import json
from dataclasses import asdict, dataclass
from fractions import Fraction
from math import ceil, floor
from typing import Any

import numpy as np

from fairdue.errors import InputError
from fairdue.mechanisms.auction import AuctionOutcome
from fairdue.mechanisms.contract import ContractOutcome
from fairdue.mechanisms.outcome import Outcome
from fairdue.mechanisms.redistribution.curves import PowerCurve
from fairdue.mechanisms.redistribution.game import RedistributionGame, RedistributionOutcome
from fairdue.mechanisms.reward.game import RewardOutcome
from fairdue.money import Currency, apportion

FORMAT, VERSION = "fairdue-plan", 1
_GAME_FIELDS = (
    *("profit", "samples", "levels", "deadline", "cycles", "capacitance", "transfer_time"),
    *("transfer_energy", "min_fraction", "energy_price", "intensity", "compute_weight"),
)


@dataclass(frozen=True, kw_only=True)
class Participant:
    """`fraction` is the share of its data to train on. `amount` is in minor units, and is
    negative for one who pays in. Fields that the game does not have are None."""

    name: str
    fraction: float
    frequency: float | None = None
    quantity: float | None = None
    resources: dict[str, float] | None = None
    payoff: float
    amount: int
    seconds_per_sample: float | None = None
    joules_per_sample: float | None = None
    transfer_seconds: float = 0.0
    transfer_joules: float = 0.0

    def seconds(self, rows: float) -> float | None:
        """The length of a round in which it trains on this many rows."""
        each = self.seconds_per_sample
        return None if each is None else each * rows + self.transfer_seconds

    def joules(self, rows: float) -> float | None:
        each = self.joules_per_sample
        return None if each is None else each * rows + self.transfer_joules


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`outlay`, in minor units, is what the organiser pays in all."""

    game: str
    method: str
    currency: Currency
    outlay: int
    totals: dict[str, float]
    nash_gap: float
    certificate: float | None
    budget_balanced: bool
    individually_rational: bool
    notices: list[str]
    participants: list[Participant]
    inputs: dict[str, Any] | None

    def to_dict(self) -> dict[str, Any]:
        money = self.currency.format
        return {
            "format": FORMAT,
            "version": VERSION,
            **vars(self),
            "currency": self.currency.code,
            "outlay": money(self.outlay),
            "participants": [vars(p) | {"amount": money(p.amount)} for p in self.participants],
        }

    def to_json(self, **extra: Any) -> str:
        return json.dumps(self.to_dict() | extra, indent=1, allow_nan=False) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Plan":
        try:
            fields = json.loads(text)
            if fields.pop("format") != FORMAT:
                raise ValueError("its format is another")
            if (version := fields.pop("version")) > VERSION:
                raise ValueError(f"it has version {version}, which needs a newer fairdue")
            currency = fields["currency"] = Currency.of(fields["currency"])
            fields["outlay"] = currency.to_minor(fields["outlay"])
            fields["participants"] = [_participant(p, currency) for p in fields["participants"]]
            return cls(**{name: fields[name] for name in cls.__dataclass_fields__})
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(
                f"This is not a plan that can be read ({error}). "
                "Give the plan.json that `fairdue plan ... --out DIR` writes."
            ) from error

    def redistribution_game(self) -> RedistributionGame:
        """The game behind a redistribution plan."""
        if self.inputs is None:
            raise InputError(
                "This plan holds no redistribution game. Make one with `fairdue plan`."
            )
        inputs: dict[str, Any] = self.inputs | {"accuracy": PowerCurve(**self.inputs["accuracy"])}
        return RedistributionGame(**inputs, names=[p.name for p in self.participants])


def _participant(fields: dict[str, Any], currency: Currency) -> Participant:
    amount = fields["amount"]
    minor = currency.to_minor(amount.removeprefix("-")) * (-1 if amount.startswith("-") else 1)
    if not 0 <= fields["fraction"] <= 1:
        raise ValueError(f"the fraction of {fields['name']} is not between 0 and 1")
    fields["amount"] = minor
    return Participant(**fields)


def make_plan(outcome: Outcome, currency: str = "USD") -> Plan:
    """Round an outcome's payments to whole money. Payoffs include the rounding."""
    money = Currency.of(currency)
    payments, notices = outcome.payments, list(outcome.notices)
    totals = outcome.totals()
    if (
        isinstance(outcome, RewardOutcome)
        and outcome.game.devices
        and not outcome.game.fixed_cost.any()
    ):
        uploads = outcome.game.devices.upload_cost * (outcome.frequencies > 0)
        payments, totals["reimbursed"] = payments + uploads, float(uploads.sum())
        totals["organiser_payoff"] -= totals["reimbursed"]
        notices.append("Amounts include the cost of uploads, which is paid on top of the reward.")
    if totals.get("organiser_payoff", 0) < 0:
        notices.append("The organiser pays more than the result is worth to it.")
    amounts = _whole_amounts(outcome, payments, money)
    rounding = np.array([amount / 10**money.decimals for amount in amounts]) - payments
    payoffs = outcome.payoffs + rounding
    counts = outcome.game.counts if isinstance(outcome, ContractOutcome) else np.ones(len(amounts))
    columns = {name: np.asarray(values).tolist() for name, values in _columns(outcome).items()}
    columns |= {"name": outcome.names, "amount": amounts, "payoff": payoffs.tolist()}
    return Plan(
        game=outcome.kind,
        method=outcome.method,
        currency=money,
        outlay=ceil(
            sum(a if n == 1 else a * Fraction(n) for a, n in zip(amounts, counts, strict=True))
        ),
        totals=totals,
        nash_gap=outcome.nash_gap,
        certificate=getattr(outcome, "certificate", None),
        budget_balanced=outcome.budget_balanced,
        individually_rational=bool((payoffs >= -1e-12 * np.abs(payments)).all()),
        notices=notices,
        participants=[
            Participant(**dict(zip(columns, row, strict=True)))
            for row in zip(*columns.values(), strict=True)
        ],
        inputs=_inputs(outcome.game),
    )


def _whole_amounts(outcome: Outcome, payments: np.ndarray, money: Currency) -> list[int]:
    def minor(payment: float) -> Fraction:
        return Fraction(f"{payment:.15g}") * 10**money.decimals  # without the last bits' noise

    exact = [minor(payment) for payment in payments]
    if isinstance(outcome, RedistributionOutcome):
        pool = round(sum(amount for amount in exact if amount > 0))
        if not pool:
            return [0] * len(exact)
        got, paid = (apportion(pool, np.maximum(sign * payments, 0)) for sign in (1, -1))
        return [received - given for received, given in zip(got, paid, strict=True)]
    if isinstance(outcome, AuctionOutcome):  # down, to stay within the budget
        amounts, budget = [floor(amount) for amount in exact], floor(minor(outcome.game.budget))
        return amounts if sum(amounts) <= budget else apportion(budget, amounts)
    if isinstance(outcome, ContractOutcome) and outcome.game.smallest_payment:
        step = minor(outcome.game.smallest_payment)
        exact = [round(amount / step) * step for amount in exact]
    return [ceil(amount) for amount in exact]  # up, so that rounding makes nobody lose


def _columns(outcome: Outcome) -> dict[str, Any]:
    game, actions = outcome.game, outcome.actions()
    if isinstance(outcome, RedistributionOutcome):
        return actions | {
            "seconds_per_sample": game.cycles / outcome.frequencies,
            "joules_per_sample": game.capacitance * game.cycles * outcome.frequencies**2,
            "transfer_seconds": game.transfer_time,
            "transfer_joules": game.transfer_energy,
        }
    if isinstance(outcome, RewardOutcome):
        active = 1.0 * (outcome.frequencies > 0)
        if devices := game.devices:
            actions |= {
                "seconds_per_sample": devices.seconds_per_sample(outcome.frequencies),
                "joules_per_sample": devices.joules_per_sample(outcome.frequencies),
                "transfer_seconds": devices.transfer_seconds * active,
                "transfer_joules": devices.transfer_joules * active,
            }
        return actions | {"fraction": active}
    if isinstance(outcome, AuctionOutcome):
        return {"fraction": actions["wins"]}
    return actions | {"fraction": actions["quantity"] / (actions["quantity"].max() or 1)}


def _inputs(game: Any) -> dict[str, Any] | None:
    if not isinstance(game, RedistributionGame) or not isinstance(game.accuracy, PowerCurve):
        return None
    # JSON has no infinity, and a deadline this long never binds.
    inputs = {name: np.minimum(getattr(game, name), 1e40).tolist() for name in _GAME_FIELDS}
    return inputs | {"accuracy": asdict(game.accuracy)}
