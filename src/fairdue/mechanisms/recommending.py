"""Outcomes that can be recommended: nobody loses money by them."""

from dataclasses import replace
from typing import Any

from fairdue.errors import InputError
from fairdue.mechanisms.outcome import Outcome
from fairdue.mechanisms.redistribution.game import RedistributionGame, RedistributionOutcome
from fairdue.mechanisms.redistribution.intensity import rank_intensities
from fairdue.mechanisms.solving import solve

_NAMED = 10


def best_intensity(
    game: RedistributionGame, method: str | None = None, *, margin: float = 0.0, **options: Any
) -> RedistributionOutcome:
    """Solve at the intensity with the highest welfare at which everyone keeps `margin` or more.

    The intensity is `outcome.game.intensity`. Candidates are ranked by an exact solver; if
    `method` leaves a loser at the best, a few others are tried, down to the weakest.
    """
    ranked = rank_intensities(game, margin)
    outcome = None
    for intensity in dict.fromkeys(
        [*ranked[:1], *ranked[len(ranked) // 2 :][:1], min(ranked, default=0.0)]
    ):
        outcome = solve(game.with_intensity(intensity), method, **options)
        if outcome.payoffs.min() >= margin:
            return outcome
    assert outcome is not None
    raise InputError(
        f"No intensity was found at which everyone gains under the method {outcome.method}. At "
        f"{outcome.game.intensity:g}, {describe_losses(outcome, margin)}. Leave them out, lower "
        "the least fraction or use another method."
    )


def recommend(
    game: Any, method: str | None = None, *, margin: float = 0.0, **options: Any
) -> Outcome:
    """Like `solve`; but if someone would lose, say who, and give the best setting with no loser."""
    outcome = solve(game, method, **options)
    if not isinstance(game, RedistributionGame) or outcome.payoffs.min() >= margin:
        return outcome
    safe = best_intensity(game, method, margin=margin, **options)
    notice = (
        f"At the intensity {game.intensity:g}, {describe_losses(outcome, margin)}. This plan uses "
        f"{safe.game.intensity:g} instead, the best found at which nobody loses."
    )
    return replace(safe, notices=(notice, *safe.notices))


def describe_losses(outcome: Outcome, margin: float = 0.0) -> str:
    worst = [i for i in outcome.payoffs.argsort() if outcome.payoffs[i] < margin]
    named = [
        f"{outcome.game.roster.name(i)} would "
        + (f"lose {-outcome.payoffs[i]:.6g}" if outcome.payoffs[i] < 0 else "gain nothing")
        for i in worst[:_NAMED]
    ]
    more = f" and {len(worst) - _NAMED} more would not gain" if len(worst) > _NAMED else ""
    return ", ".join(named) + more
