import numpy as np
import pytest
from scipy import stats

from bsync.analysis import intervals
from bsync.analysis.estimates import NOT_MEASURED, Estimate, contrast
from bsync.analysis.panel import probe_estimates
from bsync.analysis.source import label, source_statistics
from bsync.publishing.claims import all_of, any_differs


def ratio(top, bottom):
    return Estimate.of(intervals.ratio(np.array(top, float), np.array(bottom, float)), null=1)


def by_hand(statistic, labels):
    """The jackknife, by really leaving each label out."""
    left_out = np.array([statistic(np.delete(np.arange(labels), out)) for out in range(labels)])
    half = stats.t.ppf(0.975, labels - 1) * np.sqrt((labels - 1) * left_out.var())
    return statistic(np.arange(labels)) + np.array([0, -half, half])


def ends(estimate):
    return [estimate.estimate, estimate.low, estimate.high]


def test_the_interval_of_a_mean_is_students():
    scores = np.random.default_rng(0).random(9)
    assert intervals.mean(scores)[1:3] == pytest.approx(
        stats.ttest_1samp(scores, 0).confidence_interval()
    )


def test_a_contrast_is_the_jackknife_of_the_difference():
    a, b, c, d = np.random.default_rng(1).uniform(1, 2, (4, 8))
    expected = by_hand(lambda i: np.log(a[i].sum() / b[i].sum() * d[i].sum() / c[i].sum()), 8)
    assert ends(contrast(ratio(a, b), ratio(c, d))) == pytest.approx(np.exp(expected))


def test_the_probe_is_least_squares_with_an_intercept_per_agent_and_category():
    rng = np.random.default_rng(2)
    own, neighbor, noise = rng.dirichlet([1] * 3, (3, 6, 2, 6))
    reply = 0.5 * own + 0.2 * neighbor + 0.3 * noise
    reply[rng.random(reply.shape[:-1]) < 0.15] = np.nan

    def peer_weight(reps):
        u, v, y = own[reps], neighbor[reps], reply[reps]
        rep, agent, _, category = np.indices(y.shape).reshape(4, -1)
        intercepts = np.eye(len(reps) * 6)[rep * 6 + agent * 3 + category]
        design, seen = np.column_stack([u.ravel(), v.ravel(), intercepts]), ~np.isnan(y.ravel())
        return np.linalg.lstsq(design[seen], y.ravel()[seen])[0][1]

    found = probe_estimates(own, neighbor, reply)["peer_weight"]
    assert ends(found) == pytest.approx(by_hand(peer_weight, 6))


def test_a_singular_regression_is_undefined():
    own = np.random.default_rng(3).dirichlet([1] * 3, (6, 2, 6))
    found = probe_estimates(own, own, own)["peer_weight"]
    assert (found.estimate, found.verdict, found.note) == (
        None,
        "undefined",
        "the regression is singular",
    )


@pytest.mark.parametrize(
    ("top", "bottom", "estimate", "has_interval", "verdict"),
    [
        ([1, 2, 1, 2, 1], [2, 4, 2, 4, 2], 0.5, True, "lower"),
        ([2, 4, 2, 4, 2], [1, 2, 1, 2, 1], 2, True, "higher"),
        ([0.1, 0.2, 0.3, 0.4, 0.7], [0.1, 0.2, 0.3, 0.4, 0.7], 1, True, "equivalent"),
        ([1, 3, 1, 3, 2], [3, 1, 3, 1, 2], 1, True, "inconclusive"),
        ([1] * 4, [2] * 4, 0.5, False, "inconclusive"),
        ([1] * 5, [1e-13] * 5, None, False, "undefined"),
        ([0] * 5, [1] * 5, 0, False, "lower"),
        ([0] * 4, [1] * 4, 0, False, "inconclusive"),
        ([1, 0, 0, 0, 0], [1] * 5, 0.2, False, "inconclusive"),
        ([np.nan] * 5, [1] * 5, None, False, "undefined"),
    ],
)
def test_verdicts(top, bottom, estimate, has_interval, verdict):
    found = ratio(top, bottom)
    assert found.estimate == pytest.approx(estimate)
    assert (found.low is not None, found.verdict) == (has_interval, verdict)
    assert has_interval or found.note


def standardised(mean, sd, seed):
    return mean + sd * stats.zscore(np.random.default_rng(seed).normal(size=30), ddof=1)


def test_the_sources_statistics_come_back_from_its_own_means_and_sds():
    sync, nosync, c1 = (
        standardised(*s) for s in [(0.170, 0.031, 0), (0.208, 0.028, 1), (0.212, 0.045, 2)]
    )
    against_c1, against_nosync = source_statistics(sync, c1), source_statistics(sync, nosync)
    assert ends(against_c1.caf) == pytest.approx([0.803, 0.740, 0.873], abs=0.02)
    assert against_c1.label == "SUB"
    assert against_c1.bias_corrected == pytest.approx(0.8006, abs=2e-4)
    assert against_nosync.d == pytest.approx(1.30, abs=0.02)
    assert against_nosync.g / against_nosync.d == pytest.approx(0.987, abs=1e-3)
    assert against_nosync.t == pytest.approx(-0.038 / np.sqrt((0.031**2 + 0.028**2) / 30))


@pytest.mark.parametrize(
    ("caf", "by_interval", "by_heuristic"),
    [
        ((0.80, 0.74, 0.87), "SUB", "SUB"),
        ((0.886, 0.815, 0.957), "SUB", "unclassified"),
        ((0.98, 0.91, 1.05), "INDEP", "INDEP"),
        ((1.08, 1.02, 1.15), "SUPER", "unclassified"),
        ((1.2, 1.1, 1.3), "SUPER", "SUPER"),
    ],
)
def test_the_sources_labels(caf, by_interval, by_heuristic):
    assert (label(Estimate(*caf)), label(Estimate(*caf), "heuristic")) == (
        by_interval,
        by_heuristic,
    )


def test_claims_need_every_condition_and_fail_on_any():
    lower, higher, same, unsure = (
        Estimate(1, verdict=v) for v in ("lower", "higher", "equivalent", "inconclusive")
    )
    assert all_of((lower, "lower"), (higher, "higher")) == "seen"
    assert all_of((unsure, "lower"), (lower, "higher")) == "not seen"
    assert all_of((lower, "lower"), (unsure, "higher")) == "inconclusive"
    assert all_of((lower, "lower"), (NOT_MEASURED, "higher")) == "not measured"
    assert any_differs(same, lower) == "seen"
    assert any_differs(same, unsure) == "inconclusive"
    assert any_differs(same, same) == "not seen"
    assert any_differs() == "not measured"
