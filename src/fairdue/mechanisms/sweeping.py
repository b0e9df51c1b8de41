"""A game solved at several values of one parameter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fairdue.errors import InputError
from fairdue.mechanisms.outcome import Outcome


@dataclass(frozen=True)
class Sweep:
    """Each point has a `value`, and either the outcome's figures or an `error`."""

    parameter: str
    points: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {"parameter": self.parameter, "points": self.points}


def sweep(parameter: str, values: Iterable[float], solve_at: Callable[[float], Outcome]) -> Sweep:
    points: list[dict[str, Any]] = []
    for value in map(float, values):
        try:
            outcome = solve_at(value)
        except InputError as error:
            points.append({"value": value, "error": str(error)})
            continue
        figures = outcome.totals() | {"least_payoff": float(outcome.payoffs.min())}
        figures.pop(parameter, None)
        points.append(
            {
                "value": value,
                "figures": figures,
                "nash_gap": outcome.nash_gap,
                "individually_rational": outcome.individually_rational,
            }
        )
    if all("error" in point for point in points):
        raise InputError(f"No point of the sweep could be solved. {points[0]['error']}")
    return Sweep(parameter, points)
