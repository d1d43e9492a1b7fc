"""The report's section on which conversations went from right to wrong."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bsync.publishing.wording import listed
from bsync.tools.flips import TIE, Ballots
from bsync.tools.result import Result

NO_ANSWER = "no answer"
FIRST_SHOWN = 3
MOST_AGENTS = 30
MOST_ROUNDS = 20
BRIEF = 10
"""A reply of fewer characters stands beside its answer, and is not quoted."""

Row = dict[str, Any]


@dataclass
class Account:
    """One agent's answers in order, the reply in which it first erred, and all that it said."""

    agent: str
    path: str
    quote: str
    replies: list[str]


@dataclass
class Flip:
    """One group that turned. `others` counts the agents that there is no room for."""

    title: str
    asked: str
    accounts: list[Account]
    others: int


@dataclass
class FlipList:
    """One arm's flips in one direction: those that stand open, and the folded rest."""

    shown: list[Flip]
    folded: list[Flip]
    title: str


@dataclass
class Changes:
    """The section. `counts` has a row for each arm, and `listed` of the `total` are in `lists`."""

    lead: str
    counts: pd.DataFrame
    lists: list[FlipList]
    listed: int
    total: int


def changes_of(result: Result) -> Changes | None:
    """The section, if the result has votes and right answers."""
    ballots, arms = result.ballots, list(result.answers)
    if ballots is None or not ballots.has_truth:
        return None
    is_spoilt = ballots.flips["direction"] == "right_to_wrong"
    counts = pd.DataFrame(
        {
            "Groups": _groups_by_arm(ballots.seats.dropna(subset="truth"), arms),
            "Right to wrong": _groups_by_arm(ballots.flips[is_spoilt], arms),
            "Wrong to right": _groups_by_arm(ballots.flips[~is_spoilt], arms),
        }
    )
    scored, lost, won = counts.iloc[0]
    return Changes(
        result.of_treatment(f"{lost:,} of {scored:,} did, and {won:,} went from wrong to right."),
        counts.map("{:,}".format).reset_index(names="Arm"),
        _lists(ballots, arms, result.is_forecast),
        len(ballots.listed),
        len(ballots.flips),
    )


def _groups_by_arm(rows: pd.DataFrame, arms: list[str]) -> pd.Series:
    return rows.groupby("condition", observed=True)["rep"].nunique().reindex(arms, fill_value=0)


def _lists(ballots: Ballots, arms: list[str], is_forecast: bool) -> list[FlipList]:
    """The treatment's first flips to wrong stand open. All the others are folded, by kind."""
    replies, lists = _replies_by_group(ballots.replies), []
    for arm in arms:
        in_arm = ballots.listed[ballots.listed["condition"] == arm]
        for direction in ("right_to_wrong", "wrong_to_right"):
            rows = in_arm[in_arm["direction"] == direction].to_dict("records")
            flips = [_flip(row, replies[arm, row["rep"]], is_forecast) for row in rows]
            shown = FIRST_SHOWN if (arm, direction) == (arms[0], "right_to_wrong") else 0
            title = f"{len(flips[shown:]):,}"
            if shown:
                title += " more"
            title += f" from {direction.replace('_', ' ')}"
            if len(arms) > 1:
                title += f", in {arm}"
            lists.append(FlipList(flips[:shown], flips[shown:], title))
    return lists


def _replies_by_group(replies: pd.DataFrame) -> dict[tuple[str, Any], dict[Any, list[Row]]]:
    """For each arm and group, each agent's rows, without their blank cells."""
    groups: dict[tuple[str, Any], dict[Any, list[Row]]] = {}
    for row in replies.to_dict("records"):
        filled = {name: value for name, value in row.items() if pd.notna(value)}
        agents = groups.setdefault((row["condition"], row["rep"]), {})
        agents.setdefault(row["agent"], []).append(filled)
    return groups


def _flip(flip: Row, by_agent: dict[Any, list[Row]], is_forecast: bool) -> Flip:
    first = _outcome(flip["first"], flip["truth"], is_forecast)
    last = _outcome(flip["last"], flip["truth"], is_forecast)
    if flip["first"] == flip["truth"]:
        first += ","
    title = f"Group {flip['rep']} went from {first} to {last}"
    opening = next(iter(by_agent.values()))[0]
    if "place" in opening:
        title += f" ({opening['place']})"
    accounts = []
    for agent, rows in list(by_agent.items())[:MOST_AGENTS]:
        accounts.append(_account(str(agent), rows, flip["truth"], is_forecast))
    asked = _abridged(opening.get("asked", ""), 250, 350)
    return Flip(title, asked, accounts, len(by_agent) - len(accounts))


def _outcome(answer: str, truth: str, is_forecast: bool) -> str:
    if answer == truth:
        return f"{_spoken(truth, is_forecast)}, which is right"
    if TIE in answer:
        return f"a tie of {listed(answer.split(TIE))}"
    return _spoken(answer, is_forecast)


def _spoken(answer: str, is_forecast: bool) -> str:
    """A lone column of probabilities gives its name to one answer, and "not" to the other."""
    if not is_forecast or answer == NO_ANSWER:
        return answer
    return "no" if answer.startswith("not ") else "yes"


def _account(agent: str, rows: list[Row], truth: str, is_forecast: bool) -> Account:
    answers, with_words, said = [], [], []
    is_brief = True
    for row in rows:
        vote = str(row.get("vote", NO_ANSWER))
        answer, text = _spoken(vote, is_forecast), str(row.get("said", vote)).strip()
        answers.append(answer)
        said.append(text)
        if text.casefold() == vote.casefold():
            with_words.append(answer)
        else:
            with_words.append(f"{answer} ({text})")
            is_brief = is_brief and len(text) < BRIEF
    if is_brief:
        return Account(agent, _abridged(" → ".join(with_words), 100, 100), "", [])

    errors = [turn for turn, row in enumerate(rows) if row.get("vote", truth) != truth]
    quoted = errors[0] if errors else -1
    quote = f"Round {rows[quoted]['round']}: {_abridged(said[quoted], 0, 220)}"
    replies = [f"Round {row['round']}\n{text}" for row, text in zip(rows, said, strict=True)]
    if len(replies) > MOST_ROUNDS:
        half = MOST_ROUNDS // 2
        replies[half:-half] = [f"{len(replies) - MOST_ROUNDS:,} rounds are left out."]
    return Account(agent, _abridged(" → ".join(answers), 100, 100), quote, replies)


def _abridged(text: str, start: int, end: int) -> str:
    """Its first characters and its last, without half a word."""
    if len(text) <= start + end + 20:
        return text
    return f"{text[:start].rsplit(' ', 1)[0]} … {text[-end:].split(' ', 1)[-1]}".strip()
