"""Give a valuation its workers, its progress report and its checkpoint."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from threadpoolctl import threadpool_limits

from fairdue.checkpoints import Checkpoint
from fairdue.errors import InputError
from fairdue.valuation import Progress, Run, Settings
from fairdue.valuation.run import Workers
from fairdue.valuation.settings import check_whole
from fairdue.workers import DaskWorkers, LocalWorkers, available_cores


@contextmanager
def open_run(
    settings: Settings,
    data: object = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Iterator[Run]:
    """A checkpoint is tied to `data` and the settings, but a resumed run may stop elsewhere."""
    import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it is limited too)

    if jobs is not None:
        check_whole("jobs", jobs, 1)
        if scheduler is not None:
            raise InputError(
                "A Dask cluster has its own workers. Give jobs or a scheduler, not both."
            )
    restored = save = None
    if checkpoint is not None:
        answer = replace(settings, evaluations=None, seconds=None, precision=None)
        file = Checkpoint(Path(checkpoint), (answer, data))
        restored, save = file.load(), file.save
    with ExitStack() as stack:
        # BLAS rounds differently on more threads, and the workers already fill the cores.
        stack.enter_context(threadpool_limits(1))
        workers: Workers | None = None
        if scheduler is not None:
            workers = stack.enter_context(closing(DaskWorkers(scheduler)))
        elif (cores := jobs or available_cores()) > 1:
            workers = stack.enter_context(closing(LocalWorkers(cores)))
        yield Run(workers, progress, restored, save)
