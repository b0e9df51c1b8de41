"""Check that the data is worth anything, and then value it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairdue.api import value_inputs
from fairdue.arrays import Ints
from fairdue.coalitions import Plan, Split, cross_fit, make_problem, make_scorer
from fairdue.errors import InputError
from fairdue.inputs import Inputs
from fairdue.payouts.corroboration import auc_noise, evenly_spaced
from fairdue.payouts.screening import Screened
from fairdue.valuation import Run, Settings, Valuation, value_data
from fairdue.valuation.data import uninformed_score

WITHOUT_VALIDATION = ("oob", "entropy")
_CLEAR = 2.0  # deviations
_CLEAR_ACROSS_FOLDS = 3.0  # folds train on each other's rows, so their luck goes together
_TRIAL_ROWS = 100_000  # a gain that needs more is too small for the validation rows to show


def value_lots(screened: Screened, settings: Settings, run: Run) -> Valuation:
    """The value of each lot, with a row of `by_split` for each part of the validation rows."""
    inputs = screened.inputs
    if inputs.validation is None:
        splits = parts = cross_fit(
            inputs.X,
            inputs.y,
            classes=inputs.classes,
            providers=inputs.providers,
            groups=inputs.groups,
            judges=screened.judges,
            seed=settings.seed,
        )
    else:
        splits = inputs.splits(settings.seed)
        parts = parts_of(splits[0], inputs.classes, settings.seed)
    check_better_than_guessing(inputs, splits, parts, settings)
    if settings.method in WITHOUT_VALIDATION:
        valuation = value_inputs(replace(inputs, notices=()), settings, run)
        notice = (
            f"The method {settings.method!r} does not measure a gain over guessing, so it pays "
            "for useless rows too, and its intervals leave out the luck of validation rows."
        )
        return _noting(replace(valuation, by_split=np.empty((0, 0))), notice)

    def valued(splits: Sequence[Split], settings: Settings, run: Run) -> Valuation:
        valuation = value_data(
            inputs.X,
            inputs.y,
            splits,
            classes=inputs.classes,
            providers=inputs.providers,
            labels=inputs.labels,
            settings=settings,
            run=run,
        )
        if valuation.interrupted:
            raise KeyboardInterrupt
        return valuation

    valuation = valued(splits, settings, run)
    if parts is splits:
        return _levelled(valuation, splits, screened.holdings.lots)
    if not parts:
        return _noting(
            valuation,
            "The validation table is too small to divide, so the intervals leave out the luck of "
            "its rows, and the shares are far less certain than they look.",
        )
    return replace(valuation, by_split=valued(parts, settings, run.aside()).by_split)


def _levelled(valuation: Valuation, splits: Sequence[Split], lots: Ints) -> Valuation:
    """A lot earns less in a fold where fewer of its rows train. That is design, not luck."""
    training = np.array([np.bincount(lots[s.train], minlength=lots.max() + 1) for s in splits])
    expected = valuation.values * training / training.mean(axis=0)
    return replace(valuation, by_split=valuation.by_split - expected + valuation.values)


def _noting(valuation: Valuation, notice: str) -> Valuation:
    return replace(valuation, notices=(*valuation.notices, notice))


def parts_of(whole: Split, classes: int, seed: int) -> list[Split]:
    """The same training rows, judged by disjoint parts of a validation table, if it has enough."""
    try:
        folds = cross_fit(whole.X_validation, whole.y_validation, classes=classes, seed=seed)
    except InputError:
        return []
    return [Split(whole.train, fold.X_validation, fold.y_validation) for fold in folds]


def check_better_than_guessing(
    inputs: Inputs, splits: Sequence[Split], parts: Sequence[Split], settings: Settings
) -> None:
    """Done before valuing, since sampling would spend all its patience on a game of noise."""
    is_auc = inputs.classes and settings.metric in (None, "roc_auc") and settings.baseline is None
    if parts and not is_auc:  # the luck of other metrics shows only in their spread
        splits = parts
    everyone, scores, baselines = Plan.of_masks(np.ones((1, 1), np.bool_)), [], []
    for split in splits:
        rows = evenly_spaced(split.train, _TRIAL_ROWS)
        problem = make_problem(
            inputs.X[rows],
            inputs.y[rows],
            replace(split, train=np.arange(len(rows))),
            classes=inputs.classes,
            owners=np.zeros(len(rows), np.int64),
            metric=settings.metric,
            seed=settings.seed,
            labels=inputs.labels,
        )
        scores.append(make_scorer(settings.model, problem).scores(everyone)[0])
        given = settings.baseline
        baselines.append(uninformed_score(problem) if given is None else given)
    check_gain(scores, baselines, [s.y_validation for s in splits] if is_auc else None)


def check_gain(scores: Any, baselines: Any, judged: Sequence[Ints] | None = None) -> None:
    """Refuse scores, one a split, that luck explains. For ROC AUC, give each split's classes."""
    gains, margin = np.subtract(scores, baselines), 0.0
    if judged is not None:
        clear = _CLEAR if len(judged) == 1 else _CLEAR_ACROSS_FOLDS
        margin = clear * math.hypot(*map(auc_noise, judged)) / len(judged)
    elif len(gains) > 1:
        margin = _CLEAR * gains.std(ddof=1) / math.sqrt(len(gains))
    if not gains.mean() > margin:
        raise InputError(
            f"With everyone's data the model scores {np.mean(scores):.3f}, which is not clearly "
            f"better than guessing ({np.mean(baselines):.3f}). There is nothing to divide by "
            "merit, so nothing is paid. Check the target, add data, or try another model."
        )
