"""The report answers an engineer's questions, and keeps users' text as text."""

import csv
import json
import random
import re
from collections import Counter

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from studies import ROOT

import bsync
from bsync.tools.flips import MOST_CHARACTERS, MOST_LISTED, Ballots, first_and_last, flips
from bsync.tools.result import Result

WEEKS = ROOT / "tests/cases/logs/two-weeks.csv"
AGENTS = ("ann", "bob", "cy")
# Each word is a round, and each letter an agent. B is right.
DEBATES = {
    "spoilt": ["BBA BAA AAA"] * 6,
    "mended": ["BAA BBA BBB"] * 2,
    "stopped": ["BBA BBB"] * 12,
}


def log_of(debates):
    rows = [
        (f"{kind} {n}", round, agent, f"So says {agent} in turn {round}. Answer: {vote}", "B")
        for kind, groups in debates.items()
        for n, rounds in enumerate(groups)
        for round, votes in enumerate(rounds.split(), 1)
        for agent, vote in zip(AGENTS, votes, strict=True)
    ]
    return pd.DataFrame(rows, columns=["rep", "round", "agent", "reply", "gold"])


def page_in(folder):
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def section(page, title):
    return page.find("h2", string=re.compile(title)).parent


def rows_of(part):
    """Each row's cells, without their intervals."""
    cells = ([cell.text.split("\n")[0] for cell in row("td")] for row in part.table("tr")[1:])
    return {name: rest for name, *rest in cells}


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    bsync.analyse(log_of(DEBATES), truth="gold", out=folder)
    return folder


def test_flips_csv_has_a_row_for_each_group_that_changed(out):
    assert csv_rows(out / "flips.csv") == [
        ["condition", "rep", "truth", "first", "last", "direction"],
        *(["the log", f"mended {n}", "B", "A", "B", "wrong_to_right"] for n in range(2)),
        *(["the log", f"spoilt {n}", "B", "B", "A", "right_to_wrong"] for n in range(6)),
    ]


def test_every_flip_opens_onto_what_each_agent_said(out):
    part = section(page_in(out), "from right to wrong")
    assert part.p.text.startswith("6 of 20 did, and 2 went from wrong to right.")
    shown = part("article")
    assert [article.summary.text.partition(" (row")[0] for article in shown] == [
        *(f"Group spoilt {n} went from B, which is right, to A" for n in range(6)),
        *(f"Group mended {n} went from A to B, which is right" for n in range(2)),
    ]
    assert [article.details.has_attr("open") for article in shown] == [True] * 3 + [False] * 5
    assert "Agent bob: B → A → ARound 2: So says bob in turn 2. Answer: A" in shown[0].text
    assert [len(article("pre")) for article in shown] == [9] * 8


def test_many_flips_are_folded_by_arm_and_a_mislabelled_option_is_none(tmp_path):
    talk = log_of({"spoilt": ["BBA AAA"] * 60, "mislabelled": ["BBB AAA"]})
    log = pd.concat([talk.assign(condition="talk"), log_of({"mended": ["BAA BBB"] * 12})])
    log = log.fillna({"condition": "alone"}).assign(question="Which?\nA) Oak\nB) Pine")
    log.loc[log["rep"] == "mislabelled 0", "reply"] += ") Pine"
    bsync.analyse(log, answer="reply", truth="gold", control="alone", out=tmp_path)

    part = section(page_in(tmp_path), "from right to wrong")
    listed = [row[1] for row in csv_rows(tmp_path / "flips.csv")[1:]]
    assert len(listed) == 72 and "mislabelled 0" not in listed
    titles = [re.match(r"Group (\w+ \d+)", a.summary.text)[1] for a in part("article")]
    assert sorted(titles) == sorted(listed)
    assert all("So says cy in turn 2" in article("pre")[-1].text for article in part("article"))
    assert [s.text for s in part("summary") if not s.find_parent("article")] == [
        "57 more from right to wrong, in talk",
        *("1 to 25", "26 to 50", "51 to 57"),
        "12 from wrong to right, in alone",
    ]


def test_the_texts_of_thousands_of_flips_are_cut_to_fit_a_page():
    log = log_of({"spoilt": ["BBA AAA"] * 1500, "mended": ["BAA BBB"] * 5})
    votes = log.assign(condition="x", vote=log.pop("reply").str[-1], truth="B")
    long = "start " + "and " * 2000 + "end"
    ballots = Ballots(votes)
    ballots.quote(lambda rows: pd.DataFrame({"said": [long] * len(rows)}))
    kept = ballots.replies
    assert kept["rep"].nunique() == MOST_LISTED and "mended 4" in set(kept["rep"])
    assert kept["said"].astype(str).str.len().sum() <= MOST_CHARACTERS
    assert re.fullmatch("start .* … .* end", kept["said"].iloc[0])


def test_each_agent_has_a_row(out):
    part = section(page_in(out), "Which agent helps")
    # Right at first, helps, misleads and gives way, counted by hand.
    shares = {
        "ann": [20 / 20, 16 / 22, None, 6 / 20],
        "bob": [18 / 20, 12 / 18, 0 / 2, 8 / 20],
        "cy": [0 / 20, None, 12 / 38, 14 / 20],
    }
    assert list(rows_of(part).items()) == [
        (agent, ["–" if share is None else f"{share:.0%}" for share in row])
        for agent, row in shares.items()
    ]


def test_a_group_that_stopped_keeps_its_last_answer(out):
    rows = rows_of(section(page_in(out), "Would fewer rounds do"))
    # Dropping the twelve that stopped would leave 25% in round 3.
    assert {round: cells[:2] for round, cells in rows.items()} == {
        "1": ["90%", f"{38 / 60:.0%}"],
        "2": ["70%", f"{46 / 60:.0%}"],
        "3": ["70%", "70%"],
    }


@pytest.mark.parametrize(
    ("rounds", "groups", "beats", "fewer"),
    [
        ("BAA BBA BBB", 80, "Yes.", "Yes. A vote after round 2 is right 100% of the time"),
        ("BAA BAA BBB", 20, "Yes.", "No. A vote after round 2 is right 0% of the time"),
        ("BBA AAA", 3, "That cannot be judged", "That cannot be judged"),
    ],
)
def test_the_page_opens_with_the_vote_and_the_leader(rounds, groups, beats, fewer, tmp_path):
    bsync.analyse(log_of({"q": [rounds] * groups}), truth="gold", out=tmp_path)
    page = page_in(tmp_path)
    first, second = (p.text for p in page("p")[1:3])
    assert first.startswith(f"Did talk beat voting at once? {beats}")
    assert second.startswith(f"Who leads? {'Agent ann' if groups > 5 else 'That cannot'}")
    assert "log loss" not in page.text.partition("Who leads?")[0]
    assert section(page, "Would fewer rounds do").p.text.startswith(fewer)


@pytest.mark.parametrize(
    ("rounds", "claim"),
    [("BBA AAA", "No: it did worse."), ("BBA BBB", "No: it did about as well.")],
)
def test_talk_that_did_not_beat_the_vote(rounds, claim):
    said = " ".join(str(bsync.analyse(log_of({"q": [rounds] * 80}), truth="gold")).split())
    assert f"Did talk beat voting at once? {claim}" in said
    assert ("without talk might do the same" in said) == ("worse" in claim)


def test_only_terms_that_the_page_uses_are_explained(out):
    page = page_in(out)
    glossary = section(page, "Terms").extract()
    terms = [term.text for term in glossary("b")]
    assert "log loss" in glossary.details.text and "voting at once" not in glossary.details.text
    assert {"voting at once", "independent votes"} <= {*terms}
    assert not {"nosync", "sync", "self", "caf, caf_null", "expected values"} & {*terms}
    for term in terms:
        assert any(word.lower() in page.text.lower() for word in term.split(", ")), term


def test_a_forecast_is_shown_as_yes_or_no_with_its_number(tmp_path):
    rows = [(rep, agent, 0.7, 0.4, 1) for rep in range(6) for agent in AGENTS]
    log = pd.DataFrame(rows, columns=["rep", "agent", "before", "after", "gold"])
    bsync.analyse(log, round_columns="before,after", truth="gold", out=tmp_path)
    shown = page_in(tmp_path).article.text
    assert "from yes, which is right, to no" in shown and "ann: yes (0.7) → no (0.4)" in shown


def test_flips_equal_a_plain_count_with_ties_and_missing_answers():
    rng, rows, wanted = random.Random(0), [], []
    for rep in range(400):
        truth, agents = rng.choice([*"ABC", None]), rng.randint(2, 5)
        rounds = [rng.choices([*"ABC", None], k=agents) for _ in range(rng.randint(2, 4))]
        for round, votes in enumerate(rounds):
            rows += [("x", rep, round, agent, vote, truth) for agent, vote in enumerate(votes)]
        pairs = [pair for pair in zip(rounds[0], rounds[-1], strict=True) if all(pair)]
        if truth and len(pairs) > 1:
            tallies = map(Counter, zip(*pairs, strict=True))
            first, last = (sorted(v for v in t if t[v] == max(t.values())) for t in tallies)
            row = ["x", rep, truth, " | ".join(first), " | ".join(last)]
            if first == [truth] and truth not in last:
                wanted.append([*row, "right_to_wrong"])
            if last == [truth] and truth not in first:
                wanted.append([*row, "wrong_to_right"])
    votes = pd.DataFrame(rows, columns=["condition", "rep", "round", "agent", "vote", "truth"])
    assert len(wanted) > 20 and flips(first_and_last(votes)).to_numpy().tolist() == wanted


def test_a_report_with_no_truth_leaves_no_flips_from_the_last_one(tmp_path):
    for name in ("result.json", "flips.csv"):
        (tmp_path / name).touch()
    bsync.analyse(log_of(DEBATES), answer="reply", out=tmp_path)
    assert not (tmp_path / "flips.csv").exists()
    assert rows_of(section(page_in(tmp_path), "gives way"))["cy"] == ["70%"]


def test_who_gives_way_is_shown_for_many_groups_of_which_none_began_right(tmp_path):
    bsync.analyse(log_of({"q": ["ACC CCB"] * 130}), truth="gold", out=tmp_path)
    assert rows_of(section(page_in(tmp_path), "gives way"))["ann"] == ["0%", "–", "–", "100%"]


def test_each_warning_stands_beside_what_it_concerns(tmp_path):
    log = log_of(DEBATES)
    log.loc[0, "reply"] = "I would rather not say which of them it is."
    log["agent"] += ", such as a loss"  # No wording decides where a warning goes.
    result = bsync.analyse(log, answer="reply", out=tmp_path)
    page = page_in(tmp_path)
    unread = page.find("details", class_="warning")
    assert unread.summary.text == (
        "Warning: No answer could be read in 1 of 144 replies (1 in round 1)."
    )
    assert "rather not say" in unread.text
    assert "ended early" in section(page, "How far apart").text
    assert not any("ended early" in warning.text for warning in page(class_="warning"))

    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["warnings"] == result.warnings and saved["notes"] == result.notes
    assert {type(text) for text in result.warnings + result.notes} == {str}
    assert Result.read(tmp_path / "result.json")._repr_html_() == result._repr_html_()
    del saved["remarks"]  # As the first releases wrote it.
    (tmp_path / "result.json").write_text(json.dumps(saved))
    earlier = Result.read(tmp_path / "result.json")
    assert (earlier.warnings, earlier.notes) == (result.warnings, result.notes)


def test_a_report_leaves_the_callers_plots_as_they_were(tmp_path):
    with plt.rc_context({"font.size": 31}):
        own = plt.figure()
        before = dict(plt.rcParams), plt.get_fignums()
        bsync.analyse(log_of(DEBATES), truth="gold", out=tmp_path)
        assert (dict(plt.rcParams), plt.get_fignums()) == before
        plt.close(own)
    assert len(page_in(tmp_path)("img")) == 2


@pytest.fixture
def own_template(tmp_path, monkeypatch):
    (tmp_path / "study.toml").touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "report.html.jinja"


def test_the_template_in_the_docs_changes_one_block(own_template, tmp_path):
    (source,) = re.findall(r"```jinja\n(.*?)```", (ROOT / "docs/report.md").read_text(), re.S)
    own_template.write_text(source, encoding="utf-8-sig")
    log_of(DEBATES).to_csv("<b>.csv", index=False)
    bsync.analyse("<b>.csv", truth="gold", out="out")
    page = page_in(tmp_path / "out")
    assert page.h1.text == "Weekly check of <b>.csv" and len(page("article")) == 8


@pytest.mark.parametrize("source", ["{% if", "{{ result.no_such_field }}", "{{ 1 / 0 }}"])
def test_a_mistake_in_a_studys_template_costs_nothing(own_template, source, tmp_path, capsys):
    own_template.write_text(source)
    result = bsync.measure("simulated:peer=0.5", reps=5, probe_only=True, out="out")
    assert result.verdict[0] in page_in(tmp_path / "out").text
    assert "made without" in capsys.readouterr().err


def test_a_worse_week_is_said_first_and_no_cause_is_named():
    result = bsync.analyse(WEEKS, treatment="week2", control="week1", truth="gold")
    last = pd.read_csv(WEEKS).query("round == 2")
    right = (last["answer"] == last["gold"]).groupby(last["condition"]).mean()
    assert re.fullmatch(
        "Agents end 39 points less often right in week2 than in week1: "
        rf"{right['week2']:.0%} against {right['week1']:.0%} \(−39 points \[−\d+, −\d+\]\)\.",
        result.verdict[0],
    )
    assert str(result).split("\n\n")[2].startswith("Agents end 39 points less often right")
    assert result.answer_gaps["week2/week1"]["accuracy_last"].verdict is None


def test_the_check_for_ci_in_the_docs(tmp_path, monkeypatch):
    (check,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/report.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)

    def run(log):
        log.to_csv("two-weeks.csv", index=False)
        exec(check, {})

    log = pd.read_csv(WEEKS)
    run(log.replace({"week1": "week2", "week2": "week1"}))
    with pytest.raises(AssertionError, match="fell by 39 points"):
        run(log)
    with pytest.raises(AssertionError, match="needs 5 groups"):
        run(log[log["rep"] < 4])


def test_users_text_stays_text(tmp_path):
    hostile = "<script>x</script><img src=x> **bold** [a](b) $x^2$ {0} \\(y\\)"
    log = log_of({"=1+1": ["BBA AAA"] * 6})
    log["agent"] = "@" + log["agent"] + hostile
    log["reply"] = f"=cmd() </pre></article>{hostile}\x00\r\ud83d\n" + log["reply"].astype(object)
    log = log.assign(condition=f"+arm {hostile}", question="-ask " + log["rep"] + hostile)
    lines = (json.dumps(row) + "\n" for row in log.to_dict("records"))
    (tmp_path / "log.jsonl").write_text("".join(lines))
    result = bsync.analyse(
        tmp_path / "log.jsonl", answer="reply", truth="gold", out=tmp_path / "out"
    )

    page = page_in(tmp_path / "out")
    assert not page(["script", "strong"]) and not page(href="b") and not page(src="x")
    in_a_notebook = BeautifulSoup(result._repr_html_(), "html.parser")
    dollars = in_a_notebook(string=re.compile(r"\$x"))
    assert dollars and all(text.find_parent(class_="mathjax_ignore") for text in dollars)
    assert not in_a_notebook(["script", "img", "html", "body"])
    shown = section(page, "from right to wrong").article.text
    for text in (
        "Group =1+1 0 ",
        f"-ask =1+1 0{hostile}",
        f"@ann{hostile}",
        f"</article>{hostile}",
    ):
        assert text in shown
    for path in (tmp_path / "out").glob("*.csv"):
        assert not [c for row in csv_rows(path) for c in row if re.match(r"\s*[-=+@]", c)], path
    assert csv_rows(tmp_path / "out/flips.csv")[1][:2] == [f"'+arm {hostile}", "'=1+1 0"]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    questions = [
        {"question": f"Question {n}?", "choices": [*"wxyz"[: 3 + n % 2]], "answer": n % 3}
        for n in range(40)
    ]
    (folder / "q.json").write_text(json.dumps(questions))
    model = "simulated:self=0.2,peer=0.4"
    return folder, bsync.measure(model, questions=folder / "q.json", rounds=3, out=folder)


def test_replies_with_probabilities_give_the_expected_values_again(measured):
    folder, result = measured
    again = bsync.analyse(folder / "replies.csv", treatment="peers", control="self", truth="truth")

    def flat(found):
        return pd.json_normalize(found.to_dict()["expected"]).iloc[0].to_dict()

    assert "fresh_vote.peers.gap.low" in flat(result)
    assert flat(again) == pytest.approx(flat(result))


def test_a_measured_report_shows_the_question_and_agrees_with_its_top(measured):
    folder, result = measured
    page, replies = page_in(folder), pd.read_csv(folder / "replies.csv")
    spoilt = pd.read_csv(folder / "flips.csv").query("direction == 'right_to_wrong'")
    rep = spoilt.query("condition == 'peers'")["rep"].iloc[0]
    assert replies.query(f"rep == {rep}")["question"].iloc[0] in page.article.text
    rows, found = rows_of(section(page, "fewer rounds")), result.expected["answers"]["peers"]
    for round, when in (("1", "first"), ("3", "last")):
        scores = (found[f"{score}_{when}"].estimate for score in ("vote", "accuracy"))
        assert rows[round][:2] == [f"{score:.0%}" for score in scores]


def test_a_model_that_gives_only_text_has_its_replies_shown_and_no_expected_values(tmp_path):
    def agent(messages, seed):
        vote = "A" if "previous answer" in messages[-1]["content"] else "B"
        return f"It must be so. Answer: {vote}"

    questions = [{"question": f"Q{n}?", "choices": ["x", "y"], "answer": "B"} for n in range(6)]
    (path := tmp_path / "q.json").write_text(json.dumps(questions))
    bsync.measure(agent, questions=path, stubborn=1, out=tmp_path)
    assert "Agent 3: B → ARound 2: It must be so. Answer: A" in page_in(tmp_path).article.text
    flags = {"treatment": "peers", "control": "self", "truth": "truth"}
    assert bsync.analyse(tmp_path / "replies.csv", **flags).expected is None
