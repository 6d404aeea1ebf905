"""Whether the 27 metrics predict passing: ridge logistic regression, against a constant guess."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from classmill.report.blocks import Row
from classmill.scoring.intervals import Estimate, difference
from classmill.store.schema import METRICS

FEWEST_PROBLEMS, FEWEST_OF_A_KIND, FOLDS = 30, 5, 5
_PENALTY = 10.0  # the metrics are many, and much alike
_NEWTON_STEPS = 25


class Prediction(NamedTuple):
    """Mean squared errors on the problems that were held out."""

    problems: int
    model: float
    constant: float
    gain: Estimate


def _predicted(known: np.ndarray, rates: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    mean, spread = known.mean(axis=0), np.maximum(known.std(axis=0), 1e-6)
    # A metric that never varies among the known problems says nothing of the others.
    scaled = (np.where(spread > 1e-6, (part - mean) / spread, 0) for part in (known, held_out))
    features, others = (np.column_stack([np.ones(len(part)), part]) for part in scaled)
    penalty, weights = np.diag([1e-3] + [_PENALTY] * known.shape[1]), np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = expit(features @ weights)
        curvature = features.T * (chances * (1 - chances)) @ features + penalty
        weights -= np.linalg.solve(curvature, features.T @ (chances - rates) + penalty @ weights)
    return np.asarray(expit(others @ weights))


def cross_validate(problems: Sequence[Row]) -> Prediction | None:
    """A row is a problem, so none is on both sides of a fold. None with too little data."""
    rows = [row for row in problems if row[METRICS[0].name] is not None]
    rates = np.array([row["rate"] for row in rows])
    if len(rows) < FEWEST_PROBLEMS or min((rates > 0).sum(), (rates < 1).sum()) < FEWEST_OF_A_KIND:
        return None
    features = np.log1p(np.array([[row[one.name] for one in METRICS] for row in rows], float))
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    model, constant = np.empty(len(rows)), np.empty(len(rows))
    for is_held in (folds == fold for fold in range(FOLDS)):
        model[is_held] = _predicted(features[~is_held], rates[~is_held], features[is_held])
        constant[is_held] = rates[~is_held].mean()
    ours, theirs = (model - rates) ** 2, (constant - rates) ** 2
    gain = difference(theirs - ours, [row.get("repository_name") for row in rows], most=None)
    return Prediction(len(rows), float(ours.mean()), float(theirs.mean()), gain)
