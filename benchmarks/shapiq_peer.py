"""Runs in shapiq's environment: Shapley values of utility tables by each of its estimators.

Arguments: an .npy file of tables, the budgets, the seeds, and optionally the estimators to run.
Prints JSON: for each estimator and budget, the values by game and seed.
"""

import json
import sys
import warnings
from functools import partial

import numpy as np
from shapiq import approximator as peer

ESTIMATORS = {
    "permutations": peer.PermutationSamplingSV,
    "SVARM": peer.SVARM,
    "KernelSHAP": peer.KernelSHAP,
    "KernelSHAP, paired": partial(peer.KernelSHAP, pairing_trick=True),
    "LeverageSHAP": peer.LeverageSHAP,
    "kADD-SHAP 2": partial(peer.kADDSHAP, max_order=2),
    "kADD-SHAP 3, paired": partial(peer.kADDSHAP, max_order=3, pairing_trick=True),
    "PolySHAP 2": partial(peer.PolySHAP, max_order=2),
    "PolySHAP 3, paired": partial(peer.PolySHAP, max_order=3, pairing_trick=True),
    "OddSHAP": partial(peer.OddSHAP, tree_params={"n_jobs": 1}),
    "RegressionMSR": partial(peer.RegressionMSR, index="SV"),
    "RegressionMSR, unpaired": partial(peer.RegressionMSR, index="SV", pairing_trick=False),
}


def shapley(name, table, budget, seed):
    players = len(table).bit_length() - 1
    bits = 1 << np.arange(players)
    estimator = ESTIMATORS[name](n=players, random_state=seed)
    found = estimator.approximate(budget, lambda present: table[np.atleast_2d(present) @ bits])
    return [float(found[(player,)]) for player in range(players)]


def main(path, budgets, seeds, *names):
    warnings.simplefilter("ignore")
    tables, results = np.load(path), []
    for name in names or ESTIMATORS:
        for budget in json.loads(budgets):
            try:
                values = [[shapley(name, t, budget, s) for s in json.loads(seeds)] for t in tables]
            except ValueError as refusal:  # some need more evaluations than the smallest budget
                print(f"{name} at {budget}: {refusal}", file=sys.stderr)
            else:
                results.append({"estimator": name, "budget": budget, "values": values})
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
