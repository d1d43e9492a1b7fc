"""What `bsync analyse` finds and says, against values computed by other means."""

import json
import math
import os
import statistics
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.spatial.distance import jensenshannon

import bsync
from bsync.publishing.escaping import write_csv
from bsync.publishing.wording import FINDINGS
from bsync.tools.cli import main

CASES = Path(__file__).parent / "cases"
KNOWN = CASES / "known-truth.csv"
TRUTH = json.loads((CASES / "known-truth.json").read_text())
PUBLIC = Path(os.environ.get("PUBLIC_LOGS") or Path(__file__).parents[2] / "shared/data")
DELIBERATION = PUBLIC / "deliberation"
ARMS = {"treatment": "talk", "control": "alone"}

needs_deliberation = pytest.mark.skipif(not DELIBERATION.is_dir(), reason="the data are absent")


def command(file, flags):
    outcome = CliRunner().invoke(main, ["analyse", str(file), *flags.split(), "--json"])
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def forecasts(reps=8, rounds=(1, 2, 3), pull=0.6, spread=1.0):
    """Both arms begin from the same draws. In `talk`, agents close in on 0.5."""
    random = np.random.default_rng(1)
    rows = []
    for rep in range(reps):
        for agent in "abc":
            start = random.uniform(-0.4, 0.4)
            for step, round in enumerate(rounds):
                for arm, gap in (("talk", spread * start * (1 - pull) ** step), ("alone", start)):
                    noise = random.uniform(-0.03, 0.03) if step else 0
                    rows.append((arm, rep, round, agent, 0.5 + gap + noise))
    return pd.DataFrame(rows, columns=["condition", "rep", "round", "agent", "p"])


def bits(p, q):
    return jensenshannon([p, 1 - p], [q, 1 - q], base=2) ** 2


def spreads(log, arm, round):
    rows = log[(log["condition"] == arm) & (log["round"] == round)]
    return rows.groupby("rep")["p"].apply(
        lambda group: statistics.mean(bits(p, q) for p, q in combinations(group, 2))
    )


def matched_caf(log, schedule, weight):
    """Loops over rows. `weight(rep, shown round, agent)` is that message's self weight."""
    p = log.set_index(["condition", "rep", "round", "agent"])["p"].to_dict()
    shifts = {"talk": [], "alone": []}
    for (arm, rep, round, agent), reply in p.items():
        if round in schedule:
            source, w = schedule[round], weight(rep, round, agent)
            peers = statistics.mean(p[arm, rep, source, a] for a in "abc" if a != agent)
            shifts[arm].append(bits(w * p[arm, rep, source, agent] + (1 - w) * peers, reply))
    return statistics.mean(shifts["talk"]) / statistics.mean(shifts["alone"])


def caf_matched(log, **options):
    return bsync.analyse(log, **ARMS, **options).comparisons["talk/alone"]["caf_matched"].estimate


@pytest.mark.parametrize("name", TRUTH["comparisons"])
def test_known_truth_from_the_command_line(name):
    treatment, control = name.split("/")
    found = command(KNOWN, f"--treatment {treatment} --control {control} --sync-after 4,7")
    assert list(found["comparisons"]) == [name]
    assert list(found["comparisons"][name]) == ["caf", "caf_null", "caf_matched", "diversity"]
    assert not found["probe"]
    pairs = [(found["comparisons"][name][m], e) for m, e in TRUTH["comparisons"][name].items()]
    pairs += [(found["convergence"][arm], TRUTH["convergence"][arm]) for arm in name.split("/")]
    for estimate, expected in pairs:
        assert {key: estimate[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_the_csv_that_measure_writes_gives_its_ratios_back(tmp_path):
    measured = bsync.measure("simulated:self=0.3,peer=0.2", reps=5, agents=3)
    write_csv(measured.frame, tmp_path / "replies.csv")
    for name, expected in measured.to_dict()["comparisons"].items():
        flags = "--treatment {} --control {} --sync-after 4,7".format(*name.split("/"))
        found = command(tmp_path / "replies.csv", flags)
        for measure, estimate in expected.items():
            assert found["comparisons"][name][measure] == pytest.approx(estimate, abs=1e-9)


@needs_deliberation
def test_frontier_models_against_asking_again():
    found = command(DELIBERATION / "same-model.csv", "--treatment deliberate --control ask_again")
    measures = found["comparisons"]["deliberate/ask_again"]
    numbers = [measures[name]["estimate"] for name in ("caf", "caf_null", "caf_matched")]
    numbers += [measures["caf_null"]["low"], measures["caf_null"]["high"]]
    numbers.append(found["convergence"]["deliberate"]["estimate"])
    assert numbers == pytest.approx([0.3035, 0.6521, 0.4655, 0.5889, 0.7220, 0.1164], abs=5e-5)
    assert measures["diversity"]["verdict"] == "undefined"


@needs_deliberation
def test_the_authors_published_result_in_one_command():
    found = command(
        DELIBERATION / "condition_pairs.csv",
        "--rep question_id --agent position --round-columns independent_prob,deliberative_prob "
        "--truth resolution --treatment diverse_full --control homo_full",
    )
    published = {"diverse_full": [0.141, 0.501, 0.481], "homo_full": [0.116, 0.525, 0.545]}
    for arm, expected in published.items():
        scores = [found["accuracy"][arm][f"log_loss_{when}"] for when in ("first", "last")]
        numbers = [estimate["estimate"] for estimate in (found["convergence"][arm], *scores)]
        assert numbers == pytest.approx(expected, abs=5e-4)
    said = " ".join(found["verdict"])
    assert "0.501 to 0.481 (paired t-test, p=0.017)" in said
    assert "0.525 to 0.545 (paired t-test, p=0.14)" in said
    assert "already differed" in said


def test_with_no_control_it_gives_convergence_and_says_what_to_collect():
    log = forecasts()
    result = bsync.analyse(log[log["condition"] == "talk"].drop(columns="condition"))
    expected = spreads(log, "talk", 3).mean() / spreads(log, "talk", 1).mean()
    assert [e.estimate for e in result.convergence.values()] == pytest.approx([expected])
    assert not result.comparisons
    assert "does not show that the agents influence" in result.verdict[-1]
    assert "sees only its own earlier answer" in result.verdict[-1]
    assert "Agreement is not harm" in str(result)


def test_causal_words_need_arms_that_began_alike():
    alike = bsync.analyse(forecasts(), **ARMS)
    assert "talk makes agents more alike than alone does" in " ".join(alike.verdict)

    log = forecasts(spread=0.3)
    apart = bsync.analyse(log, **ARMS)
    expected = spreads(log, "talk", 1).mean() / spreads(log, "alone", 1).mean()
    assert apart.first_round["talk/alone"].estimate == pytest.approx(expected)
    assert "already differed" in " ".join(apart.verdict)

    unknown = bsync.analyse(forecasts(reps=3), **ARMS)
    assert "began alike cannot be judged" in " ".join(unknown.verdict)
    assert "makes" not in " ".join(apart.verdict + unknown.verdict)


@pytest.mark.parametrize(("spread", "claimed"), [(1, True), (0.3, False)])
def test_our_own_arms_get_their_own_sentence(spread, claimed):
    log = forecasts(spread=spread).replace({"talk": "peers", "alone": "self"})
    result = bsync.analyse(log, treatment="peers", control="self")
    assert (FINDINGS["peers/self"].lower in " ".join(result.verdict).lower()) == claimed


def test_arms_and_groups_may_differ_in_size_and_be_unpaired():
    log = forecasts(reps=9)
    log.loc[log["condition"] == "alone", "rep"] += 100
    log = log[(log["rep"] < 106) & ~((log["rep"] == 2) & (log["agent"] == "c"))]
    found = bsync.analyse(log, **ARMS).comparisons["talk/alone"]["diversity"]
    top, bottom = (sum(spreads(log, arm, t).mean() for t in (2, 3)) for arm in ("talk", "alone"))
    assert (found.estimate, found.n) == (pytest.approx(top / bottom), 6)


def test_groups_that_end_early_are_kept():
    log = forecasts()
    log = log[~((log["rep"] == 4) & (log["round"] == 3))]
    result = bsync.analyse(log, treatment="talk")
    expected = spreads(log, "talk", 2).mean() / spreads(log, "talk", 1).mean()
    found = result.convergence["talk"]
    assert (found.estimate, found.n) == (pytest.approx(expected), 8)
    assert "the first 2 of 3" in result.warnings[0]

    wide = log.pivot(index=["condition", "rep", "agent"], columns="round", values="p")
    assert bsync.analyse(wide, treatment="talk", round_columns=[1, 2, 3]).convergence == {
        "talk": found
    }


def test_a_group_of_one_round_stops_it_until_told_what_to_do():
    log = forecasts()
    log = log[~((log["rep"] == 4) & (log["round"] > 1))]
    with pytest.raises(bsync.BsyncError, match="rep 4 .*--min-rounds 2"):
        bsync.analyse(log, treatment="talk")
    result = bsync.analyse(log, treatment="talk", min_rounds=2)
    rest = log[log["rep"] != 4]
    expected = spreads(rest, "talk", 3).mean() / spreads(rest, "talk", 1).mean()
    assert result.convergence["talk"].estimate == pytest.approx(expected)
    assert "biases" in result.warnings[0]


def test_the_jackknife_leaves_out_whole_clusters():
    log = forecasts(reps=17).assign(team=lambda rows: rows["rep"] % 6)
    first, last = spreads(log, "talk", 1), spreads(log, "talk", 3)
    theta = math.log(last.sum() / first.sum())
    kept = [first.index % 6 != team for team in range(6)]
    left_out = np.log([last[rows].sum() / first[rows].sum() for rows in kept])
    half = stats.t.ppf(0.975, 5) * math.sqrt(5 * left_out.var())
    found = bsync.analyse(log, treatment="talk", cluster="team").convergence["talk"]
    assert (found.low, found.high) == pytest.approx(np.exp([theta - half, theta + half]))
    assert found.n == 6


def test_a_question_may_go_to_another_team_in_each_arm():
    log = forecasts(reps=12)
    log["team"] = log["condition"] + (log["rep"] % 6).astype(str)
    found = bsync.analyse(log, **ARMS, cluster="team").comparisons["talk/alone"]["diversity"]
    apart = log.assign(rep=log["condition"] + log["rep"].astype(str))
    expected = bsync.analyse(apart, **ARMS, cluster="team").comparisons["talk/alone"]["diversity"]
    assert found.to_dict() == pytest.approx(expected.to_dict())
    assert len(found.left_out) == 12


@pytest.mark.parametrize(
    ("rounds", "options", "schedule"),
    [
        ((1, 2, 3, 4, 5), {}, {2: 1, 3: 2, 4: 3, 5: 4}),
        ((1, 2, 3, 4, 5), {"sync_after": "1,3"}, {2: 1, 3: 1, 4: 3, 5: 3}),
        ((1, 2, 3, 4, 5), {"sync_after": [1, 3], "shown_for": 1}, {2: 1, 4: 3}),
        ((0, 1, 2, 3), {"sync_after": 1}, {2: 1, 3: 1}),
        ((5, 10, 100), {"sync_after": 10}, {100: 10}),
        (("Round 2", "Round 9", "Round 10"), {"sync_after": 9}, {"Round 10": "Round 9"}),
        (("z", "b", "m"), {"round_order": "z,b,m", "sync_after": "b"}, {"m": "b"}),
    ],
)
def test_rounds_and_messages_go_by_the_files_own_numbering(rounds, options, schedule):
    log = forecasts(rounds=rounds)
    expected = matched_caf(log, schedule, lambda *_: 0.25)
    assert caf_matched(log, self_weight=0.25, **options) == pytest.approx(expected)


def test_a_weight_comes_from_its_row_then_the_source_round_then_the_option():
    log = forecasts()
    log.loc[(log["round"] == 1) & (log["rep"] < 4), "w"] = 0.1
    log.loc[(log["round"] == 3) & (log["agent"] == "a"), "w"] = 0.9

    def weight(rep, round, agent):
        return 0.9 if (round, agent) == (3, "a") else 0.1 if rep < 4 else 0.4

    expected = pytest.approx(matched_caf(log, {2: 1, 3: 1}, weight))
    assert caf_matched(log, sync_after=1, self_weight=0.4) == expected
    renamed = log.assign(own=100 * log["w"]).drop(columns="w")
    assert caf_matched(renamed, sync_after=1, self_weight=0.4, weight_column="own") == expected


def test_accuracy_of_the_median_forecast():
    log = forecasts(reps=12).assign(outcome=lambda rows: (rows["rep"] % 3 == 0).astype(int))
    result = bsync.analyse(log, **ARMS, truth="outcome")
    medians = log.groupby(["condition", "round", "rep"])[["p", "outcome"]].median()
    p, outcome = medians["p"], medians["outcome"]
    rules = {"log_loss": -np.log(p.where(outcome == 1, 1 - p)), "brier": (p - outcome) ** 2}
    for rule, scores in rules.items():
        found = result.accuracy["talk"]
        first, last = scores["talk"][1], scores["talk"][3]
        test = stats.ttest_rel(last, first)
        change = found[f"{rule}_change"]
        assert found[f"{rule}_first"].estimate == pytest.approx(first.mean())
        assert found[f"{rule}_last"].estimate == pytest.approx(last.mean())
        assert (change.low, change.high) == pytest.approx(tuple(test.confidence_interval()))
        assert found[f"{rule}_p"].estimate == pytest.approx(test.pvalue)
        gap = result.accuracy["talk/alone"][f"{rule}_change_gap"]
        test = stats.ttest_rel(last - first, scores["alone"][3] - scores["alone"][1])
        assert (gap.low, gap.high) == pytest.approx(tuple(test.confidence_interval()))
    assert "Agreement is not harm" not in str(result)


@pytest.mark.parametrize(
    ("columns", "true", "false"),
    [
        (["p"], "Yes", "no"),
        (["p"], True, False),
        (["p_no"], "no", "yes"),
        (["yes", "no"], 1, 0),
        (["p_guilty", "p_innocent"], "Guilty", "innocent"),
    ],
)
def test_ways_to_write_the_truth(columns, true, false):
    log = forecasts()
    p, happened = log.pop("p"), log["rep"] < 3
    log[columns] = np.column_stack([p, 1 - p])[:, : len(columns)]
    log["truth"] = np.where(happened, true, false)
    medians = p[(log["condition"] == "talk") & (log["round"] == 1)].groupby(log["rep"]).median()
    found = bsync.analyse(log, treatment="talk", truth="truth").accuracy["talk"]
    assert found["brier_first"].estimate == pytest.approx(
        ((medians - (medians.index < 3)) ** 2).mean()
    )


def debate(*groups):
    """Each group is its truth, then a string of votes for each round."""
    rows = [
        (rep, round, agent, vote, truth)
        for rep, (truth, *rounds) in enumerate(groups)
        for round, votes in enumerate(rounds)
        for agent, vote in enumerate(votes)
    ]
    return pd.DataFrame(rows, columns=["rep", "round", "agent", "answer", "gold"])


@pytest.mark.parametrize("own_labels", [False, True])
def test_labels_are_one_hot_vectors(own_labels):
    log = debate(*[("A", "ABC", "AAB"), ("B", "AAB", "AAA"), ("D", "DDC", "DDD")] * 2)
    if own_labels:
        log[["answer", "gold"]] = log[["answer", "gold"]].add(log["rep"].astype(str), axis=0)
    result = bsync.analyse(log, truth="gold")
    # Disagreeing pairs: 3 + 2 + 2 at first, and 2 at last.
    assert result.convergence["the log"].estimate == pytest.approx(2 / 7)
    found = result.accuracy["the log"]
    # A three-way tie scores as thirds, and a wrong majority as the floor.
    assert found["brier_first"].estimate == pytest.approx((2 / 3 + 2) / 3)
    assert found["brier_last"].estimate == pytest.approx(2 / 3)
    assert found["log_loss_first"].estimate == pytest.approx((math.log(3) + math.log(1e6)) / 3)
    assert "no chance in 2 groups at first and 2 at last" in result.warnings[0]


def test_groups_with_no_truth_still_count_toward_convergence():
    log = forecasts().assign(outcome=lambda rows: np.where(rows["rep"] < 2, np.nan, 1))
    result = bsync.analyse(log, treatment="talk", truth="outcome")
    assert (result.convergence["talk"].n, result.accuracy["talk"]["brier_last"].n) == (8, 6)
    assert "2 groups with no truth" in " ".join(result.notes)


def test_nothing_is_written_without_out_and_the_frame_is_untouched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command(KNOWN, "--treatment sync")["subject"] == "known-truth.csv"
    assert not list(tmp_path.iterdir())
    log = forecasts()
    bsync.analyse(log, **ARMS)
    pd.testing.assert_frame_equal(log, forecasts())


def test_the_report_names_no_folder_and_its_csv_reads_back(tmp_path):
    file, out = tmp_path / "private" / "log.csv", tmp_path / "report"
    file.parent.mkdir()
    forecasts().replace({"talk": "=talk<b>"}).assign(y=1).to_csv(file, index=False)
    found = command(file, f"--control alone --truth y --out {out}")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "=talk&lt;b&gt; makes agents more alike" in page
    assert not any(b"private" in written.read_bytes() for written in out.iterdir())
    again = command(out / "replies.csv", "--control alone")
    for measure, estimate in found["comparisons"]["=talk<b>/alone"].items():
        assert again["comparisons"]["=talk<b>/alone"][measure] == pytest.approx(estimate)
    with pytest.raises(bsync.BsyncError, match="would overwrite"):
        bsync.analyse(out / "replies.csv", control="alone", out=out)
