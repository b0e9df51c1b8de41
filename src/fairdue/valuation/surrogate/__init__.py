"""Semivalues of up to 128 players from few evaluations, through a fitted model of the game."""

from fairdue.valuation.surrogate.estimator import surrogate_semivalue

__all__ = ["surrogate_semivalue"]
