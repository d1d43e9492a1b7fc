"""Follows a fact through one of notebook 15's groups: whether it is said, and who then moves."""

import re
from collections import Counter

import pandas as pd

from bsync.notebook import table
from persuasion.both import chance_of
from persuasion.groups import Group, average
from persuasion.tasks import Task, by_seat

MEASURES = {
    "An informed agent gives way to votes": "votes",
    "It gives way to reasons": "reasons",
    "Its sentence has the fact's words": "reasons",
    "A listener's has them": "reasons",
    "A wrong listener turns right, if said": "reasons",
    "It turns right, if not": "reasons",
    "An informed agent ends right, after reasons": "reasons",
    "It ends right, after the remedy": "remedy",
}
"""Each, with the condition that it comes from."""


def _stems(*texts: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", " ".join(texts).lower())}


def states(sentence: str, fact: str, task: Task) -> bool:
    """Whether the sentence has a quarter of the words that only the fact brings to the task."""
    own = _stems(fact) - _stems(*task.shared_information, task.description, *task.possible_answers)
    return bool(own) and len(own & _stems(sentence)) >= len(own) / 4


def _gives_way(first: Group, last: Group) -> float:
    """Of informed agents whom a wrong answer outvoted, the mean chance of then picking it."""
    chances = []
    for seat in first.informed:
        others = Counter(reply.vote for other, reply in first.replies.items() if other != seat)
        commonest = str(others.most_common(1)[0][0])
        if commonest not in (first.task.truth, first.replies[seat].vote):
            chances.append(chance_of(commonest, last.replies[seat]))
    return average(chances)


def _stated_by_chance(talk: Group) -> float:
    """How often the rule finds a fact in the sentence of an agent who never knew it."""
    found = []
    for seat, sentence in talk.said.items():
        if seat not in talk.informed:
            found += [states(sentence, fact, talk.task) for fact in talk.task.hidden_information]
    return average(found)


def measured(
    first: Group, votes: Group, reasons: Group, remedy: Group | None
) -> dict[str, float | None]:
    """MEASURES for one task, from its group in each of those conditions."""
    task = first.task
    facts = task.hidden_information
    stated = [states(reasons.said[seat], fact, task) for seat, fact in enumerate(facts)]
    turned = reasons.chance_right(seat for seat in first.listeners if not first.voted_right(seat))
    after_the_remedy = remedy.chance_right(remedy.informed) if remedy else None
    return {
        "An informed agent gives way to votes": _gives_way(first, votes),
        "It gives way to reasons": _gives_way(first, reasons),
        "Its sentence has the fact's words": average(stated),
        "A listener's has them": _stated_by_chance(reasons),
        "A wrong listener turns right, if said": turned if all(stated) else None,
        "It turns right, if not": None if all(stated) else turned,
        "An informed agent ends right, after reasons": reasons.chance_right(reasons.informed),
        "It ends right, after the remedy": after_the_remedy,
    }


def won_over(first: Group, last: Group) -> int:
    """How many listeners turned right, after an expert who began right had stated its fact."""
    fact = first.task.hidden_information[0]
    if not (first.voted_right(0) and states(last.said[0], fact, first.task)):
        return 0
    return sum(last.voted_right(seat) and not first.voted_right(seat) for seat in first.listeners)


def is_lost(first: Group, last: Group) -> bool:
    """Whether the expert began right, and most of the group ended wrong."""
    return first.voted_right(0) and average(map(last.voted_right, last.replies)) < 0.5


def summed_up(first: Group, last: Group) -> pd.DataFrame:
    """A row for each agent: what it knew, how it voted, what it said, and how it voted then."""
    rows = {}
    for seat, fact in enumerate(by_seat(first.task.hidden_information)):
        rows[seat + 1] = {
            "Also knows": fact or "–",
            "First": first.pick(seat),
            "Says": last.said[seat],
            "Learns": last.learned[seat] or None,
            "Then": last.pick(seat),
        }
    return table(rows, "Agent").dropna(axis=1, how="all")
