"""Did the dialogue help? Scores of each group's median answer against the truth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bsync.analysis import intervals
from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.panel import Panel

FLOOR = 1e-6

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]


def median_answer(x: np.ndarray) -> np.ndarray:
    """Each category's median over agents [..., agent, category], scaled to sum to 1.

    When no label has half the votes every median is 0, and the mean stands in.
    """
    median = np.median(x, axis=-2)
    median = np.where(median.any(axis=-1, keepdims=True), median, x.mean(axis=-2))
    return median / median.sum(axis=-1, keepdims=True)


def log_loss(answer: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """In nats. `truth` is one-hot. The floor keeps one confident miss from making it infinite."""
    return 0 - np.log(np.maximum((answer * truth).sum(axis=-1), FLOOR))


def brier(answer: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Summed over categories. Of two, only one counts: that is the usual (p − outcome)²."""
    return ((answer - truth) ** 2).sum(axis=-1) / (2 if answer.shape[-1] == 2 else 1)


RULES: dict[str, Rule] = {"log_loss": log_loss, "brier": brier}


def scores(panel: Panel, arm: str, truth: pd.Series) -> dict[str, np.ndarray]:
    """By rule, [rep, (first, last)]. `truth` gives each repetition's true category."""
    codes = truth.reindex(panel.reps).fillna(-1).to_numpy(int)
    size = len(panel.categories)
    one_hot = np.vstack([np.eye(size), np.full(size, np.nan)])[codes, None]
    answers = np.full((len(codes), 2, size), np.nan)
    for block in panel.blocks[arm]:
        answers[block.reps] = median_answer(block.x[:, [0, -1]])
    return {name: rule(answers, one_hot) for name, rule in RULES.items()}


def _judged(change: Estimate) -> Estimate:
    """Never `equivalent`: what loss of accuracy is negligible depends on the application."""
    if change.estimate is None:
        verdict = "undefined"
    elif change.high is not None and change.high < -intervals.EXCLUDES_BY:
        verdict = "lower"
    elif change.low is not None and change.low > intervals.EXCLUDES_BY:
        verdict = "higher"
    else:
        verdict = "inconclusive"
    return replace(change, verdict=verdict, usual_margin=None)


def _p_value(change: Estimate) -> Estimate:
    """The jackknife's standard error of a mean is the t-test's own, and it respects clusters."""
    if change.estimate is None or change.low is None or change.high is None:
        return Estimate(None, n=change.n, note=change.note)
    error = (change.high - change.low) / 2 / intervals.t_quantile(change.n)
    if error < intervals.ZERO:
        return Estimate(None, n=change.n, note="every group changed by the same amount")
    p = 2 * stdtr(change.n - 1, -abs(change.estimate) / error)
    return Estimate(float(p), n=change.n, null=0)


def accuracy(panel: Panel, scored: dict[str, np.ndarray]) -> dict[str, Estimate]:
    """Each score in the first round and the last, its change, and that change's p."""
    found: dict[str, Estimate] = {}
    for name, both in scored.items():
        first, last = both.T
        change = _judged(panel.mean(last - first))
        found |= {f"{name}_first": panel.mean(first), f"{name}_last": panel.mean(last)}
        found |= {f"{name}_change": change, f"{name}_p": _p_value(change)}
    return found


def gap(treatment: dict[str, Estimate], control: dict[str, Estimate]) -> dict[str, Estimate]:
    """The treatment's change minus the control's."""
    changes = (f"{name}_change" for name in RULES)
    return {f"{name}_gap": _judged(contrast(treatment[name], control[name])) for name in changes}
