"""The words and tables that carry estimates to a reader."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bsync.notebook import (
    FOUR_ARMS,
    NOT_MEASURED,
    BsyncError,
    Estimate,
    amount,
    beside_source,
    by_short_name,
    closer,
    collect,
    experiment,
    listed,
    percent,
    say,
    signed,
    span,
    start,
    table,
    variance_explained,
)


@pytest.mark.parametrize(
    ("verdict", "words"),
    [("lower", "a"), ("higher", "b"), ("equivalent", "c"), ("inconclusive", "d"), (None, "d")],
)
def test_a_format_picks_the_words_of_the_verdict(verdict, words):
    assert f"{Estimate(0.1, verdict=verdict):a|b|c|d}" == words


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (signed(Estimate(0.002, -0.06, 0.07)), "0 points [−6, +7]"),
        (signed(Estimate(-0.011, -0.03, 0.01)), "−1 point [−3, +1]"),
        (signed(Estimate(-0.047, -0.091, -0.002)), "−5 points [−9, −0.2]"),
        (signed(Estimate(0.14, 0.004, 0.276), False), "+0.14 [+0.004, +0.28]"),
        (amount(Estimate(-0.001)), "0%"),
        (amount(Estimate(None)), "–"),
        (percent(Estimate(0.307, 0.266, 0.349)), "31% (27–35%)"),
        (percent(Estimate(0.001, -0.002, 0.003)), "0%"),
        (closer(Estimate(0.752, 0.683, 0.829)), "25% closer together (17–32%)"),
        (closer(Estimate(1.25, 1.06, 1.47)), "25% further apart (6–47%)"),
        (
            closer(Estimate(0.996, 0.883, 1.124)),
            "not clearly closer together (12% closer to 12% further apart)",
        ),
        (span([0.5, -1.12], 1), "−1.1 to 0.5"),
        (listed([]) + listed("a") + listed("abc"), "aa, b and c"),
    ],
)
def test_numbers_in_words(written, expected):
    assert written == expected


def test_what_was_not_measured_gets_none_of_the_four_phrases():
    assert f"{NOT_MEASURED:hurts|helps|does little|is not shown to hurt}" == "[not measured]"
    assert f"{Estimate(None, verdict='undefined'):a|b|c|d}" == "[cannot be judged]"
    assert closer(NOT_MEASURED) == "[not measured]"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            Estimate(-0.013, -0.036, 0.01, 120, "equivalent", null=0),
            "Talk hardly changes the vote (−1.3 points, −3.6 to +1.0).",
        ),
        (
            Estimate(0, -0.0588, 0.0588, 10_000, "inconclusive", null=0),  # 2.8 standard errors.
            "Talk is not shown to change the vote (0.0 points, −5.9 to +5.9; this run could have "
            "seen 8.4 points).",
        ),
        (
            Estimate(0.1, 0.05, 0.15, 40, "higher", null=0).unjudged("why"),
            "Whether talk changes the vote cannot be judged (+10.0 points, +5.0 to +15.0; why).",
        ),
        (
            Estimate(0.1, n=2, verdict="inconclusive", null=0),
            "Whether talk changes the vote cannot be judged (+10.0 points).",
        ),
        (
            NOT_MEASURED,
            "Whether talk changes the vote was not measured: the model cannot do this task.",
        ),
    ],
)
def test_an_estimate_that_knows_its_topic_is_one_sentence(change, said):
    assert say(change.about("talk", "the vote")) == said


def test_models_that_share_a_short_name_stay_apart():
    models = ["local:a/final", "local:b/final", "local:org/other", None, "local:a/final"]
    assert by_short_name(models) == {
        "local:a/final": "local:a/final",
        "local:b/final": "local:b/final",
        "other": "local:org/other",
    }


def test_a_sentence_is_joined_and_its_braces_stay_text():
    publish = start("mine", {})
    publish.finding("said", "One {two}\n    three|four.\nFive.")
    assert publish.entries["said"]["text"] == "One {two} three|four.\nFive."


@pytest.fixture(scope="module")
def run():
    return collect({0: experiment("simulated:peer=0.5", "stereotypes").run(FOUR_ARMS, 6)})[0]


def test_a_table_takes_findings_pairs_of_arms_and_functions(run):
    columns = {"CAF": "caf", "Pair": "sync/self", "N": lambda run: len(run.reps)}
    row = table({"mine": run}, "Run", columns).loc["mine"].tolist()
    assert row == [run.compare("sync", "nosync").caf, run.diversity("sync", "self"), 6]
    with pytest.raises(BsyncError, match="Did you mean 'caf_null'"):
        table({"mine": run}, "Run", ["caf_nul"])


def test_our_row_stands_over_the_published_one(run):
    conditions = {"Sync": (run, "sync", run, "text_sync")}
    found = beside_source(conditions, "Condition", n_boot=100, seed=0, rule="interval").loc["Sync"]
    ratio = run.mean_shift("sync").mean() / run.mean_shift("nosync").mean()
    assert found.CAF["ours"].estimate == pytest.approx(ratio)
    assert str(found.CAF["published"]) == "0.803 [0.740, 0.873]"
    assert found.Score["published"] == "0.170 ± 0.031"


def test_the_share_of_variance_is_that_of_an_analysis_of_variance():
    factor = pd.Series(np.tile([0, 1, 2], 20))
    x = np.random.default_rng(0).normal(size=60) + 0.3 * factor
    found = variance_explained(x.to_frame(), factor, 0 * factor, shuffles=4000, seed=0)
    f, p = stats.f_oneway(*(x[factor == level] for level in range(3)))
    assert found["Share of variance"] == pytest.approx(2 * f / (2 * f + 57))
    assert found["By chance"] == pytest.approx(2 / 59, abs=0.003)
    assert found["p"] == pytest.approx(p, abs=0.02)
