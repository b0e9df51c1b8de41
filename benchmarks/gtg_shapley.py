"""GTG-Shapley's estimator for one round (Liu, Chen, Yu, Liu and Cui, 2022), as a baseline.

Guided: each client leads a permutation in turn, and the rest follow at random. Truncated: once a
prefix scores within `tolerance` of everyone, the remaining clients add nothing.
"""

import numpy as np

_IDLE_PERMUTATIONS = 200  # in a row that need no new score: more of them would tell nothing


def gtg_shapley(utility, clients, evaluations, tolerance, seed):
    """`utility` takes a coalition as a bit mask. Only distinct coalitions count as evaluations."""
    random, everyone = np.random.default_rng(seed), 2**clients - 1
    known = {coalition: utility(coalition) for coalition in (0, everyone)}
    totals, done, idle = np.zeros(clients), 0, 0
    while idle < _IDLE_PERMUTATIONS:
        leader, before = done % clients, len(known)
        order = [leader, *random.permutation(np.delete(np.arange(clients), leader)).tolist()]
        gains, prefix = np.zeros(clients), 0
        for client in order:
            if abs(known[everyone] - known[prefix]) < tolerance:
                break
            longer = prefix | 1 << client
            if longer not in known:
                if len(known) == evaluations:
                    return totals / max(done, 1)
                known[longer] = utility(longer)
            gains[client], prefix = known[longer] - known[prefix], longer
        totals, done = totals + gains, done + 1
        idle = idle + 1 if len(known) == before else 0
    return totals / done
