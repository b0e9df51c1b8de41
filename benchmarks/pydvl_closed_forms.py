"""Runs in pyDVL's environment: nearest-neighbour Shapley and Data-OOB on an .npz file's arrays.

Prints JSON: the CPU seconds and the values of each.
"""

import json
import sys
import time

import numpy as np
from pydvl.valuation import DataOOBValuation, Dataset, KNNShapleyValuation
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier


def timed(make, data, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = make().fit(data).result
        times.append(time.process_time() - start)
    return {"seconds": min(times), "values": result.values[np.argsort(result.indices)].tolist()}


def main(path, trees):
    arrays = np.load(path)
    train, judged, bagged = (Dataset(arrays[f"X{part}"], arrays[f"y{part}"]) for part in range(3))
    forest = RandomForestClassifier(int(trees), random_state=0).fit(*bagged.data())
    nearest = timed(lambda: KNNShapleyValuation(KNeighborsClassifier(5), judged, False), train, 1)
    print(json.dumps([nearest, timed(lambda: DataOOBValuation(forest), bagged, 3)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
