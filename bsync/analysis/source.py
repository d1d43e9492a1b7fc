"""The statistics that the source reports, computed as it describes them."""

from typing import Literal, NamedTuple

import numpy as np
import scipy  # It loads scipy.stats on first use, which `measure` need not wait for.

from bsync.analysis.estimates import Estimate
from bsync.analysis.intervals import FEWEST_REPS, ZERO

BOOTSTRAP_DRAWS = 2000
BOOTSTRAP_SEED = 43

LabelRule = Literal["interval", "heuristic"]


class SourceStatistics(NamedTuple):
    """CAF with its label and bias correction, Welch's t and p, Cohen's d and Hedges' g."""

    caf: Estimate
    label: str
    bias_corrected: float = np.nan
    t: float = np.nan
    p: float = np.nan
    d: float = np.nan
    g: float = np.nan


def bootstrap_ratio(
    treatment: np.ndarray,
    baseline: np.ndarray,
    n_boot: int = BOOTSTRAP_DRAWS,
    seed: int = BOOTSTRAP_SEED,
) -> tuple[np.ndarray, np.ndarray]:
    """The unpaired percentile interval of a ratio of means, for scores [..., rep] with no NaN."""

    def ratio_of_means(top: np.ndarray, bottom: np.ndarray, axis: int) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return top.mean(axis=axis) / bottom.mean(axis=axis)

    return scipy.stats.bootstrap(
        (treatment, baseline),
        ratio_of_means,
        n_resamples=n_boot,
        method="percentile",
        axis=-1,
        rng=np.random.default_rng(seed),
    ).confidence_interval


def label(caf: Estimate, rule: LabelRule = "interval") -> str:
    """By the interval alone, as in the source's Table 1, or by the heuristic of its §5.3."""
    if caf.estimate is None or caf.low is None or caf.high is None:
        return "unclassified"
    if rule == "interval":
        if caf.high < 1:
            return "SUB"
        return "SUPER" if caf.low > 1 else "INDEP"
    if caf.estimate < 0.9 and caf.high < 0.95:
        return "SUB"
    if caf.estimate > 1.1 and caf.low > 1.05:
        return "SUPER"
    return "INDEP" if 0.9 <= caf.estimate <= 1.1 and caf.low <= 1 <= caf.high else "unclassified"


def source_statistics(
    treatment: np.ndarray,
    baseline: np.ndarray,
    n_boot: int = BOOTSTRAP_DRAWS,
    seed: int = BOOTSTRAP_SEED,
    rule: LabelRule = "interval",
) -> SourceStatistics:
    """From per-repetition scores. As in the source, d is positive when the treatment is lower."""
    top, bottom = (scores[~np.isnan(scores)] for scores in (treatment, baseline))
    n = min(len(top), len(bottom))
    if not n or bottom.mean() < ZERO:
        caf = Estimate(None, n=n, verdict="undefined", note="the baseline is zero or absent")
        return SourceStatistics(caf, label(caf))
    ratio = float(top.mean() / bottom.mean())
    low = high = None
    if n >= FEWEST_REPS:
        ends = bootstrap_ratio(top, bottom, n_boot, seed)
        if np.isfinite(ends).all():
            low, high = map(float, ends)
    caf = Estimate(ratio, low, high, n)
    if n < 2:
        return SourceStatistics(caf, label(caf))

    # The ratio is linear in the numerator, so only the denominator's noise biases it.
    left_out = top.mean() * (len(bottom) - 1) / (bottom.sum() - bottom)
    corrected = ratio - (len(bottom) - 1) * (left_out.mean() - ratio)
    welch = scipy.stats.ttest_ind(top, bottom, equal_var=False)
    freedom = len(top) + len(bottom) - 2
    pooled = np.sqrt((len(top) * top.var() + len(bottom) * bottom.var()) / freedom)
    d = (bottom.mean() - top.mean()) / pooled
    g = d * (1 - 3 / (4 * freedom - 1))
    numbers = map(float, (corrected, welch.statistic, welch.pvalue, d, g))
    return SourceStatistics(caf, label(caf, rule), *numbers)
