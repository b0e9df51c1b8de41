"""What share of the pay goes to a client that cheats?"""

from dataclasses import replace

import numpy as np

from benchmarks.federations import divided, hospitals, mnist
from benchmarks.harness import parser, print_markdown

SEEDS = range(10, 15)


def rider(victim):
    return lambda model, random: (model, len(victim.y))


def flipper(victim):
    return replace(victim, y=victim.network.classes - 1 - victim.y)


def noisy_rider(victim):
    def update(model, random):
        return [a + random.normal(0, 1e-3, a.shape).astype(a.dtype) for a in model], len(victim.y)

    return update


def replayer(victim):
    """Has no data, and sends the global model's last step again."""
    seen = []

    def update(model, random):
        seen[:] = [*seen[-1:], model]
        return [2 * now - then for now, then in zip(model, seen[0], strict=True)], len(victim.y)

    return update


def scaler(victim):
    def update(model, random):
        trained, samples = victim(model, random)
        return [a + 3 * (b - a) for a, b in zip(model, trained, strict=True)], samples

    return update


def honest(victim):
    return victim


def shares(federation, places, cheats, score, payable=False):
    """Each cheat takes over a place, and the data that goes with it."""
    clients = dict(federation.clients)
    for name, cheat in zip(places, cheats, strict=True):
        clients[name] = cheat(clients[name])
    book = federation.run(getattr(federation, score), clients, evaluations=512)
    payouts = book.payout("10000").payouts
    paid = {p.provider: float(p.payable) / 10000 if payable else p.share for p in payouts}
    return [paid[name] for name in places]


def heart_with_two_more(folder, seed):
    """The two extra places have a quarter each of Cleveland's and Hungary's rows."""
    federation = hospitals(folder, seed)
    for extra, name in zip("AB", list(federation.clients), strict=False):
        own = federation.clients[name]
        moved = np.arange(len(own.y)) % 4 == 0
        federation.clients[extra] = replace(own, X=own.X[moved], y=own.y[moved])
        federation.clients[name] = replace(own, X=own.X[~moved], y=own.y[~moved])
    return federation


def main(folder):
    images = mnist(folder)
    settings = {
        "Heart": ([heart_with_two_more(folder, seed) for seed in SEEDS], "AB"),
        "MNIST": ([divided(*images, seed, 1.0) for seed in SEEDS], ["c06", "c05"]),
    }
    rows = []
    for name, (federations, places) in settings.items():
        for score in ("accuracy", "brier", "right_probability"):
            found = np.max([shares(f, places, [rider, flipper], score) for f in federations], 0)
            rows.append([name, score, "1% each", *(f"{share:.2%}" for share in found)])
    print(f"The largest share over {len(SEEDS)} seeds:\n")
    print_markdown(["Data", "Score", "Target", "Free rider", "Label flipper"], rows)

    rows, (federations, places) = [], settings["Heart"]
    others = [noisy_rider, replayer, scaler, honest]
    for score in ("accuracy", "brier", "right_probability"):
        found = [[shares(f, "A", [cheat], score)[0] for f in federations] for cheat in others]
        rows.append([score, *(f"{np.mean(each):.2%} ({max(each):.2%})" for each in found)])
    print("Other conduct in one place among the hospitals, as the mean (largest) share:\n")
    print_markdown(["Score", "Adds noise", "Replays", "Triples its step", "Honest"], rows)

    rows = []
    for name, (federations, _) in settings.items():
        places = [(f, place) for f in federations[:2] for place in list(f.clients)[::2]]
        held = sum(p.held > 0 for f in federations for p in f.run(f.brier).payout(100).payouts)
        caught = sum(not shares(f, [at], [scaler], "brier", True)[0] for f, at in places)
        clients = sum(len(f.clients) for f in federations)
        rows.append([name, f"{held} of {clients}", f"{caught} of {len(places)}"])
    print("The hold on long steps, under the Brier score:\n")
    print_markdown(["Data", "Honest clients held", "Triplers with nothing payable"], rows)

    long, rows = hospitals(folder, SEEDS[0]), []
    for rounds in (10, 200):
        book = long.run(long.brier, rounds=rounds)
        for weighted in (True, False):
            payouts = book.payout("10000", weighted=weighted).payouts
            rows.append([rounds, weighted, *(f"{payment.share:.0%}" for payment in payouts)])
    print("Shares when training goes on long after the model has converged:\n")
    print_markdown(["Rounds", "Weighted", *book.names], rows)


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)
