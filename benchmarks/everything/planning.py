"""The five incentive games."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.everything.cases import KERNELS, TABLES, Command, Trial, in_both
from fairdue import mechanisms

TITLE = "Plans"
PARTICIPANTS = {"small": 10, "usual": 500, "large": 5_000}
NOTE = "10, 500 or 5,000 participants. Python solves the game and makes the plan, in money."
FLOORS = {"listing": "read the table, sort it, and make a line of text for each participant"}

# Each game's columns, with the range of their values.
COLUMNS = {
    "reward": {"samples": (500, 900), "max_ghz": (0.4, 3)},
    "quantity": {"cost": (4, 4.2)},
    "redistribution": {"samples": (3_000, 5_000), "profit": (800, 1_200)},
    "auction": {"bid": (10, 40), "quality": (0.5, 1)},
    "contract": {"cost": (1, 3)},
}
BUDGET = 4  # for each participant
COMPILED = ("reward", "redistribution")


def _game(name, given):
    budget = BUDGET * len(given["name"])
    match name:
        case "reward":
            caps = given["max_ghz"] * 1e9
            return mechanisms.Devices(samples=given["samples"], max_frequency=caps).game()
        case "quantity":
            return mechanisms.QuantityGame(costs=given["cost"])
        case "redistribution":
            return mechanisms.RedistributionGame(
                profit=given["profit"],
                samples=given["samples"],
                levels=np.linspace(6e8, 3e9, 5),
                deadline=500,
            )
        case "auction":
            return mechanisms.AuctionGame(
                bids=given["bid"], quality=given["quality"], budget=budget
            )
    return mechanisms.ContractGame(costs=given["cost"], budget=budget)


def plan(name, size, folder, random, by_command):
    count, path = PARTICIPANTS[size], folder / "participants.csv"
    columns = {"name": [f"member {number}" for number in range(count)]}
    for column, (low, high) in COLUMNS[name].items():
        columns[column] = random.uniform(low, high, count).round(0 if column == "samples" else 2)
    pl.DataFrame(columns).write_csv(path)

    def work():
        frame = pl.read_csv(path)
        game = _game(name, {column: frame[column].to_numpy() for column in columns})
        solve = mechanisms.best_intensity if name == "redistribution" else mechanisms.solve
        return mechanisms.make_plan(solve(game), "USD")

    def floor(_):
        return [str(row) for row in pl.read_csv(path).sort(pl.nth(1)).iter_rows(named=True)]

    budget = ["--budget", BUDGET * count] if name in ("auction", "contract") else []
    command = Command(["plan", name, path, *budget], KERNELS if name in COMPILED else TABLES)
    return Trial(command if by_command else work, floor)


CASES = [
    case for name in COLUMNS for case in in_both(f"plan {name}", "listing", partial(plan, name))
]
