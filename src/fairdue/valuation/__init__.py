"""What each player adds to a game: exactly where that is affordable, and otherwise by sampling."""

from fairdue.valuation.data import value_data
from fairdue.valuation.function import value_function
from fairdue.valuation.result import Valuation
from fairdue.valuation.run import Progress, Run
from fairdue.valuation.settings import Settings

__all__ = ["Progress", "Run", "Settings", "Valuation", "value_data", "value_function"]
