"""Payouts, audits and purchases."""

from functools import partial

import fairdue
from benchmarks.everything import floors, inputs, meter
from benchmarks.everything.cases import (
    AWKWARD,
    KERNELS,
    REPORTS,
    SIZES,
    Case,
    Command,
    Trial,
    in_both,
    options,
)
from benchmarks.everything.inputs import ROLES
from benchmarks.harness import FAIRDUE
from fairdue.payouts import audit

TITLE = "Paying"
EVALUATIONS = 20_000
NOTE = f"Sampling stops at {EVALUATIONS:,} evaluations, except by default."
FLOORS = {"scoring": floors.SCORING}
TERMS = ROLES | {"amount": "10000"}


def payout(size, folder, random, by_command, **limit):
    table = inputs.table(size, folder, random)
    work = partial(fairdue.payout, table.path, **TERMS, **limit)
    if by_command:
        work = Command(
            ["payout", table.path, "--json", *options(**TERMS, **limit, out="o")], REPORTS
        )
    return Trial(work, lambda paid: floors.scoring(table, floors.evaluations(paid)))


def auditing(size, folder, random, by_command):
    table, out = inputs.table(size, folder, random), folder / "paid"
    terms = options(**TERMS, evaluations=EVALUATIONS, out=out)
    meter.of_command([*FAIRDUE, "payout", table.path, *terms])
    work = Command(["audit", out], KERNELS) if by_command else partial(audit, out)
    return Trial(work, lambda _: floors.scoring(table, EVALUATIONS))


def select(size, folder, random, by_command):
    table, terms = inputs.table(size, folder, random), ROLES | {"evaluations": EVALUATIONS}
    work = partial(fairdue.select, table.path, **terms)
    if by_command:
        work = Command(["select", table.path, *options(**terms, out="o")], REPORTS)
    return Trial(work, lambda _: floors.scoring(table, EVALUATIONS))


CASES = [
    *in_both(
        "payout",
        "scoring",
        partial(payout, evaluations=EVALUATIONS),
        awkward=AWKWARD,
        command_sizes=SIZES + AWKWARD[:1],
    ),
    Case("payout, defaults", "command", "scoring", partial(payout, by_command=True)),
    *in_both("audit", "scoring", auditing),
    *in_both("select", "scoring", select, awkward=AWKWARD),
]
