"""Whether agents can do a task, and what is said of those who cannot."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from studies import ROOT

import bsync
from bsync.analysis.estimates import Estimate
from bsync.analysis.gate import Gate
from bsync.notebook import FOUR_ARMS, collect, experiment
from bsync.publishing.claims import all_of, judged

GRANITE = "local:ibm-granite/granite-3.3-2b-instruct:bfloat16"
NOISE = "local:HuggingFaceTB/SmolVLM-256M-Instruct"


def gate_of(by_persona, by_stimulus=None, on_the_sum=1.0, replies=400):
    """Answers whose variance is 1, of which each factor has the share that is given."""
    rng, rows = np.random.default_rng(0), np.arange(replies)
    persona, stimulus = rows % 2, rows // 2 % 2 if by_stimulus is not None else 0 * rows
    noise = 1 - by_persona - (by_stimulus or 0)
    x = (2 * persona - 1) * by_persona**0.5 + (2 * stimulus - 1) * (by_stimulus or 0) ** 0.5
    answers = pd.DataFrame({"x": x + rng.normal(size=replies) * noise**0.5})
    about = {"persona": persona, "stimulus": stimulus, "on_the_sum": rows < replies * on_the_sum}
    return Gate.of(answers, pd.DataFrame(about))


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ((0.4, None, 0.75), None),
        ((0.4, None, 0.74), "only 74% of replies sum to 1"),
        ((0.1,), "the persona explains only"),
        ((0, 0.3), None),
        ((0.5, 0.04), "what they are shown explains only"),
    ],
)
def test_each_of_the_three_conditions_can_fail_alone(settings, fault):
    gate = gate_of(*settings)
    assert gate.persona.share == pytest.approx(settings[0], abs=0.06)
    assert [fault in found for found in gate.faults] == ([True] if fault else [])


@pytest.mark.parametrize("by_persona", [0, 0.3])
def test_a_large_run_finds_the_share_by_chance_that_theory_gives(by_persona):
    replies = 20_000
    gate = gate_of(by_persona, replies=replies)
    assert gate.persona.chance == pytest.approx(1 / (replies - 1), rel=0.4)
    assert (gate.persona.p < 0.05) == bool(by_persona)


def test_a_report_says_first_that_personas_make_no_difference():
    def deaf_to_personas(messages, seed):
        weights = random.Random(seed).choices(range(1, 100), k=5)
        return [weight / sum(weights) for weight in weights]

    for model in (deaf_to_personas, lambda messages: [0.2] * 5, "simulated:spread=0,peer=0.4"):
        assert bsync.measure(model, reps=2).verdict[0].startswith("The personas make little or no")
    assert "personas" not in bsync.measure("simulated:peer=0.4", reps=2).verdict[0]


@pytest.fixture(scope="module")
def runs():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        plan = {
            "able": experiment(GRANITE, "beliefs").run(FOUR_ARMS, 5),
            "noise": experiment(NOISE, "stereotypes").run(FOUR_ARMS, 5),
        }
        return collect(plan)


def test_a_claim_gets_one_of_three_verdicts(runs):
    def verdict(ratio, run):
        return judged(all_of((ratio, "lower")), "So.", [ratio], [runs[run]])

    lower = Estimate(0.5, 0.4, 0.6, n=30, verdict="lower")
    unclear = Estimate(1.0, 0.8, 1.25, n=30, verdict="inconclusive")
    assert verdict(lower, "able") == ("replicates", "So.")
    # 1.25 ** ((2.045 + 0.854) / 2.045) is 1.37, from a table of t with 29 degrees of freedom.
    said = "So. In each comparison, this run could have seen a rise of 37%, or a fall of 27%."
    assert verdict(unclear, "able") == ("does not replicate", said)
    assert verdict(Estimate(0.5, n=2, verdict="inconclusive"), "able").verdict == "untested"
    untested = verdict(lower, "noise")
    assert untested.verdict == "untested" and "cannot do the task: only" in untested.measured


def test_copies_and_replies_off_the_sum_are_counted_from_the_calls(runs):
    run = runs["able"]
    calls = [call for call in run.recording.calls() if call.arm == "peers" and call.vector]
    asked = Counter((c.rep, c.round, c.agent) for c in run.recording.calls() if c.arm == "peers")
    firsts = [call for call in calls if asked[call.rep, call.round, call.agent] == 1]
    kept = [call for call in firsts if 0.95 <= call.raw_sum <= 1.05]
    assert 0 < len(kept) < len(calls) == 5 * 6 * 5
    assert run.off_the_sum("peers") == pytest.approx(1 - len(kept) / len(calls))
    copies = [np.allclose(call.vector, call.peers) for call in calls]
    assert run.copied("peers") == pytest.approx(np.mean(copies))

    pairs = [
        (a.rep, a.round, jensenshannon(a.vector, b.vector, base=2) ** 2)
        for a in kept
        for b in kept
        if (a.rep, a.round) == (b.rep, b.round) and a.agent < b.agent
    ]
    by_round = pd.DataFrame(pairs).fillna(0).groupby([0, 1])[2].mean()
    np.testing.assert_allclose(run.on_the_sum.apart("peers"), by_round.groupby(0).mean())
    assert not np.allclose(run.on_the_sum.mean_shift("sync"), run.mean_shift("sync"))
