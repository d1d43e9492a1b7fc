"""An interval and a verdict for any statistic that a notebook defines."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bsync.analysis import intervals, permutation, share_limits
from bsync.analysis.estimates import ENOUGH_TIES, TOO_FEW_DIFFER, Estimate
from bsync.analysis.intervals import ZERO
from bsync.errors import BsyncError

ROUNDING = 1e-4
"""Logs round probabilities, so that a sum of them may pass 1 by this much."""


def jackknifed(
    statistic: Callable[[pd.DataFrame], float],
    frame: pd.DataFrame,
    null: float = 0,
    comparisons: int = 1,
    margin: float | None = None,
) -> Estimate:
    """Any statistic of a frame, with an interval from leaving out each cluster in turn.

    Args:
        statistic: From some of the frame's rows to a number.
        frame: Its column `cluster` names each row's independent unit.
        null: The value that the verdict is judged against. 1 marks a ratio.
        comparisons: The interval is widened so that this many hold together at 95% (Bonferroni).
        margin: How near `null` counts as `equivalent`. Only a ratio has a default, of 0.1.
    """
    codes, units = pd.factorize(frame["cluster"], sort=True)
    left_out = np.array([statistic(frame[codes != code]) for code in range(len(units))], float)
    value = statistic(frame)
    found = _estimate(value, left_out, units, null, comparisons).with_usual_margin(None)
    if found.is_ratio:  # `contrast` takes the logarithms of ratios.
        values = np.append(left_out, value)
        logs = np.log(np.where(values > 0, values, np.nan))
        found = replace(found, theta=logs[-1], left_out=pd.Series(logs[:-1], units).dropna())
    return found if margin is None else found.with_margin(margin)


def _estimate(
    value: float, left_out: np.ndarray, units: pd.Index, null: float, comparisons: int
) -> Estimate:
    n, everyone = np.array(len(units)), np.ones(len(units), bool)
    found = intervals.jackknife(np.array(value, float), left_out, everyone, n)
    widening = intervals.t_quantile(n, comparisons) / intervals.t_quantile(n)
    half = (found.high - found.estimate) * widening
    found = found._replace(low=found.estimate - half, high=found.estimate + half)
    estimate = Estimate.of(found, null, units, "the statistic has no value")
    return replace(estimate, comparisons=comparisons)


def mean_of(
    scores: pd.Series,
    clusters: pd.Series | None = None,
    comparisons: int = 1,
    share: bool | None = None,
    margin: float | None = None,
) -> Estimate:
    """The mean of a score, with an interval and a verdict against 0.

    Args:
        scores: Missing ones are left out.
        clusters: Each score's independent unit, under the same index. By default each is its own.
        comparisons: The interval is widened so that this many hold together at 95% (Bonferroni).
        share: A share, such as an accuracy or a probability, gets an interval within 0 and 1 that
            is never a point. Anything else, such as a paired difference, gets Student's. By
            default booleans are a share, and other scores from 0 to 1 get one that suits either.
        margin: How near 0 counts as `equivalent`, in the scores' units. If all lie within ±1 they
            are taken for shares or their differences, and it is 0.05. Others have no default.
    """
    if clusters is None:
        scores = pd.Series(scores)
        clusters = pd.Series(range(len(scores)), scores.index)
    frame = pd.DataFrame({"score": scores, "cluster": clusters}).dropna()
    score = frame["score"].astype(float)
    could_be_share = score.between(-ROUNDING, 1 + ROUNDING).all()
    if share and not could_be_share:
        span = f"{score.min():g} to {score.max():g}"
        raise BsyncError(f"A share lies between 0 and 1, but these scores run from {span}.")
    by_unit = score.groupby(frame["cluster"], observed=True)
    left_out = (score.sum() - by_unit.sum()) / (len(score) - by_unit.size()).replace(0, np.nan)
    found = _estimate(score.mean(), left_out.to_numpy(), left_out.index, 0, comparisons)
    if score.abs().max() > 1 + ROUNDING:
        found = found.with_usual_margin(None)

    if found.low is not None:
        units = by_unit.mean().to_numpy()
        found = _tested(found, units)
        if could_be_share and share is not False:
            is_certain = share or pd.api.types.infer_dtype(frame["score"]) == "boolean"
            moments = share_limits.moments_of(units, by_unit.size().to_numpy())
            found = _as_share(found, moments, is_certain)
    return found if margin is None else found.with_margin(margin)


def _as_share(found: Estimate, moments: share_limits.Moments, is_certain: bool) -> Estimate:
    """With a share's interval in place of Student's, unless these may be differences it suits."""
    assert found.low is not None and found.high is not None
    low, high = map(float, share_limits.limits(moments, found.comparisons))
    if not is_certain:
        if 0 < found.low < found.high - ZERO and found.high < 1:
            return found
        if found.low <= ZERO:  # An interval of differences that reached 0 must still do so.
            low = 0.0
    return replace(found, low=low, high=high, moments=moments)


def _tested(found: Estimate, units: np.ndarray) -> Estimate:
    """Where the scores come from votes, few may differ, and an interval alone is then too sure."""
    zeros = np.zeros_like(units)
    few_differ = int(permutation.differing(units, zeros)) < intervals.FEWEST_REPS
    found = replace(found, few_differ=few_differ)
    if found.verdict in ("lower", "higher"):
        holds = bool(permutation.confirms(units, zeros, np.sign(found.theta)))
    else:
        holds = found.verdict != "equivalent" or not few_differ or len(units) >= ENOUGH_TIES
    if holds:
        return found
    return replace(found, verdict="inconclusive", note=TOO_FEW_DIFFER)
