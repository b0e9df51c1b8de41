"""Run each case in a process of its own, forked from one that has done the imports."""

import cProfile
import gc
import multiprocessing
import os
import pstats
import signal
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numba.core import event

from benchmarks.everything import meter
from benchmarks.everything.cases import AREAS, Command, Trial, area
from benchmarks.harness import FAIRDUE

_WORTH_REPEATING = 1.5  # CPU seconds, below which loading compiled kernels would show
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [f"{__package__}.{name}" for name in ("isolation", "warming", *AREAS)]
)
_importing = cache(meter.of_importing)


@dataclass(frozen=True)
class Result:
    ours: meter.Usage
    floor: meter.Usage
    imports: str | None

    @property
    def ratio(self):
        return self.ours.cpu / self.floor.cpu


def run(name, number, size, seed, timeout, profile):
    """The `Result` of an area's case, or a line that says why there is none."""
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        arguments = sender, name, number, size, seed, folder, profile
        child = _CONTEXT.Process(target=_child, args=arguments)
        child.start()
        sender.close()
        try:
            result = receiver.recv() if receiver.poll(timeout) else f"over {timeout:g} s"
        except EOFError:
            result = "crashed"
        finally:
            if child.is_alive():
                os.killpg(child.pid, signal.SIGKILL)  # with any command or server that it started
            child.join()
    if isinstance(result, Result) and result.imports:
        return replace(result, floor=_importing(result.imports).then(result.floor))
    return result


def _child(sender, name, number, size, seed, folder, profile):
    os.setpgid(0, 0)
    gc.freeze()  # or one case pays for a collection over every library that the sweep imported
    try:
        result = _measure(area(name).CASES[number], size, seed, folder, profile)
    except Exception as error:
        result = f"{type(error).__name__}: {error}"
    sender.send(result)
    signal.pause()  # the parent ends the whole group


def _measure(case, size, seed, parent, profile):
    for is_last in False, True:
        folder = Path(tempfile.mkdtemp(dir=parent))
        prepared = case.prepare(size, folder, np.random.default_rng(seed))
        with nullcontext(prepared) if isinstance(prepared, Trial) else prepared as trial:
            ours, outcome, is_settled = _attempt(trial.work, folder, profile)
            if is_settled or is_last:
                floor = meter.of_call(trial.floor, outcome)[0]
                if floor.cpu < _WORTH_REPEATING / 5:
                    floor = meter.of_call(trial.floor, outcome)[0]
                return Result(ours, floor, getattr(trial.work, "imports", None))


def _attempt(work, folder, profile):
    """The usage, the outcome, and whether one-off costs were a small part of it."""
    if isinstance(work, Command):
        usage, printed, errors = meter.of_command([*FAIRDUE, *work.words], cwd=folder)
        return usage, printed, meter.COMPILING not in errors
    profiler = cProfile.Profile(time.process_time) if profile else nullcontext()
    with event.install_recorder("numba:compile") as compiled, profiler:
        usage, outcome = meter.of_call(work)
    is_settled = usage.cpu > _WORTH_REPEATING and not compiled.buffer
    if profile and not compiled.buffer:
        pstats.Stats(profiler, stream=sys.stderr).sort_stats("cumtime").print_stats("fairdue", 25)
    return usage, outcome, is_settled
