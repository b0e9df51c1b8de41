"""The score of a model trained on any subset of the data."""

from fairdue.coalitions.folds import Split, cross_fit
from fairdue.coalitions.models import MODELS, Model, make_estimator, make_scorer
from fairdue.coalitions.plan import Parts, Plan
from fairdue.coalitions.problem import Metric, Problem, Scorer, make_problem

__all__ = [
    "MODELS",
    "Metric",
    "Model",
    "Parts",
    "Plan",
    "Problem",
    "Scorer",
    "Split",
    "cross_fit",
    "make_estimator",
    "make_problem",
    "make_scorer",
]
