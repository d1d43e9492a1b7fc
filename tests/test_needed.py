"""Planning from an estimate, and its margin of equivalence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bsync.analysis import intervals
from bsync.analysis.probe import regress
from bsync.analysis.votes import Votes
from bsync.notebook import BsyncError, Estimate, contrast, jackknifed, mean_of, say


def mean(values, **options):
    scores = pd.Series(values)
    return mean_of(scores, scores.index.to_series(), **options)


def difference(n, rng):
    return mean(rng.normal(3, 10, n))


def one_of_ten_differences(n, rng):
    return mean(rng.normal(3, 10, n), comparisons=10)


def clustered(n, rng):
    clusters = np.repeat(np.arange(n), rng.integers(2, 7, n))
    scores = rng.normal(0, 1, n)[clusters] + rng.normal(0, 1, len(clusters))
    return mean_of(pd.Series(scores), pd.Series(clusters))


def share(chance):
    return lambda n, rng: mean(rng.random(n) < chance)


def clustered_share(n, rng):
    clusters = np.repeat(np.arange(n), rng.integers(2, 7, n))
    right = rng.random(len(clusters)) < rng.beta(4, 2, n)[clusters]
    return mean_of(pd.Series(right), pd.Series(clusters))


def probabilities(n, rng):
    return mean(rng.beta(30, 10, n), share=True)


def paired_contrast(n, rng):
    ease = rng.normal(0, 3, n)
    return contrast(mean(ease + rng.normal(1, 1, n)), mean(ease + rng.normal(0, 1, n)))


def ratio(n, rng):
    return Estimate.of(intervals.ratio(rng.gamma(8, 3, n), rng.gamma(8, 1, n)), null=1)


def ratio_of_ratios(n, rng):
    return contrast(ratio(n, rng), ratio(n, rng))


def correlation(n, rng):
    x = rng.normal(size=n)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=n), "cluster": range(n)})
    return jackknifed(lambda rows: np.corrcoef(rows.to_numpy().T)[0, 1], frame)


def probe_weight(n, rng):
    own, neighbor, noise = rng.dirichlet(np.ones(4), (3, n, 2, 6))
    return Estimate.of(regress(own, neighbor, 0.4 * own + 0.3 * neighbor + 0.3 * noise)[1], 0)


def by_hand(n, rng):
    values = rng.normal(50, 10, n)
    test = stats.ttest_1samp(values, 0)
    return Estimate(values.mean(), *test.confidence_interval(), n=n)


def vote_gap(measure, changes):
    """Groups of three, in which a share `changes` of the last votes is drawn again."""

    def experiment(n, rng):
        keys = [["peers", "self"], range(n), [1, 2], range(3)]
        frame = pd.MultiIndex.from_product(keys, names=["condition", "rep", "round", "agent"])
        votes = np.broadcast_to(rng.integers(0, 3, (1, n, 1, 3)), (2, n, 2, 3)).copy()
        again = rng.integers(0, 3, (2, n, 3))
        votes[:, :, 1] = np.where(rng.random((2, n, 3)) < changes, again, votes[:, :, 1])
        frame = frame.to_frame(index=False).assign(vote=votes.ravel(), truth=0)
        return Votes(frame).gaps("peers", "self")[measure]

    return experiment


def half_the_width(found):
    return (found.high - found.low) / 2


def whole_width(found):
    return found.high - found.low


def relative(found):
    return found.high / found.estimate - 1


KINDS = {
    "a mean": (difference, 1, half_the_width),
    "an adjusted mean": (one_of_ten_differences, 1.5, half_the_width),
    "a mean of clusters": (clustered, 0.1, half_the_width),
    "a share": (share(0.6), 0.04, half_the_width),
    "a large share": (share(0.88), 0.03, half_the_width),
    "a share of 0": (share(0), 0.02, whole_width),
    "a share of 1": (share(1), 0.02, whole_width),
    "a share of clusters": (clustered_share, 0.03, half_the_width),
    "probabilities": (probabilities, 0.01, half_the_width),
    "a contrast": (paired_contrast, 0.15, half_the_width),
    "a ratio": (ratio, 0.05, relative),
    "a ratio of ratios": (ratio_of_ratios, 0.08, relative),
    "a jackknifed statistic": (correlation, 0.11, half_the_width),
    "a probe's weight": (probe_weight, 0.004, half_the_width),
    "one made by hand": (by_hand, 1, half_the_width),
    "a gap in votes": (vote_gap("vote_last", 0.5), 0.06, half_the_width),
    "a gap in counts": (vote_gap("distinct_last", 0.5), 0.08, half_the_width),
    "a gap that is always 0": (vote_gap("vote_last", 0), 0.02, half_the_width),
}


@pytest.mark.parametrize("kind", KINDS)
def test_fresh_data_of_the_planned_size_have_about_that_precision(kind):
    experiment, precision, width_of = KINDS[kind]
    rng, sizes, widths = np.random.default_rng(0), [], []
    for _ in range(15):
        sizes.append(experiment(30, rng).needed(precision))
        widths.append(width_of(experiment(sizes[-1], rng)))
    assert np.median(sizes) > 60, "the plan must reach well past the pilot"
    assert np.median(widths) == pytest.approx(precision, rel=0.12)


def test_a_plan_takes_the_fewest_units_that_suffice():
    spread = 0.1 / stats.t.ppf(0.975, 9) * np.sqrt(10)
    reps = Estimate(0.1, 0.0, 0.2, n=10, null=0).needed(0.04)
    enough, too_few = (stats.t.ppf(0.975, n - 1) * spread / np.sqrt(n) for n in (reps, reps - 1))
    assert enough <= 0.04 < too_few


def test_a_share_of_all_is_planned_by_the_exact_binomial_limit():
    n = mean([True] * 12).needed(0.05)
    assert 0.025 ** (1 / (n - 1)) < 0.95 <= 0.025 ** (1 / n)


def test_a_precision_that_is_reached_already_needs_no_more():
    found = difference(40, np.random.default_rng(0))
    assert found.needed(1.000001 * half_the_width(found)) == 40
    assert found.needed(1e6) == 5


@pytest.mark.parametrize("values", [[], [1.0, 2, 3], [2.0] * 20])
def test_nothing_is_planned_from_no_interval_or_one_of_no_width(values):
    assert mean(values).needed(0.1) is None


@pytest.mark.parametrize("bad", [0, -0.1, float("nan"), float("inf"), "0.03", True])
def test_a_precision_and_a_margin_are_numbers_above_zero(bad):
    with pytest.raises(BsyncError, match="precision must be a number above 0"):
        mean(np.arange(9.0)).needed(bad)
    with pytest.raises(BsyncError, match="margin must be a number above 0"):
        mean(np.arange(9.0), margin=bad)


@pytest.mark.parametrize(
    ("pilot", "precision", "cause"),
    [
        (Estimate(2, 1, 3), 0.1, "give it `n`"),
        (mean([True, False] * 9), 3, "3 points is a precision of 0.03"),
        (mean(np.arange(9.0)), None, "no margin of equivalence"),
        (mean(np.arange(9.0)), 1e-200, "No study could be that precise"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(pilot, precision, cause):
    with pytest.raises(BsyncError, match=cause):
        pilot.needed(precision)


NEAR_ZERO = np.tile([-0.1, 0.1], 50)
"""Their mean is 0 ± 0.02."""


def by_jackknife(values, **options):
    frame = pd.DataFrame({"x": values, "cluster": range(len(values))})
    return jackknifed(lambda rows: rows.x.mean(), frame, **options)


def by_contrast(values, **options):
    return contrast(mean(values + 5), mean(np.full(len(values), 5.0)), **options)


def judged_again(values, margin):
    return mean(values).with_margin(margin)


def made_by_hand(values, margin):
    found = mean(values)
    return Estimate(found.estimate, found.low, found.high, found.n, null=0).with_margin(margin)


@pytest.mark.parametrize("make", [mean, by_jackknife, by_contrast, judged_again, made_by_hand])
@pytest.mark.parametrize("scale", [1, 1000])
def test_the_verdict_the_sentence_and_the_plan_follow_the_margin(make, scale):
    wide, narrow = (make(scale * NEAR_ZERO, margin=scale * margin) for margin in (0.03, 0.01))
    assert (wide.verdict, narrow.verdict) == ("equivalent", "inconclusive")
    assert say(wide.about("talk", "the length", "words")).startswith("Talk hardly changes")
    assert say(narrow.about("talk", "the length", "words")).startswith("Talk is not shown to")
    assert narrow.needed() == narrow.needed(scale * 0.005) > wide.needed()


def test_only_what_may_be_a_share_gets_a_shares_margin():
    assert mean(NEAR_ZERO).about("talk", "accuracy").verdict == "equivalent"
    in_other_units = [
        mean(NEAR_ZERO).about("talk", "the bill", "dollars"),
        mean(np.tile([-1.2, 1.2], 2000)),
        by_jackknife(NEAR_ZERO),
        by_contrast(NEAR_ZERO),
    ]
    for found in in_other_units:
        assert -0.05 < found.low < found.high < 0.05
        assert (found.verdict, found.margin) == ("inconclusive", None)


def test_a_contrast_keeps_the_margin_that_both_have():
    first, second = mean(100 * NEAR_ZERO, margin=5), mean(-100 * NEAR_ZERO, margin=5)
    assert contrast(first, second).verdict == "equivalent"
    assert contrast(first, second.with_margin(6)).verdict == "inconclusive"


def test_a_gap_in_counts_keeps_a_tenth_of_the_control_as_its_margin():
    gap = vote_gap("distinct_last", 0.5)(300, np.random.default_rng(1))
    three_draws_from_three = 3 * (1 - (2 / 3) ** 3)
    assert gap.margin == pytest.approx(three_draws_from_three / 10, rel=0.05)
    assert gap.high - gap.low > 0.1
    assert gap.about("talk", "variety", "answers").verdict == "equivalent"


def test_a_ratios_sentence_names_its_margin():
    found = Estimate.of(intervals.ratio(1 + 6 * NEAR_ZERO, np.ones(100)), null=1)
    assert say("peers/self", found).startswith("The data do not settle")
    assert "diversity by less than 20%" in say("peers/self", found.with_margin(0.2))


def test_a_margin_neither_hides_an_effect_nor_gives_a_withheld_verdict():
    assert mean(NEAR_ZERO + 0.04, margin=0.5).verdict == "higher"
    assert mean(NEAR_ZERO).unjudged("the control fails").with_margin(0.5).verdict is None


@pytest.mark.parametrize(
    ("ties", "margin", "verdict"),
    [(8, 0.2, "inconclusive"), (20, 0.2, "equivalent"), (100, 0.01, "inconclusive")],
)
def test_ties_alone_must_be_enough_for_the_margin(ties, margin, verdict):
    assert mean(np.zeros(ties), share=False, margin=margin).verdict == verdict
    assert (stats.binomtest(0, ties).proportion_ci().high < margin) == (verdict == "equivalent")


def test_two_jackknifed_ratios_contrast_as_their_ratio():
    first, second = by_jackknife(3 + NEAR_ZERO, null=1), by_jackknife(2 - NEAR_ZERO, null=1)
    found = contrast(first, second)
    assert found.low < found.estimate == pytest.approx(1.5)
    with pytest.raises(BsyncError, match="compares two ratios"):
        contrast(first, mean(NEAR_ZERO))
    with pytest.raises(BsyncError, match="made by hand"):
        contrast(first, Estimate(1, 0.9, 1.1, 10))
