"""The report's section on which agent helps, and which gives way."""

from dataclasses import dataclass

import pandas as pd

from bsync.analysis.estimates import Estimate
from bsync.publishing.answer_wording import amount
from bsync.publishing.wording import span
from bsync.tools.flips import Ballots
from bsync.tools.result import Result

MEANINGS = {
    "Helps": "when it begins right, the share of its wrong peers who end right.",
    "Misleads": "when it begins wrong, the share of its right peers who end with its answer.",
    "Gives way": "when a peer begins by disagreeing, how often it ends with such a peer's answer.",
}


@dataclass
class Agents:
    """The section. `table` has a row for each agent, and `meanings` explains its columns."""

    title: str
    lead: str
    table: pd.DataFrame
    meanings: dict[str, str]


def agents_of(result: Result) -> Agents | None:
    """The section, if the same agents vote in many of the treatment's groups."""
    ballots, arm = result.ballots, next(iter(result.answers), "")
    if ballots is None or not result.followed.get(arm):
        return None
    shares = _shares_by_agent(ballots, arm)
    meanings = {measure: means for measure, means in MEANINGS.items() if measure in shares}
    findings = [_who_stands_out(measure, shares[measure]) for measure in meanings]
    lead = "; ".join(filter(None, findings)) or "no agent stands clearly above all the others"
    table = pd.DataFrame(shares).loc[list(result.followed[arm])].map(_over_its_range)
    return Agents(
        "Which agent helps, and which gives way?" if ballots.has_truth else "Who gives way?",
        result.of_treatment(f"{lead}."),
        table.rename(_with_their_models(ballots.votes, arm)).reset_index(names="Agent"),
        meanings,
    )


def _parts_played(seats: pd.DataFrame, has_truth: bool) -> dict[str, tuple[pd.Series, pd.Series]]:
    """For each measure, each seat's events and its chances of one."""

    def in_its_group(chosen: pd.Series) -> pd.Series:
        return chosen.groupby(seats["group"]).transform("sum")

    def giving(answer: str, among: pd.DataFrame, when: str) -> pd.Series:
        """For each seat, how many of its group, `among` those, give its `answer` at that time."""
        tally = among.groupby(["group", when]).size()
        wanted = pd.MultiIndex.from_frame(seats[["group", answer]])
        return tally.reindex(wanted, fill_value=0).set_axis(seats.index)

    parts = {}
    if has_truth:
        began_right, ends_right = seats["first"] == seats["truth"], seats["last"] == seats["truth"]
        began_wrong = ~began_right
        mended, misled = began_wrong & ends_right, giving("first", seats[began_right], "last")
        parts["Right at first"] = began_right, seats["truth"].notna()
        parts["Helps"] = (
            in_its_group(mended).where(began_right, 0),
            in_its_group(began_wrong).where(began_right, 0),
        )
        parts["Misleads"] = (
            misled.where(began_wrong, 0),
            in_its_group(began_right).where(began_wrong, 0),
        )
    is_opposed = giving("first", seats, "first") < in_its_group(seats["first"].notna())
    gave_way = (seats["first"] != seats["last"]) & (giving("last", seats, "first") > 0)
    parts["Gives way"] = gave_way, is_opposed
    return parts


def _shares_by_agent(ballots: Ballots, arm: str) -> dict[str, dict[str, Estimate]]:
    seats = ballots.seats[ballots.seats["condition"] == arm]
    shares: dict[str, dict[str, Estimate]] = {}
    for measure, (events, trials) in _parts_played(seats, ballots.has_truth).items():
        counts = seats.assign(events=events, trials=trials).set_index("rep")
        shares[measure] = {}
        for agent, own in counts.groupby("agent", observed=True, sort=False):
            share = ballots.share(own["events"], own["trials"])
            shares[measure][str(agent)] = Estimate.of(share.interval, null=0)
    return shares


def _who_stands_out(measure: str, shares: dict[str, Estimate]) -> str:
    """Only an agent whose interval lies above every other's."""
    if len(shares) < 2 or any(share.low is None for share in shares.values()):
        return ""
    for agent, share in shares.items():
        highest = max(theirs.high or 0 for other, theirs in shares.items() if other != agent)
        if (share.low or 0) > highest:
            return f"agent {agent} {measure.lower()} most ({amount(share)})"
    return ""


def _over_its_range(share: Estimate) -> str:
    if share.low is None or share.high is None:
        return amount(share)
    return f"{amount(share)}\n[{span([100 * share.low, 100 * share.high])}]"


def _with_their_models(votes: pd.DataFrame, arm: str) -> dict[str, str]:
    """Where there are several models, a longer name for each agent that is always the same one."""
    if "model" not in votes or votes["model"].nunique() < 2:
        return {}
    models = votes[votes["condition"] == arm].groupby("agent", observed=True)["model"]
    sole = models.first()[models.nunique() == 1]
    return {str(agent): f"{agent}: {model}" for agent, model in sole.items()}
