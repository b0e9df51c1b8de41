"""One entry point for every game."""

import inspect
from typing import Any, overload

from fairdue.errors import InputError, check_choice
from fairdue.mechanisms import auction, contract
from fairdue.mechanisms.outcome import Outcome
from fairdue.mechanisms.quantity import methods as quantity
from fairdue.mechanisms.quantity.game import QuantityGame, QuantityOutcome
from fairdue.mechanisms.redistribution import methods as redistribution
from fairdue.mechanisms.redistribution.game import RedistributionGame, RedistributionOutcome
from fairdue.mechanisms.reward import methods as reward
from fairdue.mechanisms.reward.game import RewardGame, RewardOutcome

_METHODS: dict[type, dict[str, Any]] = {
    RewardGame: reward.METHODS,
    QuantityGame: quantity.METHODS,
    RedistributionGame: redistribution.METHODS,
    auction.AuctionGame: auction.METHODS,
    contract.ContractGame: contract.METHODS,
}


@overload
def solve(game: RewardGame, method: str | None = None, **options: Any) -> RewardOutcome: ...
@overload
def solve(game: QuantityGame, method: str | None = None, **options: Any) -> QuantityOutcome: ...
@overload
def solve(
    game: RedistributionGame, method: str | None = None, **options: Any
) -> RedistributionOutcome: ...
@overload
def solve(game: Any, method: str | None = None, **options: Any) -> Outcome: ...
def solve(game: Any, method: str | None = None, **options: Any) -> Outcome:
    """Solve a game. The equilibrium is returned even when someone loses by it.

    Raises `NoEquilibriumError` if there is none, or if the method does not converge.
    """
    methods = next((found for kind, found in _METHODS.items() if isinstance(game, kind)), None)
    if methods is None:
        kinds = ", ".join(kind.__name__ for kind in _METHODS)
        raise InputError(f"Cannot solve a {type(game).__name__}. Give one of: {kinds}.")
    method = next(iter(methods)) if method is None else method
    check_choice("method", method, methods)
    if options:
        known = list(inspect.signature(methods[method]).parameters)[1:]
        if unknown := sorted(options.keys() - known):
            raise InputError(
                f"The method {method} has no option {unknown[0]!r}. "
                f"It takes {', '.join(known) or 'none'}."
            )
    return methods[method](game, **options)
