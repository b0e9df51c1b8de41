from statistics import median_high, median_low

import numpy as np
import pytest

from fairdue.federated.counts import others_middle


@pytest.mark.parametrize("size", range(2, 9))
def test_the_others_middle_is_their_median(size):
    figures = sorted(np.random.default_rng(size).integers(1, 7, size).tolist())
    for at, own in enumerate(figures):
        others = figures[:at] + figures[at + 1 :]
        assert others_middle(figures, own) == (median_low(others), median_high(others))
