"""pyDVL's side of `rows_speed` and `providers_speed`. It runs in pyDVL's own environment.

Arguments: a data file, and a JSON list of jobs. It prints a JSON list of results.
"""

import json
import sys
import time

import numpy as np
from pydvl import valuation as dvl
from pydvl.utils import CachedFuncConfig, InMemoryCacheBackend
from pydvl.valuation.types import Sample
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

MODELS = {
    "logistic": lambda X: LogisticRegression(),
    "converged": lambda X: LogisticRegression(solver="newton-cholesky", tol=1e-10),
    "ridge": lambda X: RidgeClassifier(),
    "naive-bayes": lambda X: GaussianNB(),
    "svm": lambda X: SVC(gamma=1 / (X.shape[1] * X.var())),
    "pipeline": lambda X: make_pipeline(RidgeClassifier()),
}


def stratified(exponent):
    return lambda seed: dvl.StratifiedSampler(
        dvl.PowerLawSampleSize(exponent),
        dvl.RandomSizeIteration,
        batch_size=50,
        index_iteration=dvl.SequentialIndexIteration,
        seed=seed,
    )


SAMPLERS = {
    "exact": lambda seed: dvl.DeterministicUniformSampler(batch_size=512),
    "permutations": lambda seed: dvl.PermutationSampler(seed=seed),
    "sizes^-1": stratified(-1),
    "sizes^-1.5": stratified(-1.5),
    "uniform": lambda seed: dvl.UniformSampler(batch_size=50, seed=seed),
}


class SortingUtility(dvl.ModelUtility):
    """pyDVL's cache tells a coalition's orders apart. With this repair it fits each just once."""

    def __call__(self, sample):
        return super().__call__(Sample(None, np.sort(sample.subset)))


def make_utility(data, job):
    """Fairdue's utility: the gain over guessing, or zero. A fit to one class gains nothing."""
    judged = dvl.Dataset(data["X_validation"], data["y_validation"])
    score = get_scorer(job["metric"])
    majority = np.bincount(data["y_validation"]).max() / len(data["y_validation"])
    guess = 0.5 if job["metric"] == "roc_auc" else majority
    scorer = dvl.SupervisedScorer(lambda *given: max(score(*given) - guess, 0), judged, default=0)
    return (SortingUtility if job.get("repaired") else dvl.ModelUtility)(
        MODELS[job["model"]](data["X"]),
        scorer,
        show_warnings=False,
        clone_before_fit=False,
        cache_backend=InMemoryCacheBackend() if job.get("cache") else None,
        cached_func_options=CachedFuncConfig(time_threshold=0),  # by default it skips quick fits
    )


def run(data, job):
    utility, name = make_utility(data, job), job["sampler"]
    rows = dvl.Dataset(data["X"], data["y"])
    stop = dvl.MaxUpdates(job.get("updates", 10**9))
    if name == "exact":
        rows = dvl.GroupedDataset(data["X"], data["y"], data["providers"])
    if name == "reuse":
        method = dvl.MSRBanzhafValuation(utility, stop, seed=0, show_warnings=False)
    else:
        kind = dvl.BanzhafValuation if name == "uniform" else dvl.ShapleyValuation
        sampler = SAMPLERS[name](job.get("seed", 0))
        stop = stop if name == "exact" else dvl.MinUpdates(job["updates"])
        method = kind(utility, sampler, stop, show_warnings=False)
    probe = make_utility(data, job).with_dataset(rows)  # which also warms the imports
    probes = [probe(Sample(None, np.arange(size))) for size in job["probes"]]
    start = time.process_time()
    result = method.fit(rows).result
    seconds = time.process_time() - start
    order = np.argsort(result.indices)
    passes = result.counts.mean()
    if name == "reuse":
        passes = method.sampler.n_samples
    values = np.nan_to_num(result.values[order]).tolist()
    return {"seconds": seconds, "passes": float(passes), "values": values, "probes": probes}


if __name__ == "__main__":
    arrays = dict(np.load(sys.argv[1]))
    print(json.dumps([run(arrays, job) for job in json.loads(sys.argv[2])]))
