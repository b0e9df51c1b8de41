"""Value rows without their labels, and post prices for them as they arrive."""

from fairdue.market.campaign import POLICIES, Campaign
from fairdue.market.linear import LinearEntropy
from fairdue.market.policy import NO_OFFER, Arrival, Policy, Terms
from fairdue.market.quote import Quote
from fairdue.market.valuer import Valuer

__all__ = [
    "NO_OFFER",
    "POLICIES",
    "Arrival",
    "Campaign",
    "LinearEntropy",
    "Policy",
    "Quote",
    "Terms",
    "Valuer",
]
