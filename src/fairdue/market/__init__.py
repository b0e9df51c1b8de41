"""Value rows without their labels, and post prices for them as they arrive."""

from typing import TYPE_CHECKING, Any

from fairdue.market.campaign import POLICIES, Campaign
from fairdue.market.gaussian import GaussianProcessEntropy
from fairdue.market.linear import LinearEntropy
from fairdue.market.policy import NO_OFFER, Arrival, Policy, Terms
from fairdue.market.quote import Quote
from fairdue.market.reserves import Reserves
from fairdue.market.shares import entropy_game, entropy_values
from fairdue.market.valuer import Valuer

if TYPE_CHECKING:
    from fairdue.market.dropout import DropoutEntropy as DropoutEntropy

__all__ = [
    "NO_OFFER",
    "POLICIES",
    "Arrival",
    "Campaign",
    "GaussianProcessEntropy",
    "LinearEntropy",
    "Policy",
    "Quote",
    "Reserves",
    "Terms",
    "Valuer",
    "entropy_game",
    "entropy_values",
]


def __getattr__(name: str) -> Any:
    if name != "DropoutEntropy":  # it needs PyTorch, so it loads on use
        raise AttributeError(f"module 'fairdue.market' has no attribute {name!r}")
    from fairdue.market.dropout import DropoutEntropy

    return DropoutEntropy
