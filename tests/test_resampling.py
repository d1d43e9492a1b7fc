import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bsync.analysis.permutation import _p_higher
from bsync.notebook import BsyncError, jackknifed, mean_of, variance_explained


def of(values, **options):
    scores = pd.Series(values, dtype=float)
    return mean_of(scores, scores.index.to_series(), **options)


@pytest.mark.parametrize("comparisons", [1, 4])
def test_a_mean_gets_students_interval(comparisons):
    values = np.random.default_rng(0).normal(1, 1, 20)
    expected = stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / comparisons)
    found = of(values, comparisons=comparisons)
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    assert found.verdict == "higher"


def test_a_repeated_question_is_no_new_evidence():
    frame = pd.DataFrame({"x": [1.0, 4, 2, 8, 5, 7], "cluster": list("abcdef")})
    once, twice = (jackknifed(lambda f: f.x.mean(), f) for f in (frame, pd.concat([frame] * 2)))
    assert (twice.low, twice.n) == (pytest.approx(once.low), 6)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([0] * 6, "inconclusive"),
        ([1, 1, 1, 1, 0], "inconclusive"),
        ([0] * 60, "equivalent"),
        ([-1] * 8 + [0], "lower"),
        ([], "undefined"),
    ],
)
def test_few_votes_that_differ_give_no_verdict(values, verdict):
    assert of(values).verdict == verdict


@pytest.mark.parametrize("units", [2, 6, 9, 10, 23, 49])
def test_flipping_signs_gives_scipys_p(units):
    sample = np.random.default_rng(units).integers(-3, 5, units) * 1.0
    options = {"n_resamples": 999, "batch": 100, "alternative": "greater", "rng": 0}
    expected = stats.permutation_test([sample], np.sum, permutation_type="samples", **options)
    assert _p_higher(tuple(sample)) == expected.pvalue


def test_a_factor_explains_its_share_and_a_missing_level_is_refused():
    answers, fixed = pd.DataFrame({"p": [0.0, 0.2, 0.6, 0.8]}), pd.Series([0] * 4)
    found = variance_explained(answers, pd.Series(list("xxyy")), fixed, 10, 0)
    assert found["Share of variance"] == pytest.approx(0.36 / 0.4)
    with pytest.raises(BsyncError, match="missing in some rows"):
        variance_explained(answers, pd.Series(["x", "x", "y", None]), fixed, 10, 0)


def test_with_no_clusters_each_score_is_a_unit():
    scores = pd.Series([3.0, 5.0, 4.0, 9.0, 1.0, 2.0], index=[7, 7, 7, 8, 8, 8])
    found = mean_of(scores)
    assert (found.estimate, found.n) == (4, 6)
    assert found.high - 4 == pytest.approx(2.5706 * (8 / 6) ** 0.5, rel=1e-4)
