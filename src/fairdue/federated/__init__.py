"""What each federated client contributed. The Flower strategy is in `fairdue.federated.flower`."""

from fairdue.federated.contributions import Contributions
from fairdue.federated.network import Network
from fairdue.federated.rounds import Round
from fairdue.federated.training import LocalData, train

__all__ = ["Contributions", "LocalData", "Network", "Round", "train"]
