"""How far a share could move with other validation rows and other samples."""

import numpy as np

from fairdue.arrays import Floats

_NORMAL = 1.96
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # from 1 degree up


def share_intervals(values: Floats, stderr: Floats, replicates: Floats) -> tuple[Floats, Floats]:
    """95% intervals for the shares of the positive values, by the delta method.

    Each row of `replicates` has the values that one disjoint part of the validation rows gave.
    Their spread holds sampling error too, so the wider of the two margins is the margin.
    """
    earns = values > 0
    total = values[earns].sum()
    shares = values / total
    variance = np.where(earns, stderr**2, 0.0)
    margin = _NORMAL * np.sqrt(
        (1 - shares * earns) ** 2 * stderr**2 + shares**2 * (variance.sum() - variance).clip(0)
    )
    if (parts := len(replicates)) > 1:
        residuals = replicates - np.outer(replicates[:, earns].sum(axis=1), shares)
        student = _STUDENT[min(parts - 2, len(_STUDENT) - 1)]
        margin = np.maximum(margin, student * residuals.std(axis=0, ddof=1) / np.sqrt(parts))
    return (shares - margin / total).clip(0, 1), (shares + margin / total).clip(0, 1)
