"""Workers, interruption and checkpoints."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from brute_force import make_data
from sklearn.tree import DecisionTreeClassifier

from fairdue import InputError, value, value_game, workers

X, y = make_data(120, 4, 2)
SAMPLED = {"evaluations": 150_000}


def interrupt_at(fraction):
    def progress(done):
        if done > fraction:
            raise KeyboardInterrupt

    return progress


def test_values_do_not_depend_on_the_number_of_threads():
    one, three = (value(X, y, jobs=jobs, **SAMPLED) for jobs in (1, 3))
    assert np.array_equal(one.values, three.values)
    assert np.array_equal(one.stderr, three.stderr)


def test_values_do_not_depend_on_the_number_of_processes(monkeypatch):
    monkeypatch.setattr(workers, "_PROCESS_START_SECONDS", 0.0)
    options = {
        "players": "providers",
        "model": DecisionTreeClassifier(max_features=1),
        "validation": (X, y),
    }
    one, two = (value(X, y, np.arange(120) % 6, jobs=jobs, **options) for jobs in (1, 2))
    assert np.array_equal(one.values, two.values)


def test_a_dask_cluster_gives_the_same_values_though_a_worker_is_killed():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        processes=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_midway(done):
            if done > 0.3 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        expected = value(X, y, jobs=1, **SAMPLED)
        result = value(X, y, scheduler=cluster.scheduler_address, progress=kill_midway, **SAMPLED)
    assert not victims
    assert np.array_equal(result.values, expected.values)


def test_an_interrupted_run_returns_what_it_has_and_resumes_to_the_same_end(tmp_path):
    checkpoint = tmp_path / "run.npz"
    partial = value(X, y, checkpoint=checkpoint, progress=interrupt_at(0.6), **SAMPLED)
    steps = []
    resumed = value(X, y, checkpoint=checkpoint, progress=steps.append, **SAMPLED)
    whole = value(X, y, **SAMPLED)
    assert partial.interrupted
    assert partial.evaluations < whole.evaluations
    assert (np.abs(partial.values - whole.values) < 6 * partial.stderr).all()
    assert steps[0] > 0.1
    assert np.array_equal(resumed.values, whole.values)


def test_an_interrupted_enumeration_returns_an_estimate():
    result = value_game(lambda present: present @ np.arange(16.0), 16, progress=interrupt_at(0.02))
    assert result.interrupted
    assert not result.exact
    assert result.values == pytest.approx(np.arange(16), abs=3)


@pytest.mark.parametrize(
    "change", [{"y": 1 - y}, {"X": X + 1e-9}, {"seed": 1}, {"method": "banzhaf"}]
)
def test_a_checkpoint_refuses_other_data_or_settings(tmp_path, change):
    options = {"X": X, "y": y, "evaluations": 500, "checkpoint": tmp_path / "run.npz"}
    value(**options)
    with pytest.raises(InputError, match="other data or settings"):
        value(**options | change)


def test_a_checkpoint_spares_a_game_its_scores_and_refuses_another_game(tmp_path):
    calls = []

    def game(present):
        calls.append(len(present))
        return np.sqrt(present @ np.arange(9.0))

    options = {"players": 9, "checkpoint": tmp_path / "run.npz"}
    first = value_game(game, **options)
    calls.clear()
    again = value_game(game, **options)
    assert sum(calls) <= 4
    assert again.evaluations == first.evaluations
    assert np.array_equal(again.values, first.values)
    with pytest.raises(InputError, match="another game"):
        value_game(lambda present: 2 * game(present), **options)


def test_another_kind_of_file_is_not_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("keep me")
    with pytest.raises(InputError, match="not a fairdue checkpoint"):
        value(X, y, checkpoint=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "keep me"


def value_saved_case(checkpoint, **options):
    features = np.arange(120.0).reshape(40, 3) ** 2 % 17
    return value(features, features[:, 0] > 8, checkpoint=checkpoint, **options)


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    checkpoint = shutil.copy(Path(__file__).with_name("saved_checkpoint.npz"), tmp_path)
    with np.load(checkpoint) as saved:
        done = saved["SubsetSampler.evaluations"]
        values = saved["SubsetSampler.values"].mean(axis=0) / saved["SubsetSampler.weight"]
    assert value_saved_case(checkpoint, evaluations=6_000).values == pytest.approx(values)
    assert value_saved_case(checkpoint, evaluations=12_000).evaluations > done
