"""A federated film recommender whose devices are recruited by the reward game of Huang et al.

    python examples/recommender.py ratings.csv

The file has MovieLens's columns: userId, movieId and rating. Each user is a device, and keeps its
ratings and its taste to itself. The server holds the films' biases and factors. In each round some
devices are online, the server posts its best reward, and those who gain by it train.
"""

import argparse
from collections import Counter

import numpy as np
import polars as pl

from fairdue import InputError
from fairdue.federated import Contributions, train
from fairdue.mechanisms import make_plan, random_devices, solve
from fairdue.tables import read_table

FILMS, FACTORS, LEAST_RATINGS, ONLINE, PANEL = 200, 4, 30, 30, 60
RATE, SHRINKAGE = 0.15, 2.0


def read_users(path):
    """Each user's ratings of the most rated films, as (films, ratings)."""
    wanted = ["userId", "movieId", "rating"]
    table = read_table(path, expect=wanted, text=wanted[:2])
    ratings = table.frame.select(pl.col(table.column(name)).alias(name) for name in wanted)
    ratings = ratings.drop_nulls().with_columns(pl.col("rating").cast(pl.Float64))
    counts = ratings.group_by("movieId").len().sort("len", "movieId", descending=True)
    ratings = ratings.join(counts.head(FILMS).with_row_index("film"), "movieId")
    users = {
        f"user-{user}": (own["film"].to_numpy(), own["rating"].to_numpy())
        for (user,), own in ratings.sort("userId", "film").group_by("userId", maintain_order=True)
        if len(own) >= LEAST_RATINGS
    }
    if len(users) < ONLINE + PANEL:
        raise InputError(f"{path} needs {ONLINE + PANEL} users with {LEAST_RATINGS} ratings each.")
    return users


def fit_user(model, films, ratings):
    """A user's mean and taste, by ridge regression on the films' factors."""
    biases, factors = model[0][films], model[1][films]
    mean = (ratings - biases).mean()
    gram = factors.T @ factors + SHRINKAGE * np.eye(FACTORS)
    return mean, np.linalg.solve(gram, factors.T @ (ratings - biases - mean))


def errors(model, user, films, ratings):
    mean, taste = user
    return ratings - mean - model[0][films] - model[1][films] @ taste


def device(films, ratings):
    def update(model, random):
        user = fit_user(model, films, ratings)
        error = errors(model, user, films, ratings)
        biases, factors = model[0].copy(), model[1].copy()
        biases[films] += RATE * error
        factors[films] += RATE * np.outer(error, user[1])
        return [biases, factors], len(films)

    return update


def panel_error(model, panel):
    """The server's own panel: half of each member's ratings predict the other half."""
    missed = [
        errors(model, fit_user(model, films[::2], ratings[::2]), films[1::2], ratings[1::2])
        for films, ratings in panel
    ]
    return np.sqrt(np.mean(np.concatenate(missed) ** 2))


def main(path, rounds):
    users, random = read_users(path), np.random.default_rng(0)
    names = random.permutation(list(users)).tolist()
    panel, names = [users[name] for name in names[:PANEL]], names[PANEL:]
    model = [np.zeros(FILMS), random.normal(0, 0.1, (FILMS, FACTORS))]
    book = Contributions(lambda model: -panel_error(model, panel), evaluations=64)
    cents, seconds, joules = Counter(), 0.0, 0.0

    for round in range(rounds):
        online = random.choice(names, ONLINE, replace=False).tolist()
        samples = [len(users[name][0]) for name in online]
        devices = random_devices(ONLINE, round, samples=samples, names=online)
        equilibrium = solve(devices.game(satisfaction=15))
        recruits = [p for p in make_plan(equilibrium).participants if p.fraction]
        [model] = train(model, {p.name: device(*users[p.name]) for p in recruits}, 1, book)
        cents.update({p.name: p.amount for p in recruits})
        seconds += devices.seconds(equilibrium.frequencies).max()
        joules += devices.joules(equilibrium.frequencies).sum()

    valuation = book.valuation()
    print(
        f"{rounds} rounds recruited {len(cents)} devices, for {seconds:,.0f} s and {joules:,.0f} J."
    )
    print(f"RMSE went from {-valuation.baselines[0]:.3f} to {-valuation.scores[0]:.3f}.")
    print("The game pays for computing. Beside it, the same sum shared by contribution:")
    as_money = "{}.{:02}".format
    payments = book.payout(as_money(*divmod(cents.total(), 100))).payouts
    for payment in sorted(payments, key=lambda payment: -cents[payment.provider])[:10]:
        reward = as_money(*divmod(cents[payment.provider], 100))
        print(f"{payment.provider:>10}  reward {reward:>7}  by contribution {payment.amount:>7}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", help="a MovieLens ratings.csv")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    try:
        main(arguments.ratings, arguments.rounds)
    except InputError as error:
        parser.error(str(error))
