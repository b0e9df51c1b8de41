"""Notice a client that scales its step up, which earns more for as long as a longer step helps.

More local epochs look the same, so such a client's pay is held for review and never cut.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from fairdue.federated.counts import others_middle

if TYPE_CHECKING:
    from fairdue.federated.rounds import Round

_SUSPECT = 2.0


def strides(lengths: Mapping[str, float], samples: Mapping[str, float]) -> dict[str, float]:
    """Each step's length over the others' median. More rows than theirs excuse a longer one."""
    if len(lengths) < 3:
        return {}
    found, steps, sizes = {}, sorted(lengths.values()), sorted(samples[name] for name in lengths)
    for name, length in lengths.items():
        usual, rows = others_middle(steps, length)[1], others_middle(sizes, samples[name])[1]
        found[name] = length / usual / max(1.0, samples[name] / rows) if usual else 1.0
    return found


def suspects(rounds: Sequence["Round"]) -> dict[str, float]:
    """Those whose mean stride is long. A round counts by what it earned them, since an honest
    client unlike the others also takes long steps once the model has converged."""
    sums: dict[str, tuple[float, float]] = {}
    for round in rounds:
        weight = round.weight
        for name, stride in round.strides.items():
            if (earned := weight * round.values[name]) > 0:
                total, scale = sums.get(name, (0.0, 0.0))
                sums[name] = total + earned * stride, scale + earned
    return {
        name: total / scale for name, (total, scale) in sums.items() if total > _SUSPECT * scale
    }
